"""Training the fusion network, on true damage and on what the model's own inspector marks."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim import Optimizer

from vstape.simulate.randomness import RandomGenerator
from vstape.tape.fill.cells import Repair, assemble, packed
from vstape.tape.fill.fusion import CHANNELS
from vstape.tape.fill.mending import flows_across, mended
from vstape.tape.fill.mosaic import TALL, mosaics
from vstape.tape.fill.repair import holes_in, prepared
from vstape.tape.inspect import features
from vstape.tape.inspect.marks import accepted
from vstape.tape.lite import Lite
from vstape.tape.picture import NEIGHBOURS, Compensated, Guide, Picture
from vstape.training.clips import TrainingClip, training_clip
from vstape.training.muon import muon
from vstape.training.replay import Example, Replay
from vstape.training.straightening import TORN, Straight, straightened
from vstape.video import motion

SIZE = 128, 384
PATCH = 48
"""Cells."""
MOST_PATCHES = 5
CHROMA_WORTH = 0.5
LEAST_AREA = 100
"""Pixels added to a patch's holes, so that it counts for less if they are few."""
INSPECTED = 0.4
"""The share of clips whose marks come from the inspector."""
LASTING = 0.25
"""The share of pictures whose neighbours are made to lack what they lack, so that only distant guides can help."""


def _true_marks(straights: list[Straight], rng: RandomGenerator) -> list[NDArray]:
    least, rim = rng.scale(0.02, 0.07), np.ones((rng.choice((1, 1, 3)), rng.choice((3, 5, 9))), np.uint8)
    masks = ((np.abs(each.damage) > least) | (each.torn[:, None] > 2 * TORN) for each in straights)
    return [cv2.dilate(mask.view(np.uint8), rim) for mask in masks]


class FusionTask(Replay[Lite]):
    batch, capacity, reuse = 16, 20_000, 6

    def optimisers(self) -> list[Optimizer]:
        return muon(self.model.fusion, self.rate)

    def _inspected(self, clip: TrainingClip, pictures: list[Picture], rng: RandomGenerator) -> list[NDArray]:
        # Leaning towards marks shows it false ones, which it should leave alone.
        lean, marks = rng.choice((0, 0, 1, 2.5)), []
        for number, picture in enumerate(pictures):
            guides = [Guide(pictures[n], n - number) for n in clip.neighbours[number]]
            flows = picture.flows(guides, motion.HALF)
            seen = features.observe(picture, guides, flows, Compensated.of(picture, guides, flows))
            with self.autocast():
                [logits] = self.model.inspector(*(torch.from_numpy(part)[None].to(self.device) for part in seen))
            offsets = [guide.offset for guide in guides]
            marks.append(accepted(logits.float().numpy(force=True) + lean, picture, [], offsets)[0])
        return marks

    def examples(self, rng: RandomGenerator) -> list[Example]:
        clip = training_clip(self.passages, rng, rng.randint(9, 14), SIZE, (3, 42, 30, 25))
        straights = straightened(self.model.aligner, clip, rng)
        pictures = [straight.picture for straight in straights]
        marks = self._inspected(clip, pictures, rng) if rng.chance(INSPECTED) else _true_marks(straights, rng)
        holes = list(map(holes_in, pictures, marks))
        whole = [mended(*pair) for pair in zip(pictures, holes, strict=True)]

        examples: list[Example] = []
        for number, straight in enumerate(straights):
            if not (parts := mosaics(holes[number], TALL)):
                continue
            far = [n for n in (number - rng.randint(3, 6), number + rng.randint(3, 6)) if 0 <= n < len(pictures)]
            near = [Guide(whole[n], n - number, holes[n]) for n in clip.neighbours[number]]
            if lasting := rng.chance(LASTING):
                shared = {n: holes[n] | holes[number] for n in clip.neighbours[number]}
                near = [Guide(mended(pictures[n], mask), n - number, mask) for n, mask in shared.items()]
            spares = [Guide(whole[n], n - number, holes[n]) for n in far * (lasting or rng.chance(0.5))]
            spares += [Guide(pictures[n], n - number) for n in clip.references[number][: rng.choice((0, 0, 2, 2))]]
            neighbours, others = (
                Compensated.of(pictures[number], guides, flows_across(whole[number], marks[number], guides))
                for guides in (near, spares * (len(near) == NEIGHBOURS))
            )
            mosaic, picture = rng.choice(parts), straight.picture
            repair = prepared(Repair(picture, whole[number], holes[number], neighbours, others))
            cells = torch.from_numpy(assemble(repair, mosaic))
            planes = straight.luma, straight.chroma, picture.luma, picture.chroma
            wanted = torch.from_numpy(packed(*map(mosaic.cut, planes)))
            starts = [*range(0, cells.shape[2] - PATCH, PATCH), cells.shape[2] - PATCH]
            for left in rng.sample(starts, min(len(starts), MOST_PATCHES)):
                if (part := cells[..., left : left + PATCH])[CHANNELS["holes"]].any():
                    examples.append((part.to(self.dtype, copy=True), wanted[..., left : left + PATCH].half()))
        return examples

    def cost(self, batch: list[Tensor], step: int) -> Tensor:
        cells, wanted = batch
        with self.autocast():
            errors = self.model.fusion(cells) - wanted
        holes = cells[:, CHANNELS["holes"]].float()
        rows = torch.maximum(holes[:, 0::2], holes[:, 1::2])
        weights = torch.cat([holes, CHROMA_WORTH * rows, CHROMA_WORTH * rows], 1)
        costs = ((errors.square() + 1e-4).sqrt() + 3 * errors.square()) * weights
        # The root keeps patches that nothing could fill from drowning the rest.
        return (20 * costs.sum((1, 2, 3)) / (holes.sum((1, 2, 3)) + LEAST_AREA) + 0.01).sqrt().mean()
