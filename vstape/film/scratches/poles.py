"""Telling a passing pole from a scratch: the frames beside it hold the same upright line, along a steady path."""

import numpy as np
from numpy.typing import NDArray

from vstape.film.scratches.detection import GAIN, LUMA, UNMOVED, Observation
from vstape.film.scratches.flight import FASTEST
from vstape.runtime.kernels import kernel
from vstape.video.planes import clamp

SHORTEST, SAMPLES = 24, 32
"""Lines that a patch must span, and how many of them are looked at."""
SLOWEST, SWERVE, MOST_SWERVE = 4, 0.25, 3
"""A scratch wanders, so a pole must move so many pixels a frame, and stray by no more than this share of that."""
ALIKE, FAINTEST = 0.5, 0.03
"""Another frame holds the line if its contrast there is within this factor. A fainter line cannot be followed."""


@kernel
def _ridges(planes: NDArray, labels: NDArray, label: int, box: NDArray) -> NDArray:
    """(frame, shift): how far the patch's line stands out in this frame and two others, or NaN beyond the sides."""
    left, top, wide, tall = box[0], box[1], box[2], box[3]
    width, reach = planes.shape[2], 2 * (FASTEST + MOST_SWERVE)
    ridges, seen = np.zeros((3, 2 * reach + 1), np.float32), np.zeros(2 * reach + 1, np.float32)
    for y in range(top, top + tall, -(-tall // SAMPLES)):
        first, last = left + wide, left
        for x in range(left, left + wide):
            if labels[y, x] == label:
                first, last = min(first, x), max(last, x)
        middle, side = (first + last) // 2, (last - first) // 2 + 2
        for x in range(max(middle - reach, side), min(middle + reach + 1, width - side)):
            at, line = x - middle + reach, planes[LUMA, y]
            own = (line[x] - (line[x - side] + line[x + side]) / 2) / 2
            ridges[0, at], seen[at] = ridges[0, at] + own, seen[at] + 1
            for other in range(2):
                line = planes[UNMOVED[other], y]
                ridges[1 + other, at] += own - (line[x] - (line[x - side] + line[x + side]) / 2) / GAIN
    return ridges / seen


@kernel
def _passes(ridges: NDArray, sides: int) -> bool:
    reach = ridges.shape[1] // 2
    shares = ridges / ridges[0, reach]
    if not abs(ridges[0, reach]) > FAINTEST or shares[1:, reach].max() > ALIKE:
        return False
    held = (shares[1:] > ALIKE) & (shares[1:] < 1 / ALIKE) & (shares[1:] - shares[0] > ALIKE)
    for speed in range(-FASTEST, FASTEST + 1):
        # At an end of the clip, the second frame lies beyond the first.
        frames = -1 if sides > 1 else 2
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
        poles[label] = _passes(_ridges(seen.planes, labels, label, boxes[label]), seen.sides)
    return poles
