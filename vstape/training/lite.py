"""Training tasks for the two halves of the default model."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim import Optimizer

from vstape.networks.lite.fusion import assemble
from vstape.networks.lite.lines import slide
from vstape.networks.lite.model import Lite
from vstape.networks.lite.view import View
from vstape.training.dice import Dice
from vstape.training.filtering import blur
from vstape.training.loop import muon
from vstape.training.replay import Example, Replay
from vstape.training.takes import Take, shoot


class AlignerTask(Replay[Lite]):
    """Learns from the simulator's known line shifts."""

    batch, capacity, reuse = 8, 14_000, 10

    def optimisers(self) -> list[Optimizer]:
        return muon(self.model.aligner, self.rate)

    def examples(self, dice: Dice) -> list[Example]:
        take = shoot(
            self.passages, dice.getrandbits(48), dice.randint(6, 10), (256, dice.choice((384, 512, 704))), self.device
        )
        examples: list[Example] = []
        for number, frame in enumerate(take.played):
            if frame.shifts.any() or dice.chance(0.35):
                # A shift matters as much as it shows.
                detail = take.truth[number, 0].diff().square().mean(1).sqrt() + 0.003
                weights = detail / detail.mean() * frame.intact.to(self.device).square()
                passes = self.model.aligner.passes(take.views[number], *take.guides(number))
                examples += [(measured, frame.shifts.to(self.device), weights) for measured, _ in passes]
        return examples

    def loss(self, step: int) -> Tensor:
        measured, truth, weights = self.draw(step)
        errors = torch.stack(self.model.aligner(measured)) - truth
        # A picture's error stops growing once a line is a few pixels out. Raggedness shows more than an offset.
        costs = torch.log1p(errors.square() / 0.5) + 0.3 * torch.log1p((errors - errors.roll(1, -1)).square() / 0.5)
        by_round = ((costs * weights).mean(-1) + 0.002).sqrt().mean(-1)
        return by_round[-1] + 0.2 * by_round[:-1].sum()


def _achievable(take: Take, number: int, shifts: Tensor) -> Tensor:
    """The truth, bent by the aligner's smooth error. No patch can see that error, and would blur to hedge it."""
    error = F.pad((shifts - take.played[number].shifts.to(shifts))[None, None], (15, 15), mode="replicate")
    smooth = blur(error.unfold(-1, 31, 1).median(-1).values, 5)[0, 0]
    return slide(take.truth[number], smooth.clamp(-8, 8))


class FusionTask(Replay[Lite]):
    """Learns from patches of frames that the model's own aligner has straightened."""

    batch, capacity, reuse = 16, 14_000, 4
    patch = 32, 96

    def optimisers(self) -> list[Optimizer]:
        return muon(self.model.fusion, self.rate)

    def examples(self, dice: Dice) -> list[Example]:
        (tall, wide), height, width = self.patch, 192, 384
        take = shoot(self.passages, dice.getrandbits(48), dice.randint(6, 10), (height, width), self.device)
        views = [View(v.picture, v.fields, self.model.shifts(v, *take.guides(n))) for n, v in enumerate(take.views)]
        examples: list[Example] = []
        for number, view in enumerate(views):
            neighbours = [views[other] for other in take.neighbours[number]]
            cells = assemble(view, neighbours, [take.views[other] for other in take.references[number]], self.dtype)
            wanted = _achievable(take, number, view.shifts) - view.picture
            # Favour patches with something to repair, and those whose guides tempt the network to do harm.
            need = F.avg_pool2d(wanted.square().mean(0, keepdim=True), self.patch).sqrt()
            temptation = F.avg_pool2d(cells[:4].float().square().mean(0, keepdim=True), (tall // 2, wide // 2)).sqrt()
            odds = (need + 0.02 * temptation + 0.004).flatten().cpu()
            for index in (
                (odds.log() - dice.unit(len(odds)).log().neg().log())
                .topk(14 if take.played[number].severity else 8)
                .indices.tolist()
            ):
                top, left = index // (width // wide) * tall, index % (width // wide) * wide
                part = cells[:, top // 2 : (top + tall) // 2, left // 2 : (left + wide) // 2]
                examples.append((part.clone(), wanted[:, top : top + tall, left : left + wide].half()))
        return examples

    def loss(self, step: int) -> Tensor:
        cells, wanted = self.draw(step)
        with self.autocast():
            correction = self.model.fusion(cells)
        errors = (correction - wanted).square().mean((2, 3))
        # The root of each patch's error keeps nearly clean patches from being drowned by ruined ones.
        return (
            20 * ((errors[:, 0] + 1e-6).sqrt() + 4 * errors[:, 0] + 0.6 * (errors[:, 1:].mean(1) + 1e-6).sqrt()).mean()
        )
