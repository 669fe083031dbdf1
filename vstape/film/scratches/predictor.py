"""The adaptive 3.5D causal autoregressive predictor of Haindl and Filip."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.film.scratches.stencil import HEADINGS, MARGIN, SPATIAL, TAPS, TEMPORAL, TILE, statistics
from vstape.runtime.kernels import kernel

PRIOR = 3e-4
"""The prior's precision. It keeps flat areas and monochrome film solvable, by falling back on the pixel behind."""
NOISE = 1e-3
FEWEST = 24.0
TRUST = 0.35
"""How fast a prediction's weight falls with each pixel of distance from real data."""


@kernel
def _fit(scatter: NDArray, count: float, taps: NDArray) -> tuple[NDArray, float]:
    """A model's parameters (band, tap), and its log posterior up to a constant, under a normal-Wishart prior."""
    size = len(taps)
    order = np.concatenate((taps, np.arange(3)))
    factor = np.empty((size + 3, size + 3))
    for i in range(size + 3):
        for j in range(i + 1):
            factor[i, j] = scatter[order[i], order[j]]
        factor[i, i] = factor[i, i] * (1 + 1e-5) + PRIOR
    for band in range(3):
        factor[size + band, band] += PRIOR
        factor[size + band, size + band] += NOISE

    posterior = 1.5 * size * np.log(PRIOR)
    for i in range(size + 3):
        for j in range(i + 1):
            value = factor[i, j]
            for k in range(j):
                value -= factor[i, k] * factor[j, k]
            factor[i, j] = value / factor[j, j] if j < i else np.sqrt(max(value, 1e-9))
        posterior -= np.log(factor[i, i]) * (3 if i < size else count)

    parameters = factor[size:, :size].copy()
    for band in range(3):
        for i in range(size - 1, -1, -1):
            parameters[band, i] /= factor[i, i]
            for k in range(i):
                parameters[band, k] -= parameters[band, i] * factor[i, k]
    return parameters, posterior


@kernel
def _select(scatter: NDArray, count: float, heading: int, sides: int) -> tuple[NDArray, NDArray]:
    """The most probable model among those that use only the given sides: bit 0 for previous, bit 1 for next."""
    best_taps = SPATIAL[heading].copy()
    best, top = _fit(scatter, count, best_taps)
    for candidate in range(1, 4):
        if candidate & sides == candidate:
            taps = SPATIAL[heading].copy()
            for side in range(2):
                if candidate >> side & 1:
                    taps = np.concatenate((taps, TEMPORAL[heading, side]))
            parameters, posterior = _fit(scatter, count, taps)
            if posterior > top:
                best, top, best_taps = parameters, posterior, taps
    return best, best_taps


@kernel
def _depths(marked: NDArray, ys: NDArray, xs: NDArray) -> NDArray:
    """(heading, pixel): how far each marked pixel is from the last real one behind it."""
    depths, running = np.empty((4, len(ys))), np.zeros(marked.shape, np.float32)
    for heading in range(4):
        dy, dx = HEADINGS[heading]
        for step in range(len(ys)):
            i = step if dy + dx > 0 else len(ys) - 1 - step
            y, x = ys[i] - dy, xs[i] - dx
            inside = MARGIN <= y < marked.shape[0] - MARGIN and MARGIN <= x < marked.shape[1] - MARGIN
            depths[heading, i] = running[ys[i], xs[i]] = running[y, x] + 1 if inside else 1e4
    return depths


