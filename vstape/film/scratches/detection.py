"""What the scratch detector is shown: a frame, and how it differs from those around it."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.film.scratches.motion import Picture, distinct
from vstape.film.scratches.network import INPUTS
from vstape.runtime.kernels import kernel
from vstape.video.motion import BLOCK, HALF, QUARTER
from vstape.video.planes import box, clamp, median_of_five
from vstape.video.warping import warp

REACH = 4
"""Frames looked at on each side."""
GAIN = 5
LUMA, RIDGES, LONE, OUTLIER, SPREAD, SIGNIFICANCE = 0, 1, 10, 11, 12, 13
"""Planes. `LONE` is what differs from both of the nearest frames, and `OUTLIER` from three of the nearest four."""
UNMOVED, NEAR, FAR, SECOND = (2, 5), (3, 6), (4, 7), (8, 9)
"""The planes that hold differences from the frames on each side. All but the first follow motion."""
FLICKER_CELL, FLICKER_CELLS, FLICKER_SAMPLES = 2 * BLOCK, 5, 4
"""Flicker is the median over so many cells each way, of the mean of so many samples each way."""
DOUBT_RADIUS, LEAST_DOUBT, SIGNIFICANCE_GAIN = 3, 0.03, 3
CUT = 3
"""A side is of another shot if it differs so many times as much as the other."""


class Observation(NamedTuple):
    planes: NDArray
    """(`INPUTS`, height, width), `padded`."""
    sides: int
    """On how many sides the frame has others."""
    path: tuple[NDArray, NDArray, NDArray]
    """The luma of the frame, and of the one on each side."""
    one_way: bool
    """At an end of a shot, `path` has the next two on one side instead."""


@kernel
def _sampled(own: NDArray, other: NDArray, gain: np.float32) -> NDArray:
    """The mean difference in each cell."""
    height, width = own.shape
    rows, columns = -(-height // FLICKER_CELL), -(-width // FLICKER_CELL)
    cells, xs = np.zeros((rows, columns), np.float32), np.arange(columns * FLICKER_SAMPLES) * width
    xs //= len(xs)
    for row in range(rows * FLICKER_SAMPLES):
        y = row * height // (rows * FLICKER_SAMPLES)
        for column, x in enumerate(xs):
            cells[row // FLICKER_SAMPLES, column // FLICKER_SAMPLES] += own[y, x] - gain * other[y, x]
    return cells / np.float32(FLICKER_SAMPLES**2)


@kernel
def _subtract(own: NDArray, other: NDArray, gain: np.float32, flicker: NDArray, out: NDArray) -> None:
    """`flicker` has a row for each row of cells."""
    for y in range(len(out)):
        at = clamp((y + 0.5) * len(flicker) / len(out) - 0.5, 0.0, len(flicker) - 1.0)
        upper, lower, share = flicker[int(at)], flicker[min(int(at) + 1, len(flicker) - 1)], np.float32(at - int(at))
        line, a, b = out[y], own[y], other[y]
        for x in range(len(line)):
            line[x] = np.float32(GAIN) * (a[x] - gain * b[x] - upper[x] - share * (lower[x] - upper[x]))


def _difference(own: Picture, other: Picture, luma: NDArray, out: NDArray) -> None:
    """One picture less another's luma, without their flicker, which may be uneven."""
    gain = np.float32(own.level / other.level)
    flicker = cv2.medianBlur(_sampled(own.luma, luma, gain), FLICKER_CELLS)
    _subtract(own.luma, luma, gain, cv2.resize(flicker, (out.shape[1], len(flicker))), out)


@kernel
def _compare(planes: NDArray) -> None:
    """Fill in the planes that rank the differences, which a small network would be slow to learn."""
    zero = np.float32(0)
    # A line at a time stays in the cache, and a loop with one output is vectorised.
    for y in range(planes.shape[1]):
        a, b, c, d = planes[NEAR[0], y], planes[NEAR[1], y], planes[SECOND[0], y], planes[SECOND[1], y]
        lone, outlier, spread = planes[LONE, y], planes[OUTLIER, y], planes[SPREAD, y]
        for i in range(len(a)):
            lone[i] = max(min(a[i], b[i]), min(max(a[i], b[i]), zero))
        for i in range(len(a)):
            outlier[i] = median_of_five(a[i], b[i], c[i], d[i], zero)
        for i in range(len(a)):
            spread[i] = max(max(a[i], b[i]), max(c[i], d[i])) - min(min(a[i], b[i]), min(c[i], d[i]))
    # Grain and failed motion make the neighbours differ from each other too. Dirt on this frame does not.
    doubt = box(planes[SPREAD], DOUBT_RADIUS, DOUBT_RADIUS).ravel()
    outlier, significance = planes[OUTLIER].ravel(), planes[SIGNIFICANCE].ravel()
    for i in range(len(doubt)):
        significance[i] = (
            np.float32(SIGNIFICANCE_GAIN) * outlier[i] / (doubt[i] + abs(outlier[i]) + np.float32(LEAST_DOUBT))
        )


def observe(reel: Sequence[Picture], at: int) -> Observation:
    """For one position in a reel that goes up to `REACH` frames to each side of it."""
    own, sides = reel[at], distinct(reel, at)
    planes, count = (np.empty if sides else np.zeros)((INPUTS, *own.luma.shape), np.float32), len(sides)
    planes[LUMA] = own.luma * 2 - 1
    cv2.addWeighted(own.luma, 2 * GAIN, cv2.blur(own.luma, (9, 1)), -2 * GAIN, 0, planes[RIDGES])
    if count == 1:
        # At an end of the clip, the next frame but one stands in for the missing side.
        sides.append(sides[0][1:] or sides[0])
    moved = np.empty_like(own.luma)
    for i, side in enumerate(sides):
        # Dirt differs from the near frames. A lasting scratch stays put while the picture moves on in the far ones.
        near, second, far = (reel[other] for other in (side[0], side[:2][-1], side[-1]))
        _difference(own, near, near.luma, planes[UNMOVED[i]])
        for other, plane, finest in ((near, NEAR, HALF), (second, SECOND, QUARTER), (far, FAR, QUARTER)):
            warp(other.luma, own.flow_to(other, finest), moved)
            _difference(own, other, moved, planes[plane[i]])
    _compare(planes)
    misses = [cv2.norm(planes[plane, ::BLOCK], cv2.NORM_L1) for plane in NEAR]
    if cut := count == 2 and max(misses) > CUT * min(misses):
        side = sides[int(np.argmin(misses))]
        sides = [side, side[1:] or side]
    lumas = [reel[side[0]].luma for side in sides] or [own.luma] * 2
    return Observation(planes, count, (own.luma, lumas[0], lumas[1]), cut or count == 1)
