"""Telling a small moving thing, such as a ball or a snowflake, from dirt: it can be followed through other frames."""

import numpy as np
from numpy.typing import NDArray

from vstape.film.scratches.detection import GAIN, LONE, LUMA, NEAR, SECOND, Observation
from vstape.runtime.kernels import inlined, kernel

FASTEST = 56
"""Pixels a frame."""
LARGEST = 72
RIM, SAMPLES_ACROSS = 2, 12
"""A spot is compared with this much of its surroundings, at no more than so many places each way."""
SWERVE = 3
"""Pixels that it may stray from a straight line, for each frame."""
ALIKE, SAME = 0.3, 0.5
"""Likeness enough in three other frames, and in two."""
PLAIN = 0.08 * GAIN
"""Against another background, a spot of any contrast need only stand out by this much."""
LEVEL_WEIGHT = 8
"""A solid thing keeps its level so much better than its contrast."""

type Spot = tuple[NDArray, NDArray, NDArray, int, NDArray, float]
"""Some pixels' rows, columns and contrasts, which has the most, the frame's `LUMA`, and the contrasts' energy."""


@kernel
def _spot(planes: NDArray, labels: NDArray, label: int, box: NDArray) -> Spot:
    lone = planes[LONE]
    left, top, right, bottom = box[0] - RIM, box[1] - RIM, box[0] + box[2] + RIM, box[1] + box[3] + RIM
    down, across = -((top - bottom) // SAMPLES_ACROSS), -((left - right) // SAMPLES_ACROSS)
    ys, xs = np.empty(SAMPLES_ACROSS**2, np.int64), np.empty(SAMPLES_ACROSS**2, np.int64)
    values, count, peak = np.empty(SAMPLES_ACROSS**2, np.float32), 0, 0
    for y in range(max(top, 0), min(bottom, lone.shape[0]), down):
        for x in range(max(left, 0), min(right, lone.shape[1]), across):
            ys[count], xs[count], values[count] = y, x, lone[y, x] if labels[y, x] == label else 0
            peak = count if abs(values[count]) > abs(values[peak]) else peak
            count += 1
    return ys[:count], xs[:count], values[:count], peak, planes[LUMA], float(np.square(values[:count]).sum())


@inlined
def _stands_out(spot: Spot, difference: NDArray, down: int, across: int) -> bool:
    """A quick test, at the spot's peak alone."""
    ys, xs, values, peak, _, _ = spot
    y, x = ys[peak] + down, xs[peak] + across
    inside = 0 <= y < difference.shape[0] and 0 <= x < difference.shape[1]
    return inside and -difference[y, x] * values[peak] > min(ALIKE * values[peak] ** 2, PLAIN * abs(values[peak]))


@kernel
def _likeness(spot: Spot, difference: NDArray, down: int, across: int) -> float:
    """How well another frame holds the spot at a displacement, by contrast or else by level: 1 at best.

    Anything under `ALIKE` may be given as 0.
    """
    ys, xs, values, peak, luma, whole = spot
    most, by_contrast, by_level, energy = abs(values[peak]), 0.0, 0.0, 1e-6
    for i in range(len(ys)):
        y, x = ys[i] + down, xs[i] + across
        if not (0 <= y < difference.shape[0] and 0 <= x < difference.shape[1]):
            continue
        # Where a slow spot lies now, the difference holds that and not the other frame.
        if not (ys[0] < y < ys[-1] and xs[0] < x < xs[-1] and difference[y, x] * values[peak] > 0):
            # Against another background the same spot may stand out more.
            error = (min(max(-difference[y, x], -most), most) - values[i]) ** 2
            miss = (luma[y, x] - luma[ys[i], xs[i]]) * (GAIN / 2) - difference[y, x]
            by_contrast, energy = by_contrast + error, energy + values[i] ** 2
            by_level += LEVEL_WEIGHT * miss**2 if abs(values[i]) > SAME * most else error
            if min(by_contrast, by_level) > (1 - ALIKE) * whole:
                return 0.0
    return 1 - min(by_contrast, by_level) / energy if energy > most**2 else 0.0


@kernel
def _likeness_after(spot: Spot, difference: NDArray, down: int, across: int, frames: int) -> float:
    """The best likeness about where a velocity would take the spot in so many frames."""
    best, reach = 0.0, SWERVE * abs(frames)
    for y in range(frames * down - reach, frames * down + reach + 1):
        for x in range(frames * across - reach, frames * across + reach + 1):
            if _stands_out(spot, difference, y, x):
                best = max(best, _likeness(spot, difference, y, x))
    return best


@kernel
def _flies(spot: Spot, planes: NDArray, sides: int) -> bool:
    ys, xs, values, peak, _, _ = spot
    height, width, y, x = planes.shape[1], planes.shape[2], ys[peak], xs[peak]
    sign, least = np.float32(-1 if values[peak] > 0 else 1), np.float32(min(ALIKE * abs(values[peak]), PLAIN))
    for side in range(sides):
        near, left = planes[NEAR[side]], max(x - FASTEST, 0)
        for row in range(max(y - FASTEST, 0), min(y + FASTEST + 1, height)):
            line, hits = near[row, left : min(x + FASTEST + 1, width)], 0
            for i in range(len(line)):
                hits += line[i] * sign > least
            for i in range(len(line) if hits else 0):
                down, across = row - y, left + i - x
                first = _likeness(spot, near, down, across) if line[i] * sign > least else 0.0
                if first <= ALIKE:
                    continue
                onward = _likeness_after(spot, planes[SECOND[side]], down, across, 2)
                if sides == 1:
                    if onward > ALIKE or first > SAME:
                        return True
                    continue
                back = _likeness_after(spot, planes[NEAR[1 - side]], down, across, -1)
                if min(onward, back) > ALIKE or min(first, max(onward, back)) > SAME:
                    return True
    return False


@kernel
def _flying(planes: NDArray, sides: int, labels: NDArray, boxes: NDArray, asked: NDArray) -> NDArray:
    flying = np.zeros(len(boxes), np.bool_)
    for label in range(1, len(boxes)):
        if asked[label] and max(boxes[label, 2], boxes[label, 3]) <= LARGEST:
            flying[label] = _flies(_spot(planes, labels, label, boxes[label]), planes, sides)
    return flying


def flying(seen: Observation, labels: NDArray, boxes: NDArray, asked: NDArray) -> NDArray:
    """Which of the `asked` among OpenCV's connected components are things in flight."""
    return _flying(seen.planes, seen.sides, labels, boxes, asked)
