"""Training the smoother and the steadier on the slow bends that the model's own aligner leaves."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.optim import Optimizer

from vstape.simulate.randomness import RandomGenerator
from vstape.tape.lite import Lite
from vstape.tape.picture import Picture
from vstape.tape.timing import drift, links, passes
from vstape.tape.timing.blanking import Blanking
from vstape.tape.timing.smoother import Run
from vstape.training.clips import TrainingClip, Truth, training_clip
from vstape.training.muon import muon
from vstape.training.replay import Example, Replay
from vstape.training.timing import aligned, as_captured, guides_of

PICTURES, LINES = 24, 224
SIDE, CROPPED = 24, 0.95
"""Pixels cropped from this share of clips, as users do, so that few have blanking."""
DAMAGED_FLOOR, SOUND_FLOOR = 1e-4, 1e-5
"""Other damage hides a small bend, and on a sound picture nothing does."""


def _wanted(picture: Picture, truth: Truth) -> Example:
    """The bend that is left in each line, how much it shows, and the error that the picture has without it."""
    shifts, detail = as_captured(truth)
    floor = torch.tensor(DAMAGED_FLOOR if shifts.any() else SOUND_FLOOR)
    return shifts - torch.from_numpy(picture.timing.shifts), detail.square(), floor


def _decibels(left: Tensor, weights: Tensor, floor: Tensor) -> Tensor:
    """About the error of each picture."""
    return 10 * ((weights * left.square() / (1 + left.abs() / 2.5)).mean(-1) + floor).log10()


def _run_of(pictures: list[Picture], blankings: list[Blanking]) -> Run:
    timings = [picture.timing for picture in pictures]
    cells = [links.none(pictures[0]), *map(links.measure, pictures, pictures[1:])]
    return Run.of(cells, timings, list(map(passes.is_unsettled, timings, blankings)), pictures[0])


def _aligned_clip(task: Replay[Lite], rng: RandomGenerator) -> tuple[TrainingClip, list[Picture], list[Blanking]]:
    clip = training_clip(task.passages, rng, PICTURES, (LINES, rng.choice((496, 560, 688))), (0, 1, 6, 0))
    if rng.chance(CROPPED):
        clip.pictures = [replace(picture, luma=picture.luma[:, SIDE:-SIDE].copy()) for picture in clip.pictures]
    with task.autocast():
        return clip, *aligned(task.model.aligner, clip)


def _varied_run(run: Run, wanted: list[Tensor], rng: RandomGenerator) -> tuple[Run, list[Tensor]]:
    """Reverse, flip and scale a run's motion, which makes much more of a few clips."""
    if rng.chance(0.5):
        run, wanted = run.backwards(), [part.flip(0) for part in wanted]
    cells, lines, floor = run.cells.clone(), torch.stack([run.made, *wanted[:2]]), wanted[2]
    if rng.chance(0.3):
        cells, lines = cells.flip(2), lines.flip(2)
        cells[:, links.DOWN] *= -1
    (made, errors, weights), gain = lines, rng.lognormvariate(0, 0.2)
    cells[:, [links.ACROSS, links.DOWN]] *= gain
    return run._replace(cells=cells, made=made * gain), [errors * gain, weights, floor]


class SmootherTask(Replay[Lite]):
    batch, capacity, reuse = 3, 4000, 12

    def optimisers(self) -> list[Optimizer]:
        return muon(self.model.smoother, self.rate)

    def examples(self, rng: RandomGenerator) -> list[Example]:
        clip, pictures, blankings = _aligned_clip(self, rng)
        run, wanted = _run_of(pictures, blankings), zip(*map(_wanted, pictures, clip.truths), strict=True)
        return [(*run, *map(torch.stack, wanted))] if run.movable.any() else []

    def cost(self, batch: list[Tensor], step: int) -> Tensor:
        """Decibels gained, negated."""
        rng, costs = RandomGenerator("varied", self.seed, step), []
        for *parts, errors, weights, floor in zip(*batch, strict=True):
            run, (errors, *scale) = _varied_run(Run(*parts), [errors, weights, floor], rng)
            left = errors - torch.stack(self.model.smoother(run))
            costs.append((_decibels(left, *scale) - _decibels(errors, *scale)).mean(-1))
        by_round = torch.stack(costs).mean(0)
        return by_round[-1] + 0.3 * by_round[:-1].sum()


def _varied(cells: Tensor, rows: Tensor, errors: Tensor, weights: Tensor, rng: RandomGenerator) -> Example:
    """Mirror and scale a batch's motion, which makes much more of a few clips."""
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
    batch, capacity, reuse = 12, 20_000, 16

    def optimisers(self) -> list[Optimizer]:
        return muon(self.model.steadier, self.rate)

    def examples(self, rng: RandomGenerator) -> list[Example]:
        clip, pictures, blankings = _aligned_clip(self, rng)
        examples: list[Example] = []
        bends = self.model.smoother.both_ways(Run(*(part.to(self.device) for part in _run_of(pictures, blankings))))
        pictures = [
            raw.straightened(passes.unbent(picture.timing, bend))
            for raw, picture, bend in zip(clip.pictures, pictures, bends.numpy(force=True), strict=True)
        ]
        for n, (picture, truth) in enumerate(zip(pictures, clip.truths, strict=True)):
            if passes.may_be_bent(picture.timing, blankings[n]) and clip.neighbours[n]:
                guides = (guides_of(pictures, numbers[n], n) for numbers in (clip.neighbours, clip.references))
                cells, rows = drift.gather(picture, *guides)
                examples.append((cells.half(), rows, *_wanted(picture, truth)))
        return examples

    def cost(self, batch: list[Tensor], step: int) -> Tensor:
        cells, rows, errors, weights, floor = batch
        cells, rows, errors, weights = _varied(cells, rows, errors, weights, RandomGenerator("varied", self.seed, step))
        bends = torch.cat(self.model.steadier(cells, rows))
        left = errors - drift.by_line(bends).view(-1, *errors.shape)
        by_round = _decibels(left, weights, floor).mean(-1)
        return by_round[-1] + 0.3 * by_round[:-1].sum()
