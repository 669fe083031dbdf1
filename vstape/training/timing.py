"""Training the aligner, which learns from the simulator's known line shifts."""

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from vstape.simulate.randomness import RandomGenerator
from vstape.tape.lite import Lite
from vstape.tape.picture import Guide, Picture
from vstape.tape.timing import blanking, passes
from vstape.tape.timing.aligner import Aligner
from vstape.tape.timing.evidence import Evidence
from vstape.training.clips import TrainingClip, Truth, training_clip
from vstape.training.muon import muon
from vstape.training.replay import Example, Replay
from vstape.video.lines import Timing

LINES = 224
STEADIED = 0.55
FAINTEST_DETAIL = 0.003
HARM = 2.5
"""How much more it costs to move a line that was in its place."""


def guides_of(pictures: list[Picture], numbers: list[int], number: int) -> list[Guide]:
    return [Guide(pictures[other], other - number) for other in numbers]


def aligned(
    aligner: Aligner, clip: TrainingClip, log: list[tuple[int, Evidence]] | None = None
) -> tuple[list[Picture], list[blanking.Blanking]]:
    """A clip as the aligner leaves it. `log` gets each picture's number and evidence, for every pass."""
    edges = [blanking.find_edges(picture.luma) for picture in clip.pictures]
    # Restore finds the edges' usual places over far more pictures than a clip has, so with less of their jitter.
    steady = [each.copy() for each in edges]
    for each, truth in zip(steady, clip.truths, strict=True):
        shifts, stretch, _ = truth.timing.hopped(-truth.timing.hop)
        each[:, blanking.POSITION] += (
            STEADIED * np.array([stretch - shifts, stretch + shifts]) * (each[:, blanking.POSITION] > 1)
        )
    usual = np.array(list(map(blanking.places, steady)))
    blankings = [
        blanking.compare(edges, n, usual)
        if clip.neighbours[n]
        else blanking.compare([own], 0, blanking.places(own)[None])
        for n, own in enumerate(edges)
    ]
    pictures = others = clip.pictures
    for count in range(3):
        jobs = {}
        for n, picture in enumerate(pictures):
            rough = count and passes.roughness(others[n].timing) > passes.ROUGH
            beside = [others[other].timing for other in clip.neighbours[n][:2]]
            if count == 0 or (not passes.is_final(picture.timing, blankings[n], beside) if count == 1 else rough):
                neighbours, references = (
                    guides_of(others, numbers[n], n) for numbers in (clip.neighbours, clip.references)
                )
                jobs[n] = passes.Job(
                    picture, blankings[n], passes.best_guides(others[n], neighbours, references[:2] if rough else [])
                )
        measured = [job.measure(not count) for job in jobs.values()]
        found = dict(zip(jobs, passes.solved(aligner, list(jobs.values()), measured), strict=True))
        pictures = [raw.straightened(found[n]) if n in found else pictures[n] for n, raw in enumerate(clip.pictures)]
        others = others if count else pictures
        if log is not None:
            log += zip(jobs, measured, strict=True)
    return pictures, blankings


def as_captured(truth: Truth) -> tuple[Tensor, Tensor]:
    """Each captured line's shift, and how much an error in it shows."""
    detail = np.sqrt(np.square(np.diff(truth.luma)).mean(1)) + FAINTEST_DETAIL
    weights = detail * np.square(1 - truth.cover.mean(1))
    lines = Timing(truth.timing.shifts, weights).hopped(-truth.timing.hop)
    return torch.from_numpy(lines.shifts), torch.from_numpy(lines.stretch)


class AlignerTask(Replay[Lite]):
    batch, capacity, reuse = 12, 20_000, 5

    def optimisers(self) -> list[Optimizer]:
        return muon(self.model.aligner, self.rate)

    def examples(self, rng: RandomGenerator) -> list[Example]:
        clip = training_clip(
            self.passages, rng, rng.randint(6, 10), (LINES, rng.choice((256, 320, 448))), (22, 38, 35, 5)
        )
        log: list[tuple[int, Evidence]] = []
        with self.autocast():
            aligned(self.model.aligner, clip, log)
        truths = [as_captured(truth) for truth in clip.truths]
        return [(*map(torch.from_numpy, measured), *truths[number]) for number, measured in log]

    def cost(self, batch: list[Tensor], step: int) -> Tensor:
        *measured, truth, detail = batch
        with self.autocast():
            found = self.model.aligner(Evidence(*(part.numpy(force=True) for part in measured)))
        errors = torch.stack(found).to(truth) - truth
        usual = detail.mean(1, keepdim=True) + FAINTEST_DETAIL
        weights = detail / usual * torch.where(truth == 0, HARM, 1)
        # A picture's error stops growing once a line is a few pixels out. Raggedness shows more than an offset.
        costs = torch.log1p(errors.square() / 0.5) + 0.3 * torch.log1p((errors - errors.roll(1, -1)).square() / 0.5)
        by_round = ((costs * weights).mean(-1) + 0.001).sqrt().mean(-1)
        return by_round[-1] + 0.4 * by_round[-2] + 0.1 * by_round[0]
