"""Estimating the predictor's models, and choosing among them, under a normal-Wishart prior.

A model's taps are the spatial ones, and then those of no, one or both other frames. The start of a Cholesky factor is
the factor of a smaller model, so two orders of the frames give all four. Two orders by four headings fill a vector.
"""

import numpy as np
from numpy.typing import NDArray

from vstape.film.scratches.stencil import HEADINGS, SPATIAL, TEMPORAL
from vstape.runtime.kernels import kernel
from vstape.runtime.simd import LANES, load, store, zeros

PRIOR = 3e-4
"""The prior's precision. It keeps flat areas and monochrome film solvable, by falling back on the pixel behind."""
NOISE, ROUNDING, LEAST = 1e-3, 1e-5, 1e-9
BANDS, OWN, OTHER = 3, SPATIAL.shape[1], TEMPORAL.shape[2]
MOST_TAPS = OWN + 2 * OTHER
SIZE = MOST_TAPS + BANDS
ORDERS = np.array(
    [
        [*SPATIAL[heading], *TEMPORAL[heading, first], *TEMPORAL[heading, 1 - first], *range(BANDS)]
        for heading in range(len(HEADINGS))
        for first in range(2)
    ],
    np.uint8,
)
"""(lane, place): the taps, and last the pixel to predict."""


@kernel
def _factor(scatter: NDArray) -> NDArray:
    """(row, column, lane). The corner for the pixel to predict is left as it is, since it differs by model."""
    factor, scales = np.empty((SIZE, SIZE, LANES), np.float32), np.empty((SIZE, LANES), np.float32)
    for i in range(SIZE):
        for lane in range(LANES):
            terms, order = scatter[ORDERS[lane, i]], ORDERS[lane]
            for j in range(i + 1):
                factor[i, j, lane] = terms[order[j]]
            factor[i, i, lane] += factor[i, i, lane] * ROUNDING + PRIOR + NOISE * (i >= MOST_TAPS)
            if i >= MOST_TAPS:
                factor[i, i - MOST_TAPS, lane] += PRIOR
    for j in range(MOST_TAPS):
        for i in range(j, SIZE):
            row, other = i * SIZE * LANES, j * SIZE * LANES
            # Two sums take turns, so that neither waits for its last product.
            value, rest = load(factor, row + j * LANES), zeros()
            for k in range(0, j * LANES, LANES):
                value, rest = rest - load(factor, row + k) * load(factor, other + k), value
            value += rest
            store(factor, row + j * LANES, value * load(scales, j * LANES) if i > j else value)
            for lane in range(LANES * (i == j)):
                factor[j, j, lane] = np.sqrt(max(factor[j, j, lane], LEAST))
                scales[j, lane] = 1 / factor[j, j, lane]
    return factor


@kernel
def _posterior(factor: NDArray, lane: int, size: int, count: float) -> float:
    """The log posterior, up to a constant, of the model with a lane's first so many taps."""
    left, volume, error = np.empty((BANDS, BANDS)), 1.0, 1.0
    for k in range(size):
        volume *= factor[k, k, lane] / PRIOR**0.5
    for i in range(BANDS):
        for j in range(i + 1):
            value = np.float64(factor[MOST_TAPS + i, MOST_TAPS + j, lane])
            for k in range(size):
                value -= factor[MOST_TAPS + i, k, lane] * factor[MOST_TAPS + j, k, lane]
            for k in range(j):
                value -= left[i, k] * left[j, k]
            left[i, j] = value / left[j, j] if j < i else np.sqrt(max(value, LEAST))
        error *= left[i, i]
    return -BANDS * np.log(volume) - count * np.log(error)


@kernel
def select(
    mean: NDArray, scatter: NDArray, count: float, sides: int, parameters: NDArray, taps: NDArray, sizes: NDArray
) -> None:
    """Fill in each heading's most probable model: (band, tap) parameters and then a constant, its taps and how many.

    Args:
        sides: The frames that it may use: bit 0 for the previous, and bit 1 for the next.
        sizes: On entry, not zero for the headings that are wanted.
    """
    factor = _factor(scatter)
    for heading in range(len(sizes)):
        if not sizes[heading]:
            continue
        lane, size, best = 0, 0, -np.inf
        for used in range(4):
            if used & sides == used:
                other, length = 2 * heading + (used == 2), OWN + OTHER * (used % 2 + used // 2)
                posterior = _posterior(factor, other, length, count)
                if posterior > best:
                    lane, size, best = other, length, posterior
        sizes[heading] = size
        for band in range(BANDS):
            model, constant = parameters[heading, band], mean[band]
            for i in range(size):
                model[i], taps[heading, i] = factor[MOST_TAPS + band, i, lane], ORDERS[lane, i]
            for i in range(size - 1, -1, -1):
                model[i] /= factor[i, i, lane]
                constant -= model[i] * mean[ORDERS[lane, i]]
                for k in range(i):
                    model[k] -= model[i] * factor[i, k, lane]
            model[MOST_TAPS] = constant
