"""Matching scan lines with the same lines of another picture."""

import math

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import inlined, kernel
from vstape.runtime.simd import LANES, load, store, total, zeros
from vstape.video.planes import pad_line, vertex

REACH = 48
"""The largest shift looked for, in pixels."""
COARSE_LAGS = REACH
"""The search runs at half width, from `REACH` / 2 samples to the left."""
MARGIN = REACH + LANES
SEGMENTS = 4
FINE_LAGS = 5
COMPRESSION = 0.05
"""Gradients above this grow as a square root, so that one bright dropout cannot outvote a line."""
CUES = "mismatch", "lead over rival", "lead over no shift", "sharpness", "spread", "largest share", "contrast ratio"

type Edges = tuple[NDArray, NDArray, NDArray]
"""Each line's gradient with a `MARGIN`, the same at half width, and the norms of both."""


@kernel
def edges(luma: NDArray) -> Edges:
    height, width = luma.shape
    fine = np.zeros((height, width + 2 * MARGIN), np.float32)
    coarse, norms = np.zeros((height, width // 2 + MARGIN), np.float32), np.empty((height, 2), np.float32)
    line = np.empty(width + 4, np.float32)
    for y in range(height):
        pad_line(luma[y], line, 2)
        full, half, energy = fine[y, MARGIN:], coarse[y, MARGIN // 2 :], np.float32(0)
        for x in range(width):
            gradient = line[x + 3] - line[x + 1] + np.float32(0.4) * (line[x + 4] - line[x])
            full[x] = gradient / np.sqrt(abs(gradient) + np.float32(COMPRESSION))
            energy += full[x] * full[x]
        norms[y, 0], energy = math.sqrt(energy), np.float32(0)
        for x in range(width // 2):
            half[x] = (full[2 * x] + full[2 * x + 1]) * np.float32(0.5**0.5)
            energy += half[x] * half[x]
        norms[y, 1] = math.sqrt(energy)
    return fine, coarse, norms


@inlined
def _search(own: NDArray, y: int, other: NDArray, scores: NDArray) -> None:
    """Six vectors of lags stay in registers, so each sample of the other line is read once."""
    a, b, c, d, e, f = zeros(), zeros(), zeros(), zeros(), zeros(), zeros()
    start = y * own.shape[1] + (MARGIN - COARSE_LAGS) // 2
    for x in range(own.shape[1] - MARGIN):
        sample, at = other[x], start + x
        a, b = a + load(own, at) * sample, b + load(own, at + LANES) * sample
        c, d = c + load(own, at + 2 * LANES) * sample, d + load(own, at + 3 * LANES) * sample
        e, f = e + load(own, at + 4 * LANES) * sample, f + load(own, at + 5 * LANES) * sample
    for index, sums in enumerate((a, b, c, d, e, f)):
        store(scores, index * LANES, sums)


@inlined
def _refine(own: NDArray, start: int, other: NDArray, other_start: int, parts: NDArray) -> float:
    """Fill (`SEGMENTS`, `FINE_LAGS`) with sums for the lags from `start`. Returns the sum for no shift."""
    blocks, still = (own.shape[1] - 2 * MARGIN) // LANES, zeros()
    unmoved = (start + LANES) // own.shape[1] * own.shape[1] + MARGIN
    for segment in range(SEGMENTS):
        a, b, c, d, e = zeros(), zeros(), zeros(), zeros(), zeros()
        for x in range(blocks * segment // SEGMENTS * LANES, blocks * (segment + 1) // SEGMENTS * LANES, LANES):
            samples, at = load(other, other_start + x), start + x
            a, b, c = a + load(own, at) * samples, b + load(own, at + 1) * samples, c + load(own, at + 2) * samples
            d, e = d + load(own, at + 3) * samples, e + load(own, at + 4) * samples
            still += load(own, unmoved + x) * samples
        for lag, sums in enumerate((a, b, c, d, e)):
            parts[segment, lag] = total(sums)
    return total(still)


@kernel
def match(own: Edges, other: Edges, above: int, caution: float, found: NDArray, cues: NDArray) -> None:
    """Find how far right each line lies of the other picture's line so many `above` it, and `CUES` to its worth.

    Args:
        caution: The cost of a shift, which grows as its square root.
    """
    height, stride = own[0].shape
    scores, costs = np.empty(COARSE_LAGS, np.float32), np.empty(COARSE_LAGS, np.float32)
    parts, sums = np.empty((SEGMENTS, FINE_LAGS), np.float32), np.empty(FINE_LAGS, np.float32)
    for lag in range(COARSE_LAGS):
        costs[lag] = caution * math.sqrt(abs(2 * lag - COARSE_LAGS))
    for y in range(height):
        line = (y - above) % height
        norm, coarse_norm = own[2][y, 0] * other[2][line, 0] + 0.05, own[2][y, 1] * other[2][line, 1] + 0.05
        _search(own[1], y, other[1][line, MARGIN // 2 :], scores)
        best, highest, rival = COARSE_LAGS // 2, -np.inf, -np.inf
        for lag in range(COARSE_LAGS):
            if scores[lag] - costs[lag] * coarse_norm > highest:
                best, highest = lag, scores[lag] - costs[lag] * coarse_norm
        for lag in range(COARSE_LAGS):
            if abs(lag - best) > 1:
                rival = max(rival, scores[lag])

        first = 2 * best - COARSE_LAGS - FINE_LAGS // 2
        still = _refine(own[0], y * stride + MARGIN + first, other[0], line * stride + MARGIN, parts) / norm
        for lag in range(FINE_LAGS):
            sums[lag] = (parts[0, lag] + parts[1, lag] + parts[2, lag] + parts[3, lag]) / norm
        peak = 1 if sums[1] > max(sums[2], sums[3]) else 3 if sums[3] > sums[2] else 2
        fraction, curvature = vertex(sums[peak - 1], sums[peak], sums[peak + 1])
        found[y] = first + peak + fraction

        # A displaced line moves as a whole. A slanted edge or a moving object moves only a part of it.
        weights, spread, largest = 0.0, 0.0, 0.0
        for part in parts:
            place, weight = vertex(part[peak - 1] / norm, part[peak] / norm, part[peak + 1] / norm)
            weights, spread, largest = weights + weight, spread + weight * abs(place - fraction), max(largest, weight)
        cues[0, y] = math.log(max(1.02 - sums[peak], 0.01))
        cues[1, y] = 3 * max(sums[peak] - rival / coarse_norm, 0)
        cues[2, y] = 3 * (sums[peak] - still)
        cues[3, y] = math.log(curvature) / 2 + 1
        cues[4, y] = math.log(spread / weights + 0.02) / 2 + 1
        cues[5, y] = 2 * largest / weights
        cues[6, y] = math.log((other[2][line, 0] + 0.1) / (own[2][y, 0] + 0.1))
