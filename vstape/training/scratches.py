"""The training task for the scratch detector."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from vstape.film.scratches.detection import GAIN, LONE, REACH, Observation, observe
from vstape.film.scratches.flight import flying
from vstape.film.scratches.motion import Picture
from vstape.film.scratches.network import ScratchNet
from vstape.simulate.filtering import compress
from vstape.simulate.randomness import RandomGenerator
from vstape.simulate.scenes import scene
from vstape.simulate.wear import age, copied, transfer, wear, with_poles, woven
from vstape.training.replay import Example, Replay

FRAMES = 11
VISIBLE, FRINGE, UNSEEN = 0.04, 0.015, 0.008
"""Changes of luma: one that is damage, one that is the soft edge of damage nearby, and one that is nothing."""
STRIKING = 0.07
SMALLEST, MOST_FOLLOWED = 5, 30
"""Following every striking patch would take longer than the rest of an example."""
SOUND_WEIGHT, HARMLESS_WEIGHT = 1.2, 0.3


def _labels(change: NDArray, seen: Observation) -> tuple[NDArray, NDArray]:
    """Which pixels are damaged, and how much each counts. A change too small to see is neither right nor wrong."""
    near = cv2.dilate((change > VISIBLE).view(np.uint8), None, iterations=2).view(bool)
    damaged, sound = near & (change > FRINGE), change < UNSEEN
    # Things in flight are spared afterwards. Were they costly here, dirt that looks like snow would be left.
    striking = (abs(seen.planes[LONE]) > STRIKING * GAIN) & sound
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(striking.view(np.uint8))
    areas = boxes[:, cv2.CC_STAT_AREA]
    spared = flying(seen, labels, boxes, areas > max(SMALLEST, np.sort(areas)[-MOST_FOLLOWED:][0] - 1))[labels]
    spared = cv2.dilate(spared.view(np.uint8), None, iterations=2)
    # Marking a pixel beside damage costs little. Marking a detail that no other frame has loses it.
    costs = np.where(spared | near, HARMLESS_WEIGHT, SOUND_WEIGHT * (1 + 2 * striking))
    return damaged, np.where(damaged, (change * 10).clip(0.6, 3), costs * sound)


class ScratchTask(Replay[ScratchNet]):
    """Learns on tall strips, since a scratch is known by its length."""

    batch, capacity, reuse = 6, 5000, 4
    size, strip = (256, 256), 64

    def examples(self, rng: RandomGenerator) -> list[Example]:
        passages = self.passages
        if rng.chance(0.25):
            passage = rng.choice(passages)
            passages = [with_poles(passage[rng.randrange(len(passage))][None, :, :512, :512], rng)]
        frames = age(scene(passages, rng, FRAMES, self.size, interlaced=False, edits=0.12), rng)
        clean = rng.chance(0.12)
        scratches = 0 if clean or rng.chance(0.25) else rng.size(1, 12)
        worn, _ = wear(frames, rng, scratches, 0 if clean else rng.scale(2, 36))
        pair = np.stack([worn[:, 0], frames[:, 0]])
        if rng.chance(0.55):
            pair = copied(pair.reshape(-1, *self.size), rng).reshape(pair.shape)
        if rng.chance(0.4):
            pair = woven(pair, rng)
        lumas, truths = np.einsum("vf,kfyx->kvyx", transfer(FRAMES, rng), pair)
        changes = abs(lumas - truths)
        if rng.chance(0.4):
            lumas = compress(torch.from_numpy(lumas), rng.scale(0.008, 0.06)).numpy()
        reel = [Picture(luma.clip(0, 1)) for luma in lumas]
        examples: list[Example] = []
        # Most frames of a film have neighbours on both sides.
        for at in [*rng.sample(range(2, len(reel) - 2), 5), rng.randrange(len(reel))]:
            seen = observe(reel[max(at - REACH, 0) : at + REACH + 1], min(at, REACH))
            damaged, weights = map(torch.from_numpy, _labels(changes[at], seen))
            parts = torch.from_numpy(seen.planes).to(self.dtype), damaged, weights.half()
            examples += zip(*(part.split(self.strip, -1) for part in parts), strict=True)
        return examples

    def cost(self, batch: list[Tensor], step: int) -> Tensor:
        seen, damaged, weights = batch
        with self.autocast():
            logits = self.model(seen)[:, 0]
        return 10 * F.binary_cross_entropy_with_logits(logits, damaged.float(), weights.float())
