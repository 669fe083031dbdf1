"""Whether a recording is progressive, interlaced or film with hard 3:2 telecine."""

from enum import StrEnum
from fractions import Fraction

import cv2
import numpy as np
import vapoursynth as vs

from vstape.filters.survey import sample_numbers
from vstape.filters.vs.frames import Frame
from vstape.video.levels import STEP

NTSC = Fraction(30000, 1001)
CYCLE, CYCLES = 5, 4
CELL = 16, 4
"""Pixels and lines that are averaged, which takes out noise and jitter."""
REPEAT = 0.8
"""A repeated field changes by less than this share of what any other does. Tape's own faults keep it far from 0."""
GROWTH, FAST = 2.5, 4 * STEP
"""Motion outweighs those faults if a cycle's change is this many times a frame's, or if a frame's is this large."""
FILM_SHARE = 0.75
"""Of the moving samples. Video taken for film loses motion, and film taken for video only judders as it did."""
ENOUGH = 0.25
"""Of all the samples, so that one film among still video does not decide."""


class Cadence(StrEnum):
    PROGRESSIVE = "progressive"
    INTERLACED = "interlaced"
    TELECINE = "telecine"

    @property
    def ratio(self) -> Fraction:
        """Frames out for each frame in."""
        return {"progressive": Fraction(1), "interlaced": Fraction(2), "telecine": Fraction(CYCLE - 1, CYCLE)}[self]


def _is_film(run: vs.VideoNode) -> bool | None:
    """Whether each parity repeats one field in five, out of step with the other. None if too little moves."""
    size = max(run.width // CELL[0], 1), max(run.height // 2 // CELL[1], 1)
    lumas = (Frame(frame).luma() for frame in run.frames(close=True))
    fields = np.array(
        [[cv2.resize(luma[first::2], size, interpolation=cv2.INTER_AREA) for first in (0, 1)] for luma in lumas]
    )
    steps, leaps = (abs(fields[lag:] - fields[:-lag]).mean((2, 3)) for lag in (1, CYCLE))
    # The median passes over a dropout or a cut.
    changes = np.median(steps.reshape(-1, CYCLE, 2), 0)
    (top, bottom), (least, second) = changes.argmin(0), np.sort(changes, 0)[:2]
    if (top - bottom) % CYCLE in (2, 3) and (least < REPEAT * second).all():
        return True
    return False if np.median(steps) > FAST or np.median(leaps) > GROWTH * np.median(steps) else None


def cadence_of(clip: vs.VideoNode, interlaced: bool) -> Cadence:
    if not interlaced:
        return Cadence.PROGRESSIVE
    span = CYCLE * min(CYCLES, (len(clip) - 1) // CYCLE) + 1
    if clip.fps not in (NTSC, round(NTSC)) or span < 2 * CYCLE:
        return Cadence.INTERLACED
    votes = [_is_film(clip[first : first + span]) for first in sample_numbers(len(clip) - span + 1)[::2]]
    film, video = votes.count(True), votes.count(False)
    return Cadence.TELECINE if film >= max(FILM_SHARE * (film + video), ENOUGH * len(votes)) else Cadence.INTERLACED
