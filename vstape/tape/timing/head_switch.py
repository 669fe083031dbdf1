"""Head switching that tears lines further than the aligner reaches, and so leaves a long run of black at one end."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.tape.timing.blanking import PLAIN_STEP
from vstape.tape.timing.passes import HEAD_SWITCH
from vstape.video.planes import vertex

LEAST, MOST = 40, 140
"""Pixels."""
BORDER = 6
"""Pixels after the usual edge that may still hold its ringing."""
DARK = 0.2
SOUND_ABOVE = 2
SLANT = 5
ALIKE, BETTER = 0.8, 0.5
"""Moved back, a line must correlate this well with a sound one, and fall short of 1 by this share of what it did."""


def _likeness(line: NDArray, other: NDArray) -> NDArray:
    """How well the start of `other` matches the line, at each shift up to `MOST`."""
    return cv2.matchTemplate(line[None], other[None, :-MOST], cv2.TM_CCOEFF_NORMED)[0]


def _at_edge(line: NDArray, edge: float, shift: int) -> float:
    """Slanted scenery misleads the match a little, so the end of the black decides where it is plain."""
    first = round(edge) + shift - SLANT
    near = line[first - 2 : first + 2 * SLANT + 2]
    rises = near[2:] - near[:-2]
    best = int(rises[1:-1].argmax())
    return first + best + vertex(*rises[best : best + 3])[0] + 0.5 - edge if rises[best + 1] > PLAIN_STEP else shift


def _rightwards(lines: NDArray, edge: float) -> NDArray:
    shifts, start = np.zeros(len(lines), np.float32), round(edge) + BORDER
    dark = lines[:, start : start + LEAST - BORDER].mean(1) < DARK
    for y in np.flatnonzero(dark[SOUND_ABOVE:]) + SOUND_ABOVE:
        if above := round(float(shifts[y - 1])):
            likeness = _likeness(lines[y, start:], np.roll(lines[y - 1, start:], -above))
        else:
            # The line just above the tear may be a blend of sound and torn.
            likeness = np.max([_likeness(lines[y, start:], line[start:]) for line in lines[y - SOUND_ABOVE : y]], 0)
        best = int(likeness.argmax())
        follows = above and abs(best - above) <= SLANT
        if follows or (best >= LEAST and likeness[best] > max(ALIKE, 1 - BETTER * (1 - likeness[0]))):
            is_black = lines[y, start : start + best - 2 * BORDER].mean() < DARK
            shifts[y] = min(_at_edge(lines[y], edge, best), MOST) * is_black
    # A tear lasts to the last line, which a chance likeness in dark scenery does not.
    return shifts * np.logical_and.accumulate((shifts > 0)[::-1])[::-1]


def tears(luma: NDArray, edges: NDArray) -> NDArray:
    """A shift for each line, or 0, given where each side's blanking usually ends."""
    shifts, lines = np.zeros(len(luma), np.float32), luma[-HEAD_SWITCH:]
    if luma.shape[1] > 2 * MOST + edges.max():
        shifts[-HEAD_SWITCH:] = _rightwards(lines, edges[0]) - _rightwards(lines[:, ::-1].copy(), edges[1])
    return shifts
