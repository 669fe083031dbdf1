"""The adaptive 3.5D causal autoregressive predictor of Haindl and Filip."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.film.scratches.models import MOST_TAPS, select
from vstape.film.scratches.stencil import HEADINGS, MARGIN, TAPS, TILE, statistics, tap_offsets
from vstape.runtime.kernels import kernel
from vstape.video.planes import clamp

FEWEST, LEAST_WEIGHT = 24.0, 0.02
"""The samples that a model needs, and the weight that makes it worth running."""
OVERSHOOT = 0.02
TRUST = 0.35
"""How fast a prediction's weight falls with each pixel of distance from real data."""


@kernel
def _depths(marked: NDArray, ys: NDArray, xs: NDArray) -> NDArray:
    """(heading, pixel): how far each marked pixel is from the last real one behind it."""
    depths, running = np.empty((4, len(ys))), np.zeros(marked.shape, np.float32)
    for heading in range(4):
        dy, dx = HEADINGS[heading]
        for step in range(len(ys)):
            i = step if dy + dx > 0 else len(ys) - 1 - step
            y, x = ys[i] - dy, xs[i] - dx
            inside = 0 <= y < marked.shape[0] and 0 <= x < marked.shape[1]
            depths[heading, i] = running[ys[i], xs[i]] = running[y, x] + 1 if inside else 1e4
    return depths


@kernel
def _at_edge(frames: NDArray, tap: int, y: int, x: int) -> np.float32:
    (frame, band, down, across), (_, _, height, width) = TAPS[tap], frames.shape
    return frames[frame, band, clamp(y + down, 0, height - 1), clamp(x + across, 0, width - 1)]


@kernel
def _predict(frames: NDArray, marked: NDArray, usable: NDArray, learnt_from: NDArray) -> None:
    ys, xs = np.nonzero(marked)
    depths = _depths(marked, ys, xs)
    weights = np.empty_like(depths)
    for i in range(len(ys)):
        least = min(depths[0, i], depths[1, i], depths[2, i], depths[3, i])
        for heading in range(4):
            weights[heading, i] = np.exp(TRUST * (least - depths[heading, i]))

    # Pixels share a model when they lie in one tile and have the same frames to draw on.
    keys = np.empty(len(ys), np.int64)
    for i in range(len(ys)):
        keys[i] = (ys[i] // TILE * 4096 + xs[i] // TILE) * 4 + (usable[ys[i], xs[i]] >> 1)
    distinct = np.unique(keys)
    groups = np.searchsorted(distinct, keys)
    heaviest = np.zeros((len(distinct), 4))
    for i in range(len(ys)):
        for heading in range(4):
            heaviest[groups[i], heading] = max(heaviest[groups[i], heading], weights[heading, i])
    parameters = np.zeros((len(distinct), 4, 3, MOST_TAPS + 1), np.float32)
    chosen, sizes = np.zeros((len(distinct), 4, MOST_TAPS), np.uint8), np.zeros((len(distinct), 4), np.int64)
    for group in range(len(distinct)):
        key = distinct[group]
        top, left, sides = key // 4 // 4096 * TILE, key // 4 % 4096 * TILE, key % 4
        mean, scatter, count = statistics(frames, learnt_from, top, left, 2 * sides + 1)
        if count >= FEWEST:
            sizes[group] = heaviest[group] > LEAST_WEIGHT
            select(mean, scatter, count, sides, parameters[group], chosen[group], sizes[group])

    guess = np.empty((len(ys), 3))
    for i in range(len(ys)):
        guess[i] = frames[0, :, ys[i], xs[i]]
    totals, shares = guess * 1e-6, np.full(len(ys), 1e-6)
    (height, width), flat, offsets = marked.shape, frames.reshape(-1), tap_offsets(frames)
    samples, low, high = np.zeros(MOST_TAPS, np.float32), np.empty(3, np.float32), np.empty(3, np.float32)
    for heading in range(4):
        dy, dx = HEADINGS[heading]
        for i in np.argsort(ys * dy + xs * dx, kind="mergesort"):
            group, y, x = groups[i], ys[i], xs[i]
            size = sizes[group, heading]
            if not size:
                continue
            model, at = parameters[group, heading], y * width + x
            inside = MARGIN <= y < height - MARGIN and MARGIN <= x < width - MARGIN
            for band in range(3):
                low[band] = high[band] = guess[i, band]
            for j in range(size):
                tap = chosen[group, heading, j]
                band = TAPS[tap, 1]
                samples[j] = flat[np.uint64(at + offsets[tap])] if inside else _at_edge(frames, tap, y, x)
                low[band], high[band] = min(low[band], samples[j]), max(high[band], samples[j])
            for band in range(3):
                # Parameters beyond the model's size are zero.
                value = model[band, MOST_TAPS]
                for j in range(MOST_TAPS):
                    value += model[band, j] * samples[j]
                # A model that feeds on its own output can run away.
                frames[0, band, y, x] = clamp(value, low[band] - OVERSHOOT, high[band] + OVERSHOOT)
                totals[i, band] += weights[heading, i] * frames[0, band, y, x]
            shares[i] += weights[heading, i]
        for i in range(len(ys)):
            for band in range(3):
                frames[0, band, ys[i], xs[i]] = totals[i, band] / shares[i] if heading == 3 else guess[i, band]


def fill(frames: NDArray, masks: list[NDArray]) -> None:
    """In place: predict the marked pixels of the first of three frames, which must hold a first guess at them.

    Args:
        frames: (3, band, height, width). The others have been moved onto the first.
        masks: What must not be read in each. A frame that has none is not used.
    """
    usable, inner = np.zeros_like(masks[0]), (slice(MARGIN, -MARGIN),) * 2
    for number, mask in enumerate(masks):
        shape = np.ones((3, 3), np.uint8) if number else cv2.getStructuringElement(cv2.MORPH_DIAMOND, (5, 5))
        usable |= (1 - cv2.dilate(mask, shape)) << number
    learnt_from = np.zeros_like(usable)
    learnt_from[inner] = usable[inner]
    _predict(frames, masks[0], usable, learnt_from)
