"""Telling a recorded picture from what a player shows where there is none."""

from enum import IntEnum

import cv2
import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.filters.vs.frames import Frame
from vstape.video.levels import STEP

MARGIN = 12
"""One part in this many is left out at each edge, for blanking and head switching."""
CELLS = 48, 36
SAMPLED = 3
"""Lines between those that are read. An odd number takes in both fields."""
FLAT = 5 * STEP
BLUE_SHARE, BLANK_SHARE = 0.85, 0.995
"""How much must be of one level. A player writes its counter on a blue screen."""
BLUE, GREY = 0.25, 0.03
"""The least Cb of a blue screen, and the most chroma of no colour."""
BRIGHTEST_BLANK = 0.6
SNOW_SPREAD, SNOW_LIKENESS = 0.06, 0.2
"""Snow has at least this standard deviation, and at most this correlation between a field's lines."""
BRIEF = 30
"""The frames that a crease may last."""


class Content(IntEnum):
    PICTURE = 0
    BLUE_SCREEN = 1
    SNOW = 2
    BLANK_TAPE = 3

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


def _inner(plane: NDArray) -> NDArray:
    down, across = (side // MARGIN for side in plane.shape)
    return plane[down : -down or None, across : -across or None]


def _is_snow(luma: NDArray) -> bool:
    centred = luma - luma.mean(1, keepdims=True)
    power = np.square(centred).mean()
    return len(luma) > 2 and power > SNOW_SPREAD**2 and (centred[2:] * centred[:-2]).mean() < SNOW_LIKENESS * power


def content_of(frame: vs.VideoFrame) -> Content:
    return content_in(*Frame(frame).narrowed())


def content_in(whole: NDArray, chroma: NDArray) -> Content:
    luma = _inner(whole)
    planes = (luma, *map(_inner, chroma))
    cells, blue, red = (cv2.resize(each[::SAMPLED], CELLS, interpolation=cv2.INTER_AREA) for each in planes)
    level, cb, cr = map(np.median, (cells, blue, red))
    flat, grey = np.mean(abs(cells - level) < FLAT), max(abs(cb), abs(cr)) < GREY
    if grey and _is_snow(luma):
        return Content.SNOW
    if cb > BLUE and cr < GREY and flat > BLUE_SHARE:
        return Content.BLUE_SCREEN
    return Content.BLANK_TAPE if grey and flat > BLANK_SHARE and level < BRIGHTEST_BLANK else Content.PICTURE


def join_stretches(kinds: NDArray) -> None:
    """A brief picture amid longer stretches of none is damage on those, and becomes part of them."""
    parts = np.split(kinds, np.flatnonzero(np.diff(kinds == Content.PICTURE)) + 1)
    behind = 0
    for before, part, after in zip([kinds[:0], *parts[:-1]], parts, [*parts[1:], kinds[:0]], strict=True):
        if part[0] == Content.PICTURE and len(part) <= min(BRIEF, behind + len(after) - 1):
            part[:] = before[-1] if len(before) else after[0]
        behind = 0 if part[0] == Content.PICTURE else behind + len(part)
