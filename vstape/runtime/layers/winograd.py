"""3x3 convolutions by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications (Lavin and Gray, 2016)."""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import inlined, kernel
from vstape.runtime.layers.products import CACHE_LINE, GROUP, aligned, multiply
from vstape.runtime.simd import LANES, at_least, load, store, zeros

TILE, WINDOW = 4, 6
POINTS = WINDOW * WINDOW
CACHED = 1200
"""Tiles times channels at a time, so that their transforms stay in the cache."""
_FILTER = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


def transformed(weights: NDArray) -> NDArray:
    """From (row, column, input, output) to (point, input, output)."""
    across = np.einsum("bj,ijco->ibco", _FILTER, weights)
    return np.einsum("ai,ibco->abco", _FILTER, across).reshape(POINTS, *weights.shape[2:])


@inlined
def _spread(source: NDArray, start: int, step: int, out: NDArray, at: int, stride: int) -> None:
    """The input transform along one axis."""
    a, b, c = load(source, start), load(source, start + step), load(source, start + 2 * step)
    d, e, f = load(source, start + 3 * step), load(source, start + 4 * step), load(source, start + 5 * step)
    even, odd, near, far = e - c * 4, d - b * 4, e - c, d - b
    store(out, at, (a - c) * 4 + near)
    store(out, at + stride, even + odd)
    store(out, at + 2 * stride, even - odd)
    store(out, at + 3 * stride, near + far * 2)
    store(out, at + 4 * stride, near - far * 2)
    store(out, at + 5 * stride, f - d - far * 4)


@inlined
def _gather(source: NDArray, start: int, step: int, out: NDArray, at: int, stride: int) -> None:
    """The output transform along one axis."""
    a, b, c = load(source, start), load(source, start + step), load(source, start + 2 * step)
    d, e, f = load(source, start + 3 * step), load(source, start + 4 * step), load(source, start + 5 * step)
    inner, outer, near, far = b + c, d + e, b - c, d - e
    store(out, at, a + inner + outer)
    store(out, at + stride, near + far * 2)
    store(out, at + 2 * stride, inner + outer * 4)
    store(out, at + 3 * stride, near + far * 8 + f)


@inlined
def _read(source: NDArray, tile: NDArray, reach: int, spare: NDArray, out: NDArray, at: int, stride: int) -> None:
    _, height, width, depth = source.shape
    n, top, left = tile[0], tile[1] - reach, tile[2] - reach
    start, across, down = ((n * height + top) * width + left) * depth, reach * depth, reach * width * depth
    inside = min(top, left) >= 0 and top + (WINDOW - 1) * reach < height and left + (WINDOW - 1) * reach < width
    padded = POINTS * LANES
    for channel in range(0, depth, LANES):
        if inside:
            for i in range(WINDOW):
                _spread(source, start + channel + i * down, across, spare, i * LANES, WINDOW * LANES)
        else:
            for i in range(WINDOW):
                for j in range(WINDOW):
                    exists = 0 <= top + i * reach < height and 0 <= left + j * reach < width
                    value = load(source, start + channel + i * down + j * across) if exists else zeros()
                    store(spare, padded + j * LANES, value)
                _spread(spare, padded, LANES, spare, i * LANES, WINDOW * LANES)
        for j in range(WINDOW):
            _spread(spare, j * WINDOW * LANES, LANES, out, at + channel + j * stride, WINDOW * stride)


@inlined
def _write(
    sums: NDArray, at: int, stride: int, tile: NDArray, reach: int, spare: NDArray, ending: tuple, out: NDArray
) -> None:
    (_, height, width, depth), (bias, skip, floor) = out.shape, ending
    n, top, left, done = tile[0], tile[1], tile[2], POINTS * LANES
    for channel in range(0, depth, LANES):
        for j in range(WINDOW):
            _gather(sums, at + channel + j * stride, WINDOW * stride, spare, j * LANES, WINDOW * LANES)
        for i in range(TILE):
            _gather(spare, i * WINDOW * LANES, LANES, spare, done, LANES)
            for j in range(TILE):
                y, x = top + i * reach, left + j * reach
                if y < height and x < width:
                    index = ((n * height + y) * width + x) * depth + channel
                    value = load(spare, done + j * LANES) + load(bias, channel)
                    store(out, index, at_least(value + load(skip, index) if skip.size else value, floor))


@kernel
def _starts(length: int, reach: int) -> NDArray:
    """Where tiles start. A dilated filter's tiles are dilated too, and so they interleave."""
    return np.array([at for at in range(length) if at % (TILE * reach) < reach])


@kernel
def convolve(source: NDArray, matrices: NDArray, bias: NDArray, reach: int, skip: NDArray, floor: float) -> NDArray:
    """As `direct.convolve`, for a multiple of `LANES` inputs, a `skip` of full size, and `transformed` weights."""
    count, height, width, depth = source.shape
    out = aligned(count * height * width * len(bias)).reshape(count, height, width, len(bias))
    batch = GROUP * max(CACHED // (GROUP * depth), 2)
    ys, xs = _starts(height, reach), _starts(width, reach)
    tiles, offsets = np.empty((batch, 3), np.int64), np.arange(depth)
    # The extra line keeps the points out of each other's sets in the cache.
    read, written = batch * depth + CACHE_LINE, batch * len(bias) + CACHE_LINE
    inputs, sums, spare = aligned(POINTS * read), aligned(POINTS * written), aligned((POINTS + WINDOW) * LANES)
    inputs[:] = 0
    for first in range(0, count * len(ys) * len(xs), batch):
        taken = min(batch, count * len(ys) * len(xs) - first)
        for i in range(taken):
            row, column = divmod(first + i, len(xs))
            tiles[i, 0], tiles[i, 1], tiles[i, 2] = row // len(ys), ys[row % len(ys)], xs[column]
            _read(source, tiles[i], reach, spare, inputs, i * depth, read)
        for point in range(POINTS):
            multiply(inputs[point * read :], depth, offsets, matrices[point], taken, sums[point * written :])
        for i in range(taken):
            _write(sums, i * len(bias), written, tiles[i], reach, spare, (bias, skip, floor), out)
    return out
