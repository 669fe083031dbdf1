"""Averaging noise away along motion. A guide counts for less wherever it differs by more than noise explains."""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.video.levels import STEP
from vstape.video.planes import box, clamp

TALL, WIDE = 2, 4
"""Samples that share a weight."""
FAINTEST, PLAIN = 0.6 * STEP, 1.0 * STEP
"""Noise below the first is left alone, and from the second is treated in full."""
SNOW = 22 * STEP
"""Above this there is no picture to recover."""
CLEANEST = 0.3
"""A guide's noise is taken to be at least this share of the picture's."""
CHANCE, MISMATCH = 1.2, 2.0
"""Differences up to the first multiple of the usual are chance. The excess counts by the second."""
OUTLIER = 3.5
"""A sample counts for half at this many times the usual difference."""
FARTHEST = 2.5
"""The most that a sample changes, as a multiple of the noise."""
ROUGH_SHARE = 6 / 16
"""How much of the noise's variance is in a line less the mean of itself and the lines beside it."""


@kernel
def _cell_energy(planes: NDArray, other: NDArray, reach: int) -> NDArray:
    count, height, width = planes.shape
    energy, sums = np.empty((height // TALL, width // WIDE), np.float32), np.empty(width, np.float32)
    for row in range(len(energy)):
        sums[:] = 0
        for plane in range(count):
            for y in range(row * TALL, (row + 1) * TALL):
                own, line = planes[plane, y], other[plane, y]
                for x in range(width):
                    sums[x] += (own[x] - line[x]) * (own[x] - line[x])
        target, share = energy[row], np.float32(1 / (count * TALL * WIDE))
        for x in range(len(target)):
            target[x] = (sums[4 * x] + sums[4 * x + 1] + sums[4 * x + 2] + sums[4 * x + 3]) * share
    return box(energy, reach, reach)


@kernel
def _spread(cells: NDArray, line: NDArray) -> None:
    for x in range(len(cells)):
        line[4 * x] = line[4 * x + 1] = line[4 * x + 2] = line[4 * x + 3] = cells[x]


@kernel
def _along_motion(
    planes: NDArray, guides: NDArray, lost: NDArray, variance: float, usual: NDArray, reach: int
) -> tuple[NDArray, NDArray]:
    """The average, and the share of the noise's variance that is left in each cell."""
    count, height, width = planes.shape
    weights, step = np.empty((len(guides), height // TALL, width // WIDE), np.float32), WIDE * lost.shape[2] // width
    left, one = np.ones(weights.shape[1:], np.float32), np.float32(1)
    for slot in range(len(guides)):
        energy, own = _cell_energy(planes, guides[slot], reach), np.float32(max(usual[slot] / variance - 1, CLEANEST))
        chance, cost = np.float32(CHANCE * variance * (1 + own)), np.float32(MISMATCH / variance)
        for row in range(len(energy)):
            found, target, total = energy[row], weights[slot, row], left[row]
            upper, lower = lost[slot, row * TALL], lost[slot, row * TALL + 1]
            for x in range(len(found)):
                target[x] = one / (own + cost * max(found[x] - chance, np.float32(0)))
            for x in range(len(found)):
                target[x] *= np.float32(1 - (upper[x * step] | lower[x * step]))
                total[x] += target[x]
    out, shares = np.empty_like(planes), np.empty((len(guides), width), np.float32)
    sums, totals = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(height):
        for slot in range(len(guides) if y % TALL == 0 else 0):
            _spread(weights[slot, y // TALL], shares[slot])
        for plane in range(count):
            line, target, sums[:], totals[:] = planes[plane, y], out[plane, y], 0, 1
            for slot in range(len(guides)):
                other, share, scale = (
                    guides[slot, plane, y],
                    shares[slot],
                    np.float32(1 / (OUTLIER**2 * max(usual[slot], variance))),
                )
                for x in range(width):
                    difference = other[x] - line[x]
                    size = difference * difference * scale
                    weight = share[x] / (one + size * size)
                    sums[x] += weight * difference
                    totals[x] += weight
            for x in range(width):
                target[x] = line[x] + sums[x] / totals[x]
    return out, one / left


@kernel
def _across_lines(planes: NDArray, variances: NDArray, lag: int, reach: int) -> NDArray:
    """Take out as much of the difference between lines as the noise that is left accounts for."""
    count, height, width = planes.shape
    out, shares = np.empty_like(planes), np.empty(width, np.float32)
    for plane in range(count):
        for y in range(height):
            above, below = planes[plane, abs(y - lag)], planes[plane, height - 1 - abs(height - 1 - y - lag)]
            line, target = planes[plane, y], out[plane, y]
            for x in range(width):
                target[x] = (above[x] + below[x]) * np.float32(0.25) + line[x] * np.float32(0.5)
    energy = _cell_energy(planes, out, reach)
    for row in range(len(energy)):
        found, noise = energy[row], variances[row]
        for x in range(len(found)):
            found[x] = min(np.float32(ROUGH_SHARE) * noise[x] / (found[x] + np.float32(1e-12)), np.float32(1))
        _spread(found, shares)
        for plane in range(count):
            for y in range(row * TALL, (row + 1) * TALL):
                line, target = planes[plane, y], out[plane, y]
                for x in range(width):
                    target[x] = line[x] + shares[x] * (target[x] - line[x])
    return out


@kernel
def _bound(result: NDArray, planes: NDArray, limit: float, strength: float) -> None:
    after, before, most, share = result.reshape(-1), planes.reshape(-1), np.float32(limit), np.float32(strength)
    for index in range(len(after)):
        after[index] = before[index] + share * clamp(after[index] - before[index], -most, most)


def averaged(
    planes: NDArray, guides: NDArray, lost: NDArray, measured: tuple[float, NDArray], strength: float
) -> NDArray:
    """Luma as (1, height, width), or chroma, whose noise is coarser."""
    (variance, usual), reach = measured, len(planes)
    spread = variance**0.5
    strength *= min(max((spread - FAINTEST) / (PLAIN - FAINTEST), 0), 1)
    if not strength or spread > SNOW:
        return planes
    result, left = _along_motion(planes, guides, lost, variance, usual, reach)
    for lag in range(1, reach + 1):
        result = _across_lines(result, left * np.float32(variance / lag), lag, reach)
    _bound(result, planes, FARTHEST * spread, strength)
    return result
