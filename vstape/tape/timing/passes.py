"""Measuring and solving, each time on straighter pictures."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.tape.picture import Guide, Picture
from vstape.tape.timing import evidence
from vstape.tape.timing.aligner import Aligner
from vstape.tape.timing.blanking import Blanking
from vstape.tape.timing.correlation import REACH
from vstape.tape.timing.evidence import Evidence
from vstape.video import motion
from vstape.video.lines import Timing

STILL = 0.06
"""Shifts under this many pixels are dropped, so that sound lines are not resampled."""
ROUGH = 0.9
"""A picture whose lines move by this many pixels, on average, gets references and a third pass."""
UNSETTLED = 0.02
"""The same for a picture that the smoother may move."""
HEAD_SWITCH = 16
"""Lines at the bottom that may be torn in a sound picture."""
BEND_LINES = 4
"""What is smooth over about this many lines is bend."""


class Job(NamedTuple):
    """A picture as straightened so far, with what it is measured against."""

    picture: Picture
    blanking: Blanking
    guides: list[Guide]

    def measure(self, first: bool) -> Evidence[NDArray]:
        # While lines are far out, only coarse motion can be trusted.
        flows = self.picture.flows(self.guides, motion.SIXTEENTH if first else motion.QUARTER)
        return evidence.gather(*self, flows, first)


def settled(shifts: NDArray) -> NDArray:
    return shifts * (np.abs(shifts) / STILL - 1).clip(0, 1)


def unbent(timing: Timing, bend: NDArray) -> Timing:
    return timing._replace(shifts=settled(timing.shifts + bend))


def roughness(timing: Timing) -> float:
    return float(np.abs(timing.shifts[:-HEAD_SWITCH]).mean())


def jitter(timings: Sequence[Timing]) -> float:
    return float(np.sqrt(np.mean([np.square(timing.shifts[:-HEAD_SWITCH]) for timing in timings])))


def best_guides(picture: Picture, neighbours: list[Guide], references: list[Guide]) -> list[Guide]:
    """The two nearest neighbours, then references that are much straighter than the picture, then the others."""
    straighter = [guide for guide in references if roughness(guide.picture.timing) < roughness(picture.timing) / 2]
    return [*neighbours[:2], *straighter, *neighbours[2:]][: evidence.GUIDES]


def is_final(timing: Timing, blanking: Blanking, beside: Sequence[Timing]) -> bool:
    """Whether the first pass is enough. Rough pictures `beside` one may have hidden its own jitter."""
    if blanking.plain:
        return roughness(timing) < ROUGH
    return not timing and all(roughness(other) < ROUGH for other in beside)


def is_unsettled(timing: Timing, blanking: Blanking) -> bool:
    """Whether the smoother has work. Blanking, where there is any, shows a bend better than motion does."""
    return roughness(timing) > UNSETTLED and not blanking.plain


def may_be_bent(timing: Timing, blanking: Blanking) -> bool:
    """Whether the steadier has work."""
    return roughness(timing) > ROUGH and not blanking.plain


def batched(measured: Sequence[Evidence[NDArray]]) -> Evidence[NDArray]:
    return Evidence(*(np.array(part, np.float32) for part in zip(*measured, strict=True)))


def solved(aligner: Aligner, jobs: Sequence[Job], measured: Sequence[Evidence[NDArray]]) -> list[Timing]:
    if not jobs:
        return []
    shifts = aligner(batched(measured))[-1].numpy().clip(-2 * REACH, 2 * REACH)
    return [Timing(lines, job.blanking.stretch) for job, lines in zip(jobs, settled(shifts), strict=True)]


def aligned(aligner: Aligner, jobs: Sequence[Job], first: bool = False) -> list[Timing]:
    """One pass over each of some pictures of one size."""
    return solved(aligner, jobs, [job.measure(first) for job in jobs])


def last_jitter(aligner: Aligner, job: Job) -> NDArray:
    """What one more pass changes from line to line. It would put back some of the bend that has been taken out."""
    [timing] = aligned(aligner, [job])
    change = timing.shifts - job.picture.timing.shifts
    return change - cv2.GaussianBlur(change[None], (0, 1), BEND_LINES)[0]
