"""Convolutions of any shape, and the layers between them, on (picture, row, column, channel) arrays.

Results have a multiple of `LANES` channels. Each is a sum, plus a `skip` unless that is empty, and at least `floor`.
"""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import inlined, kernel
from vstape.runtime.layers.products import GROUP, aligned, multiply
from vstape.runtime.simd import LANES, at_least, load, store


@inlined
def _finish(sums: NDArray, bias: NDArray, skip: NDArray, floor: float, out: NDArray, n: int, y: int) -> None:
    """One row. A smaller `skip` is enlarged to fit."""
    _, height, width, channels = out.shape
    at, repeats, other, left = (n * height + y) * width * channels, width, 0, 0
    if skip.size:
        repeats = width // skip.shape[2]
        other = (n * skip.shape[1] + y * skip.shape[1] // height) * skip.shape[2] * channels
    for x in range(width):
        if x == left + repeats:
            left, other = x, other + channels
        for channel in range(0, channels, LANES):
            value = load(sums, x * channels + channel) + load(bias, channel)
            if skip.size:
                value += load(skip, other + channel)
            store(out, at + x * channels + channel, at_least(value, floor))


@kernel
def merge(picture: NDArray, skip: NDArray, floor: float) -> NDArray:
    """In place."""
    bias = np.zeros(picture.shape[3], np.float32)
    for n, y in np.ndindex(picture.shape[:2]):
        _finish(picture[n, y], bias, skip, floor, picture, n, y)
    return picture


@kernel
def convolve(source: NDArray, matrix: NDArray, bias: NDArray, shape: NDArray, skip: NDArray, floor: float) -> NDArray:
    """Of a (picture, plane, row, column, channel) source, so that either planes or channels can hold the inputs.

    Args:
        matrix: `panels` of the weights, which are ordered by tap and then by input.
        shape: The filter's size, stride, padding and dilation, each down and across.
    """
    count, planes, height, width, depth = source.shape
    (tall, wide), (down, across), (above, beside), (rise, run) = shape[0], shape[1], shape[2], shape[3]
    rows = (height + 2 * above - rise * (tall - 1) - 1) // down + 1
    columns = (width + 2 * beside - run * (wide - 1) - 1) // across + 1
    out = aligned(count * rows * columns * len(bias)).reshape(count, rows, columns, len(bias))
    # The lines that a row reads are copied into a ring, which pads them and makes them floats.
    lines = np.zeros((tall, planes, (width + 2 * beside + GROUP * across) * depth), np.float32)
    sums, within = aligned((columns + GROUP) * len(bias)), np.empty(wide * planes * depth, np.int64)
    for k, (j, plane, channel) in enumerate(np.ndindex(wide, planes, depth)):
        within[k] = plane * lines.shape[2] + j * run * depth + channel
    offsets, held = np.empty((tall, len(within)), np.int64), np.empty(tall, np.int64)
    flat = source.reshape(count, planes, height, width * depth)
    for n in range(count):
        held[:] = -above - 1
        for y in range(rows):
            for i in range(tall):
                row = y * down - above + i * rise
                slot = row // rise % tall
                for k in range(len(within)):
                    offsets[i, k] = slot * planes * lines.shape[2] + within[k]
                if not 0 <= row < height:
                    lines[slot] = 0
                elif held[slot] != row:
                    for plane in range(planes):
                        line, target = flat[n, plane, row], lines[slot, plane, beside * depth :]
                        for x in range(len(line)):
                            target[x] = line[x]
                held[slot] = row
            multiply(lines.reshape(-1), across * depth, offsets.reshape(-1), matrix[0], columns, sums)
            _finish(sums, bias, skip, floor, out, n, y)
    return out


@kernel
def running_mean(source: NDArray, reach: int) -> NDArray:
    """Along the middle of three axes, as far as `reach` each way or to its ends."""
    out, (count, length, depth) = np.empty_like(source), source.shape
    for n in range(count):
        sums = np.zeros(depth, np.float32)
        for at in range(-reach, length):
            for other, sign in ((at + reach, np.float32(1)), (at - reach - 1, np.float32(-1))):
                if 0 <= other < length:
                    line = source[n, other]
                    for i in range(depth):
                        sums[i] += sign * line[i]
            if at >= 0:
                line, share = out[n, at], np.float32(1 / (min(at + reach + 1, length) - max(at - reach, 0)))
                for i in range(depth):
                    line[i] = sums[i] * share
    return out


@kernel
def normalised(rows: NDArray, gains: NDArray, biases: NDArray, least_variance: float) -> NDArray:
    out, share = np.empty_like(rows), np.float32(1 / rows.shape[1])
    for y in range(len(rows)):
        row, target, mean, variance = rows[y], out[y], np.float32(0), np.float32(least_variance)
        for x in range(len(row)):
            mean += row[x] * share
        for x in range(len(row)):
            variance += (row[x] - mean) * (row[x] - mean) * share
        scale = np.float32(1) / np.sqrt(variance)
        for x in range(len(row)):
            target[x] = (row[x] - mean) * scale * gains[x] + biases[x]
    return out
