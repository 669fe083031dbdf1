"""Telling a passing pole from a scratch: the frames beside it hold the same upright line, along a steady path."""

import numpy as np
from numpy.typing import NDArray

from vstape.film.scratches.detection import Observation
from vstape.film.scratches.flight import FASTEST
from vstape.runtime.kernels import kernel
from vstape.video.planes import clamp

SHORTEST, SAMPLES = 24, 32
"""Lines that a patch must span, and how many of them are looked at."""
SLOWEST, SWERVE, MOST_SWERVE = 4, 0.25, 3
"""A scratch wanders, so a pole must move so many pixels a frame, and stray by no more than this share of that."""
ALIKE, FAINTEST = 0.5, 0.03
"""Another frame holds the line if its contrast there is within this factor. A fainter line cannot be followed."""
SAME = 0.25
"""Or, against another background, if its level is the same within this share of its contrast."""
RIDGE, MISS = range(2)


@kernel
def _profiles(lumas: tuple[NDArray, NDArray, NDArray], labels: NDArray, label: int, box: NDArray) -> NDArray:
    """(kind, frame, shift): how far a line like the patch's stands out, and how far its level is from the patch's.

    Both are NaN beyond the sides.
    """
    left, top, wide, tall = box[0], box[1], box[2], box[3]
    width, reach = labels.shape[1], 2 * (FASTEST + MOST_SWERVE)
    sums, seen = np.zeros((2, len(lumas), 2 * reach + 1), np.float32), np.zeros(2 * reach + 1, np.float32)
    for y in range(top, top + tall, -(-tall // SAMPLES)):
        first, last = left + wide, left
        for x in range(left, left + wide):
            if labels[y, x] == label:
                first, last = min(first, x), max(last, x)
        middle, side = (first + last) // 2, (last - first) // 2 + 2
        start, stop, level = max(middle - reach, side), min(middle + reach + 1, width - side), lumas[0][y, middle]
        seen[start - middle + reach : stop - middle + reach] += 1
        for frame in range(len(lumas)):
            line = lumas[frame][y]
            for x in range(start, stop):
                sums[RIDGE, frame, x - middle + reach] += line[x] - (line[x - side] + line[x + side]) / 2
                sums[MISS, frame, x - middle + reach] += abs(line[x] - level)
    return sums / seen


@kernel
def _passes(profiles: NDArray, frames: int) -> bool:
    """The second of the other frames is so many `frames` away, if the first is one."""
    reach = profiles.shape[2] // 2
    contrast = profiles[RIDGE, 0, reach]
    shares, misses = profiles[RIDGE] / contrast, profiles[MISS] / abs(contrast)
    if not abs(contrast) > FAINTEST or shares[1:, reach].max() > ALIKE:
        return False
    held = (shares[1:] > ALIKE) & (shares[1:] < 1 / ALIKE) & (shares[1:] - shares[0] > ALIKE)
    held |= (misses[1:] < SAME) & ((shares[1:] - np.maximum(shares[0], 0)) * abs(contrast) > FAINTEST)
    for speed in range(-FASTEST, FASTEST + 1):
        swerve = clamp(int(SWERVE * abs(speed)), 0, MOST_SWERVE) * abs(frames)
        first, second = reach + speed, reach + frames * speed
        found = held[0, first], held[1, second - swerve : second + swerve + 1].any()
        gone = np.isnan(shares[0, first]), np.isnan(shares[0, second])
        if abs(speed) >= SLOWEST and ((found[0] and (found[1] or gone[1])) or (gone[0] and found[1])):
            return True
    return False


def passing(seen: Observation, labels: NDArray, boxes: NDArray, asked: NDArray) -> NDArray:
    """Which of the `asked` among OpenCV's connected components are poles."""
    poles = asked & (boxes[:, 3] >= np.maximum(SHORTEST, boxes[:, 2])) & bool(seen.sides)
    for label in np.flatnonzero(poles).tolist():
        poles[label] = _passes(_profiles(seen.path, labels, label, boxes[label]), 2 if seen.one_way else -1)
    return poles
