"""The training task for the scratch detector."""

import torch
import torch.nn.functional as F
from torch import Tensor

from vstape.film.detection import REACH, observe
from vstape.networks.scratches import ScratchNet
from vstape.training.dice import Dice
from vstape.training.filtering import compress
from vstape.training.replay import Example, Replay
from vstape.training.scenes import scene
from vstape.training.wear import age, copied, wear, with_poles


class ScratchTask(Replay[ScratchNet]):
    """Learns on tall strips, since a scratch is known by its length."""

    batch, capacity, reuse = 6, 5000, 4
    size, strip = (256, 256), 64

    def examples(self, dice: Dice) -> list[Example]:
        passages = self.passages
        if dice.chance(0.4):
            passage = dice.choice(passages)
            passages = [with_poles(passage[dice.randrange(len(passage))][None, :, :512, :512], dice)]
        frames = age(scene(passages, dice, 9, self.size, interlaced=False), dice)
        clean = dice.chance(0.15)
        worn, covered = wear(frames, dice, 0 if clean else dice.size(2, 20), 0 if clean else dice.scale(1, 30))
        worn, frames = worn[:, :1], frames[:, :1]
        if dice.chance(0.4):
            worn, frames = copied(torch.cat([worn, frames]), dice).chunk(2)
        # What counts is how much a pixel was changed, and a change too small to see is neither right nor wrong.
        change = (worn - frames)[:, 0].abs()
        damaged = change > 0.03
        weights = torch.where(damaged, (change * 8).clamp(0.8, 3), 1.5 * (change < 0.01) * ~covered)
        lumas = compress(worn[:, 0], dice.scale(0.01, 0.06)) if dice.chance(0.3) else worn[:, 0]
        repeats = dice.choice((0, 0, 0, 0.25, 0.6))
        order = [number for number in range(len(lumas)) for _ in range(1 + dice.chance(repeats))]
        reel = [lumas[number].clamp(0, 1).numpy() for number in order]
        examples: list[Example] = []
        for at in dice.sample(range(len(reel)), 6):
            seen = torch.from_numpy(observe(reel[at], reel[:at][::-1][:REACH], reel[at + 1 :][:REACH])).to(self.dtype)
            parts = seen, damaged[order[at]], weights[order[at]].half()
            examples += zip(*(part.split(self.strip, -1) for part in parts), strict=True)
        return examples

    def loss(self, step: int) -> Tensor:
        seen, damaged, weights = self.draw(step)
        with self.autocast():
            odds = self.model(seen)[:, 0]
        return 10 * F.binary_cross_entropy_with_logits(odds, damaged.float(), weights.float())
