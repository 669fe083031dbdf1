"""The training task for the scratch detector."""

import torch
import torch.nn.functional as F
from torch import Tensor

from vstape.film.scratches.detection import REACH, observe
from vstape.film.scratches.network import ScratchNet
from vstape.simulate.filtering import compress
from vstape.simulate.randomness import RandomGenerator
from vstape.simulate.scenes import scene
from vstape.simulate.wear import age, copied, wear, with_poles
from vstape.training.replay import Example, Replay


class ScratchTask(Replay[ScratchNet]):
    """Learns on tall strips, since a scratch is known by its length."""

    batch, capacity, reuse = 6, 5000, 4
    size, strip = (256, 256), 64

    def examples(self, rng: RandomGenerator) -> list[Example]:
        passages = self.passages
        if rng.chance(0.4):
            passage = rng.choice(passages)
            passages = [with_poles(passage[rng.randrange(len(passage))][None, :, :512, :512], rng)]
        frames = age(scene(passages, rng, 9, self.size, interlaced=False), rng)
        clean = rng.chance(0.15)
        worn, covered = wear(frames, rng, 0 if clean else rng.size(2, 20), 0 if clean else rng.scale(1, 30))
        worn, frames = worn[:, :1], frames[:, :1]
        if rng.chance(0.4):
            worn, frames = copied(torch.cat([worn, frames]), rng).chunk(2)
        # What counts is how much a pixel was changed, and a change too small to see is neither right nor wrong.
        change = (worn - frames)[:, 0].abs()
        damaged = change > 0.03
        weights = torch.where(damaged, (change * 8).clamp(0.8, 3), 1.5 * (change < 0.01) * ~covered)
        lumas = compress(worn[:, 0], rng.scale(0.01, 0.06)) if rng.chance(0.3) else worn[:, 0]
        repeats = rng.choice((0, 0, 0, 0.25, 0.6))
        order = [number for number in range(len(lumas)) for _ in range(1 + rng.chance(repeats))]
        reel = [lumas[number].clamp(0, 1).numpy() for number in order]
        examples: list[Example] = []
        for at in rng.sample(range(len(reel)), 6):
            seen = torch.from_numpy(observe(reel[at], reel[:at][::-1][:REACH], reel[at + 1 :][:REACH])).to(self.dtype)
            parts = seen, damaged[order[at]], weights[order[at]].half()
            examples += zip(*(part.split(self.strip, -1) for part in parts), strict=True)
        return examples

    def cost(self, batch: list[Tensor], step: int) -> Tensor:
        seen, damaged, weights = batch
        with self.autocast():
            logits = self.model(seen)[:, 0]
        return 10 * F.binary_cross_entropy_with_logits(logits, damaged.float(), weights.float())
