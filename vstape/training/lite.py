"""Training tasks for the three parts of the default model."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim import Optimizer

from vstape.simulate.filtering import blur
from vstape.simulate.randomness import RandomGenerator
from vstape.tape.lite import Lite
from vstape.tape.picture import Picture
from vstape.tape.timing import drift
from vstape.training.clips import TrainingClip, training_clip
from vstape.training.loop import muon
from vstape.training.replay import Example, Replay
from vstape.video.lines import shift_lines


class AlignerTask(Replay[Lite]):
    """Learns from the simulator's known line shifts."""

    batch, capacity, reuse = 8, 14_000, 10

    def optimisers(self) -> list[Optimizer]:
        return muon(self.model.aligner, self.rate)

    def examples(self, rng: RandomGenerator) -> list[Example]:
        clip = training_clip(
            self.passages, rng.getrandbits(48), rng.randint(6, 10), (288, rng.choice((320, 448, 640))), self.device
        )
        examples: list[Example] = []
        for number, frame in enumerate(clip.played):
            if frame.shifts.any() or rng.chance(0.35):
                # A shift matters as much as it shows.
                detail = clip.truth[number, 0].diff().square().mean(1).sqrt() + 0.003
                weights = detail / detail.mean() * frame.intact.to(self.device).square()
                passes = self.model.aligner.passes(clip.views[number], *clip.guides(number))
                examples += [(measured, frame.shifts.to(self.device), weights) for measured, _ in passes]
        return examples

    def loss(self, step: int) -> Tensor:
        measured, truth, weights = self.draw(step)
        errors = torch.stack(self.model.aligner(measured)) - truth
        # A picture's error stops growing once a line is a few pixels out. Raggedness shows more than an offset.
        costs = torch.log1p(errors.square() / 0.5) + 0.3 * torch.log1p((errors - errors.roll(1, -1)).square() / 0.5)
        by_round = ((costs * weights).mean(-1) + 0.002).sqrt().mean(-1)
        return by_round[-1] + 0.2 * by_round[:-1].sum()


def _straightened(model: Lite, clip: TrainingClip) -> list[Picture]:
    return [Picture.of(v.picture, v.fields, model.shifts(v, *clip.guides(n))) for n, v in enumerate(clip.views)]


def _varied(cells: Tensor, rows: Tensor, errors: Tensor, weights: Tensor, rng: RandomGenerator) -> Example:
    """Mirror and scale a batch's motion, which makes much more of a few takes."""
    signs, gains = rng.normal(len(cells)).sign(), (rng.normal(len(cells)) * 0.2).exp()
    flip = rng.chance(0.4)
    across, down = (factor.to(rows) for factor in (signs * gains, -gains if flip else gains))
    cells = torch.where(across.view(-1, 1, 1, 1, 1) < 0, cells.flip(-1), cells).float()
    cells[:, 1:, :2] *= torch.stack([across, down], 1)[:, None, :, None, None]
    rows[:, :, :3] *= torch.stack([across, down.abs(), down.abs()], 1)[:, None, :, None]
    errors = errors * across[:, None]
    return (
        (cells.flip(-2), rows.flip(-1), errors.flip(-1), weights.flip(-1)) if flip else (cells, rows, errors, weights)
    )


class SteadierTask(Replay[Lite]):
    """Learns what the model's own aligner leaves."""

    batch, capacity, reuse = 12, 20_000, 16

    def optimisers(self) -> list[Optimizer]:
        return muon(self.model.steadier, self.rate)

    def examples(self, rng: RandomGenerator) -> list[Example]:
        size = 384, rng.choice((448, 512, 640))
        clip = training_clip(self.passages, rng.getrandbits(48), rng.randint(9, 14), size, self.device)
        if all(frame.shifts.abs().max() < 1 for frame in clip.played) and rng.chance(0.7):
            return []
        views = _straightened(self.model, clip)
        examples: list[Example] = []
        for number, (view, frame) in enumerate(zip(views, clip.played, strict=True)):
            neighbours, references = clip.guides(number, views)
            if view.shifts.any() and (guides := [guide.view for guide in neighbours + references]):
                cells, rows = drift.gather(view, neighbours, references, view.flow_to(guides, 2))
                weights = clip.truth[number, 0].diff().square().mean(1) * frame.intact.to(rows).square()
                # Other damage hides a small bend, and on a sound frame nothing does.
                floor = rows.new_tensor(1e-4 if frame.shifts.any() else 1e-5)
                examples.append((cells.half(), rows, frame.shifts.to(rows) - view.shifts, weights, floor))
        return examples

    def loss(self, step: int) -> Tensor:
        cells, rows, errors, weights, floor = self.draw(step)
        cells, rows, errors, weights = _varied(cells, rows, errors, weights, RandomGenerator("varied", self.seed, step))
        bends = torch.cat(self.model.steadier(cells, rows))
        whole, woven = (drift.by_line(bends, fields, errors.shape[1]).view(-1, *errors.shape) for fields in (1, 2))
        left = errors - torch.where(rows[:, 0, 3, :1] > 1.5, woven, whole)
        # About the picture's error in decibels.
        by_round = 10 * ((weights * left.square() / (1 + left.abs() / 2.5)).mean(-1) + floor).log10().mean(-1)
        return by_round[-1] + 0.3 * by_round[:-1].sum()


def _achievable(clip: TrainingClip, number: int, shifts: Tensor) -> Tensor:
    """The truth, bent by the aligner's smooth error. No patch can see that error, and would blur to hedge it."""
    error = F.pad((shifts - clip.played[number].shifts.to(shifts))[None, None], (15, 15), mode="replicate")
    smooth = blur(error.unfold(-1, 31, 1).median(-1).values, 5)[0, 0]
    return torch.from_numpy(shift_lines(clip.truth[number].numpy(), smooth.clamp(-8, 8).numpy()))


class FusionTask(Replay[Lite]):
    """Learns from patches of frames that the model's own aligner has straightened."""

    batch, capacity, reuse = 16, 14_000, 4
    patch = 32, 96

    def optimisers(self) -> list[Optimizer]:
        return muon(self.model.fusion, self.rate)

    def examples(self, rng: RandomGenerator) -> list[Example]:
        (tall, wide), height, width = self.patch, 192, 384
        clip = training_clip(self.passages, rng.getrandbits(48), rng.randint(6, 10), (height, width), self.device)
        views = _straightened(self.model, clip)
        examples: list[Example] = []
        for number, raw in enumerate(clip.views):
            view, cells = self.model.cells(raw, views[number], *clip.guides(number, views), self.dtype)
            wanted = _achievable(clip, number, view.shifts) - view.picture
            # Favour patches with something to repair, and those whose guides tempt the network to do harm.
            need = F.avg_pool2d(wanted.square().mean(0, keepdim=True), self.patch).sqrt()
            temptation = F.avg_pool2d(cells[:4].float().square().mean(0, keepdim=True), (tall // 2, wide // 2)).sqrt()
            logits = (need + 0.02 * temptation + 0.004).flatten().cpu()
            for index in (
                (logits.log() - rng.unit(len(logits)).log().neg().log())
                .topk(14 if clip.played[number].severity else 8)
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
