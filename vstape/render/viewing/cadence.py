"""Whether a recording is progressive, interlaced or film with hard 3:2 telecine."""

from enum import StrEnum
from fractions import Fraction

import cv2
import numpy as np
import vapoursynth as vs

from vstape.filters.survey import sample_numbers
from vstape.filters.vs.frames import Frame
from vstape.render.steps import STEP

NTSC = Fraction(30000, 1001)
CYCLE, CYCLES = 5, 2
CELL = 16, 4
"""Pixels and lines that are averaged, which takes out noise and jitter."""
MOVING = STEP / 2
REPEAT = 0.5
"""A repeated field changes by less than this share of what any other does."""
FILM_SHARE = 0.75
"""Of the moving samples. Video taken for film loses motion, and film taken for video only judders as it did."""


class Cadence(StrEnum):
    PROGRESSIVE = "progressive"
    INTERLACED = "interlaced"
    TELECINE = "telecine"

    @property
    def ratio(self) -> Fraction:
        """Frames out for each frame in."""
        return {"progressive": Fraction(1), "interlaced": Fraction(2), "telecine": Fraction(CYCLE - 1, CYCLE)}[self]


def _is_film(run: vs.VideoNode) -> bool | None:
    """Whether each parity repeats one field in five, out of step with the other. None if nothing moves."""
    size = max(run.width // CELL[0], 1), max(run.height // 2 // CELL[1], 1)
    lumas = (Frame(frame).luma() for frame in run.frames(close=True))
    fields = [[cv2.resize(luma[first::2], size, interpolation=cv2.INTER_AREA) for first in (0, 1)] for luma in lumas]
    changes = abs(np.diff(fields, axis=0)).mean((2, 3)).reshape(CYCLES, CYCLE, 2)
    if np.median(changes) < MOVING:
        return None
    phases, (least, second) = changes.argmin(1), np.sort(changes, 1).swapaxes(0, 1)[:2]
    steady = (phases == phases[0]).all() and (phases[0, 0] - phases[0, 1]) % CYCLE in (2, 3)
    return bool(steady and (least < REPEAT * second).all())


def cadence_of(clip: vs.VideoNode, interlaced: bool) -> Cadence:
    if not interlaced:
        return Cadence.PROGRESSIVE
    span = CYCLE * CYCLES + 1
    if clip.fps not in (NTSC, round(NTSC)) or len(clip) < span:
        return Cadence.INTERLACED
    votes = [_is_film(clip[first : first + span]) for first in sample_numbers(len(clip) - span + 1)[::2]]
    moving = [vote for vote in votes if vote is not None]
    return Cadence.TELECINE if moving and np.mean(moving) >= FILM_SHARE else Cadence.INTERLACED
