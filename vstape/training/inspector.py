"""Training the inspector, with each false mark costed by the harm that filling it would do."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange, reduce
from numpy.typing import NDArray
from torch import Tensor
from torch.optim import Optimizer

from vstape.simulate.randomness import RandomGenerator
from vstape.tape.inspect import features
from vstape.tape.inspect.marks import BENEFIT, CERTAIN, PLAUSIBLE
from vstape.tape.lite import Lite
from vstape.tape.picture import Compensated, Guide
from vstape.training.clips import training_clip
from vstape.training.muon import muon
from vstape.training.replay import Example, Replay
from vstape.training.straightening import TORN, Straight, straightened
from vstape.video import motion

SIZE, PATCH = (128, 384), (64, 192)
PLAIN, FAINT = 0.04, 0.015
"""Damage above the first is to be marked. Above the second, it is too if it touches such damage."""
RIM = np.ones((3, 7), np.uint8)
"""A mark may overshoot damage by this much at little cost."""
STRONGEST = 0.4
HARM, IDLE, OVERSHOOT = 6, 0.004, 0.002
"""The cost of a false mark: for each unit of contrast that it would erase, for any pixel, and within the `RIM`."""
ASKEW, TORN_WORTH = 0.6, 0.3
"""A line this many pixels out may be marked or not. A torn one counts for this share of other damage."""
UNIT = 1e-3
"""Costs are stored as square roots in bytes."""
DOUBTFUL = CERTAIN - BENEFIT
MISSED, SCREEN_WORTH = 30, 0.1
"""The screen is to pass on whatever may be marked. Missing a plausible cell costs so many needless ones."""


def _spike(cells: NDArray, plane: int) -> NDArray:
    size = features.TALL * features.WIDE
    roots = rearrange(
        cells[..., plane * size : (plane + 1) * size], "y x (line pixel) -> (y line) (x pixel)", line=features.TALL
    )
    return np.square(roots * np.float32(1 / features.PEAK))


def _costs(straight: Straight, cells: NDArray) -> NDArray:
    """What it costs to leave each pixel unmarked, or if negative, to mark it."""
    size, torn = np.abs(straight.damage), straight.torn[:, None]
    if (straight.torn > TORN).any():
        tear = np.abs(straight.picture.luma - straight.luma) * (torn > TORN)
        size = np.maximum(size, tear * TORN_WORTH)
    plain = size > PLAIN
    near = cv2.dilate(plain.view(np.uint8), RIM).view(bool)
    contrast = np.maximum(_spike(cells, features.TEMPORAL_SPIKE), _spike(cells, features.VERTICAL_SPIKE) / 2)
    harm = IDLE + HARM * (contrast - FAINT).clip(0, STRONGEST)
    harm[(size > FAINT) | (torn > ASKEW) | straight.picture.uncovered.view(bool)] = OVERSHOOT
    costs = np.where(near, np.where(size > FAINT, np.minimum(size, STRONGEST), -OVERSHOOT - harm / 20), -harm)
    return np.rint(np.copysign(np.sqrt(np.abs(costs) / UNIT) * 2, costs)).astype(np.int8)


def _losses(logits: Tensor, stored: Tensor) -> Tensor:
    roots = stored.float()
    return F.softplus(logits.float() * -roots.sign()) * roots.square() * (UNIT / 4)


def _screen_loss(screened: Tensor, logits: Tensor) -> Tensor:
    highest = F.max_pool2d(logits.detach().float(), (2 * features.TALL, 2 * features.WIDE))
    wanted = highest > DOUBTFUL
    weights = torch.where(wanted, MISSED ** ((highest - DOUBTFUL) / (PLAUSIBLE - DOUBTFUL)).clamp(max=1), 1)
    return SCREEN_WORTH * F.binary_cross_entropy_with_logits(screened.float(), wanted.float(), weights)


class InspectorTask(Replay[Lite]):
    """Learns mostly from the patches that it gets most wrong, which mines sound scenery for false marks."""

    batch, capacity, reuse = 24, 30_000, 3

    def optimisers(self) -> list[Optimizer]:
        return muon(self.model.inspector, self.rate)

    def _outputs(self, cells: Tensor, cues: Tensor) -> tuple[Tensor, Tensor]:
        """The logits everywhere, and the screen's, which only follows them."""
        inspector = self.model.inspector
        fine, medium = inspector.encoded(cells.to(self.device), cues.to(self.device))
        return inspector.decoded(fine), inspector.screened(medium.detach())[:, 0]

    def examples(self, rng: RandomGenerator) -> list[Example]:
        clip = training_clip(self.passages, rng, rng.randint(6, 8), SIZE, (20, 22, 30, 28))
        straights, seen = straightened(self.model.aligner, clip, rng), []
        for number, straight in enumerate(straights):
            picture, guides = (
                straight.picture,
                [Guide(straights[n].picture, n - number) for n in clip.neighbours[number]],
            )
            flows = picture.flows(guides, motion.HALF)
            observed = features.observe(picture, guides, flows, Compensated.of(picture, guides, flows))
            seen.append((*observed, _costs(straight, observed[0])))
        cells, cues, costs = (torch.from_numpy(np.array(part)) for part in zip(*seen, strict=True))
        with self.autocast():
            losses = _losses(self._outputs(cells, cues)[0], costs.to(self.device)).cpu()
        (tall, wide), rows, columns = PATCH, PATCH[0] // features.TALL, PATCH[1] // features.WIDE
        losses = reduce(losses, "n (y line) (x pixel) -> n y x", "mean", line=tall, pixel=wide)
        kept = rng.unit(*losses.shape) < 0.15 + (losses / 0.002).sqrt()
        return [
            (
                cells[n, y * rows : (y + 1) * rows, x * columns : (x + 1) * columns].clone(),
                cues[n, y * rows : (y + 1) * rows].clone(),
                costs[n, y * tall : (y + 1) * tall, x * wide : (x + 1) * wide].clone(),
            )
            for n, y, x in kept.nonzero().tolist()
        ]

    def cost(self, batch: list[Tensor], step: int) -> Tensor:
        cells, cues, costs = batch
        with self.autocast():
            logits, screened = self._outputs(cells, cues)
        # The root keeps a patch with one false mark from being drowned by ruined ones.
        return (1000 * _losses(logits, costs).mean((1, 2)) + 1).sqrt().mean() - 1 + _screen_loss(screened, logits)