@kernel
def _predict(frames: NDArray, marked: NDArray, usable: NDArray) -> None:
    ys, xs = np.nonzero(marked)
    depths = _depths(marked, ys, xs)
    weights = np.empty_like(depths)
    for i in range(len(ys)):
        weights[:, i] = np.exp(TRUST * (depths[:, i].min() - depths[:, i]))

    # Pixels share a model when they lie in one tile and have the same frames to draw on.
    keys = np.empty(len(ys), np.int64)
    for i in range(len(ys)):
        keys[i] = (ys[i] // TILE * 4096 + xs[i] // TILE) * 4 + (usable[ys[i], xs[i]] >> 1)
    distinct = np.unique(keys)
    groups = np.searchsorted(distinct, keys)
    heaviest = np.zeros((len(distinct), 4))
    for i in range(len(ys)):
        heaviest[groups[i]] = np.maximum(heaviest[groups[i]], weights[:, i])
    most = SPATIAL.shape[1] + 2 * TEMPORAL.shape[2]
    parameters, chosen = (
        np.zeros((len(distinct), 4, 3, most + 1), np.float32),
        np.zeros((len(distinct), 4, most), np.uint8),
    )
    sizes = np.zeros((len(distinct), 4), np.int64)
    for group in range(len(distinct)):
        key = distinct[group]
        top, left, sides = key // 4 // 4096 * TILE, key // 4 % 4096 * TILE, key % 4
        mean, scatter, count = statistics(frames, usable, top, left, 2 * sides + 1)
        for heading in range(4):
            if count >= FEWEST and heaviest[group, heading] > 0.02:
                model, taps = _select(scatter, count, heading, sides)
                sizes[group, heading] = len(taps)
                chosen[group, heading, : len(taps)], parameters[group, heading, :, : len(taps)] = taps, model
                for band in range(3):
                    parameters[group, heading, band, most] = mean[band] - (model[band] * mean[taps]).sum()

    guess = np.empty((len(ys), 3))
    for i in range(len(ys)):
        guess[i] = frames[0, :, ys[i], xs[i]]
    totals, shares = guess * 1e-6, np.full(len(ys), 1e-6)
    for heading in range(4):
        dy, dx = HEADINGS[heading]
        for i in np.argsort(ys * dy + xs * dx, kind="mergesort"):
            group, y, x = groups[i], ys[i], xs[i]
            size = sizes[group, heading]
            if size:
                for band in range(3):
                    value = parameters[group, heading, band, most]
                    low = high = guess[i, band]
                    for j in range(size):
                        frame, source, down, across = TAPS[chosen[group, heading, j]]
                        sample = frames[frame, source, y + down, x + across]
                        value += parameters[group, heading, band, j] * sample
                        if source == band:
                            low, high = min(low, sample), max(high, sample)
                    # A model that feeds on its own output can run away.
                    frames[0, band, y, x] = min(max(value, low - 0.02), high + 0.02)
                    totals[i, band] += weights[heading, i] * frames[0, band, y, x]
                shares[i] += weights[heading, i]
        for i in range(len(ys)):
            frames[0, :, ys[i], xs[i]] = totals[i] / shares[i] if heading == 3 else guess[i]


def fill(picture: list[NDArray], marked: NDArray, supports: list[tuple[list[NDArray], NDArray]]) -> NDArray:
    """Predict the marked pixels of a picture's three planes, which must hold a first guess at them.

    Args:
        supports: Up to two other frames, moved onto this one, each with the mask of what must not be read in it.
    """
    height, width = marked.shape
    frames = np.zeros((3, 3, height + 2 * MARGIN, width + 2 * MARGIN), np.float32)
    usable = np.zeros(frames.shape[2:], np.uint8)
    inner = slice(MARGIN, -MARGIN), slice(MARGIN, -MARGIN)
    for number, (planes, mask) in enumerate([(picture, marked), *supports]):
        for band, plane in enumerate(planes):
            cv2.copyMakeBorder(plane, *[MARGIN] * 4, cv2.BORDER_REPLICATE, frames[number, band])
        shape = np.ones((3, 3), np.uint8) if number else cv2.getStructuringElement(cv2.MORPH_DIAMOND, (5, 5))
        usable[inner] |= (1 - cv2.dilate(mask.view(np.uint8), shape)) << number
    _predict(frames, np.pad(marked, MARGIN), usable)
    return frames[0, :, *inner]
