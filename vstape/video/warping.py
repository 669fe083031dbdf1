"""Moving pictures along a flow, a block at a time."""

import math

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import inlined, kernel
from vstape.runtime.simd import LANES, load, store
from vstape.video.motion import BLOCK
from vstape.video.planes import clamp

TAPS = 4
SHARPNESS = -0.6
"""Of the cubic kernel. Between Catmull-Rom's, which softens, and OpenCV's, which bends fine positions."""
FARTHEST = 1024.0


@inlined
def _cubic(t: np.float32) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    one, a = np.float32(1), np.float32(SHARPNESS)
    before, after = a * t * (one - t) * (one - t), a * t * t * (one - t)
    rise = t * t * (np.float32(3) - t - t)
    return before, one - rise - after, rise - before, after


@inlined
def _filtered(source: NDArray, index: int, taps: tuple) -> object:
    near = load(source, index + 1) * taps[1] + load(source, index + 2) * taps[2]
    return near + (load(source, index) * taps[0] + load(source, index + 3) * taps[3])


@inlined
def _block(source: NDArray, index: int, across: tuple, down: tuple, out: NDArray, at: int, rows: int) -> None:
    step = source.shape[1]
    a, b = _filtered(source, index, across), _filtered(source, index + step, across)
    c = _filtered(source, index + 2 * step, across)
    for y in range(rows):
        d = _filtered(source, index + (y + 3) * step, across)
        store(out, at + y * out.shape[1], a * down[0] + b * down[1] + c * down[2] + d * down[3])
        a, b, c = b, c, d


@kernel
def warp_rows(plane: NDArray, flow: NDArray, out: NDArray, wanted: NDArray) -> None:
    """`warp`, for some of the flow's rows."""
    (height, width), (_, rows, columns) = plane.shape, flow.shape
    tall, joined = height // rows, columns * LANES // width
    across_gain, down_gain = np.float32(width / (2 * columns * BLOCK)), np.float32(tall / (2 * BLOCK))
    edge = np.empty((tall + TAPS - 1, LANES + TAPS - 1), np.float32)
    for row in wanted:
        for block in range(-(-width // LANES)):
            x = min(block * LANES, width - LANES)
            first = x * columns // width
            last = min(first + joined, columns) - 1
            across = clamp((flow[0, row, first] + flow[0, row, last]) * across_gain, -FARTHEST, FARTHEST)
            down = clamp((flow[1, row, first] + flow[1, row, last]) * down_gain, -FARTHEST, FARTHEST)
            right, below = math.floor(across), math.floor(down)
            across_taps, down_taps = _cubic(np.float32(across - right)), _cubic(np.float32(down - below))
            top, left, at = row * tall + below - 1, x + right - 1, row * tall * width + x
            if 0 <= top <= height - edge.shape[0] and 0 <= left <= width - edge.shape[1]:
                _block(plane, top * width + left, across_taps, down_taps, out, at, tall)
                continue
            for i in range(edge.shape[0]):
                line = clamp(top + i, 0, height - 1)
                for j in range(LANES + TAPS - 1):
                    edge[i, j] = plane[line, clamp(left + j, 0, width - 1)]
            _block(edge, 0, across_taps, down_taps, out, at, tall)


@kernel
def warp(plane: NDArray, flow: NDArray, out: NDArray) -> None:
    """Read a plane where a flow points, repeating its edges. It may be narrower or smaller than the flow's picture."""
    warp_rows(plane, flow, out, np.arange(flow.shape[1]))


@kernel
def rows_reading(lines: NDArray, flow: NDArray) -> NDArray:
    """The rows of a flow in which `warp` may read any of the flagged lines."""
    reads, last = np.zeros(flow.shape[1], np.bool_), len(lines) - 1
    for row in range(len(reads)):
        top = row * BLOCK + math.floor(clamp(flow[1, row].min(), -FARTHEST, FARTHEST)) - TAPS // 2
        bottom = (row + 1) * BLOCK + math.floor(clamp(flow[1, row].max(), -FARTHEST, FARTHEST)) + TAPS // 2
        reads[row] = lines[clamp(top, 0, last) : clamp(bottom, 0, last) + 1].any()
    return np.flatnonzero(reads)


@kernel
def warp_mask(mask: NDArray, flow: NDArray, out: NDArray) -> None:
    """Set the pixels of `out` that `warp` reads mainly from a mask's set pixels, or from beyond its edges."""
    (height, width), (_, rows, columns) = mask.shape, flow.shape
    words, used = mask.view(np.uint64), np.zeros((rows, columns), np.uint64)
    for y in range(height):
        for column in range(columns):
            used[y // BLOCK, column] |= words[y, column]
    for row in range(rows):
        for column in range(columns):
            across, down = (
                clamp(flow[0, row, column], -FARTHEST, FARTHEST),
                clamp(flow[1, row, column], -FARTHEST, FARTHEST),
            )
            # A line that gives under a quarter of the result does not count.
            upper, lower = row * BLOCK + math.floor(down + 0.25), row * BLOCK + math.ceil(down - 0.25)
            left = column * BLOCK + math.floor(across + 0.5)
            if upper >= 0 and lower <= height - BLOCK and 0 <= left <= width - BLOCK:
                a, b, c, d = upper // BLOCK, (lower + BLOCK - 1) // BLOCK, left // BLOCK, (left + BLOCK - 1) // BLOCK
                if not (used[a, c] | used[a, d] | used[b, c] | used[b, d]):
                    continue
            for i in range(BLOCK):
                above, below = clamp(upper + i, 0, height - 1), clamp(lower + i, 0, height - 1)
                beyond = lower + i < 0 or upper + i >= height
                for j in range(BLOCK):
                    x = left + j
                    hit = beyond or not 0 <= x < width or (mask[above, x] | mask[below, x]) != 0
                    out[row * BLOCK + i, column * BLOCK + j] = hit
