"""Optical flow that damage barely disturbs: a coarse search, then robust Lucas-Kanade down a pyramid.

A flow is (2, rows, columns): how many pixels right and down each `BLOCK` of a picture lies in another.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import inlined, kernel
from vstape.runtime.simd import LANES, load, magnitude, store, total, zeros
from vstape.video.planes import box, clamp, enlarge, halve, median, pad_line

type Pyramid = tuple[NDArray, NDArray, NDArray, NDArray]
"""Band-passed copies of a picture at 1/2 to 1/16 of its size, each with a `MARGIN`."""

BLOCK = LANES
HALF, QUARTER, EIGHTH, SIXTEENTH = range(4)
STRIDES = (4, 4, 2, 2)
"""Each level's samples to a cell of the grid that its flow is solved on."""
STEPS = 2
"""Lucas-Kanade steps at each level."""
PATCH_ROWS = 6
MARGIN = 12
SEARCH = 4
"""Samples of the coarsest level searched in each direction."""
MEAN_RADIUS, MEAN_REMOVED = 3, 0.9
"""Without most of their local mean, the levels hardly change in a flash."""
OUTLIER = 0.05
"""Differences beyond this count for less and less."""
INERTIA = 0.8
"""Holds the flow where there is no texture. It is in the units of a patch's weighted squared gradient."""
COMMON_SHARE, LENGTH_COST = 0.25, 1e-4
"""In the search, the weights of the whole picture's mismatch and of the vector's length."""
BETTER, BETTER_BY = 0.85, 0.0008
"""A neighbour's vector is taken if its mismatch is under this share of a cell's own, less this."""
COMMON_SAMPLES = 200
SAME_OBJECT = 0.5
"""Cells pool their equations if their vectors are within about this many samples."""
FAINT, LOST, LOST_SHARPNESS = 0.008, 0.18, 20
"""A row is lost if its mismatch, over its contrast plus `FAINT`, exceeds the best row's by `LOST`."""


@kernel
def _band_passed(level: NDArray) -> NDArray:
    height, width = level.shape
    detail, out = box(level, MEAN_RADIUS, MEAN_RADIUS), np.empty((height + 2 * MARGIN, width + 2 * MARGIN), np.float32)
    for y in range(height):
        line, source = detail[y], level[y]
        for x in range(width):
            line[x] = source[x] - np.float32(MEAN_REMOVED) * line[x]
    for y in range(len(out)):
        pad_line(detail[clamp(y - MARGIN, 0, height - 1)], out[y], MARGIN)
    return out


@kernel
def pyramid(luma: NDArray) -> Pyramid:
    half = halve(luma)
    quarter = halve(box(half, 1, 1))
    eighth = halve(box(quarter, 1, 1))
    return _band_passed(half), _band_passed(quarter), _band_passed(eighth), _band_passed(halve(box(eighth, 1, 1)))


@kernel
def without_margin(level: NDArray) -> NDArray:
    return level[MARGIN:-MARGIN, MARGIN:-MARGIN].copy()


@inlined
def _corner(row: int, column: int, stride: int) -> tuple[int, int]:
    """Where the patch around a cell starts."""
    return MARGIN + row * stride + (stride - PATCH_ROWS) // 2, MARGIN + column * stride + (stride - LANES) // 2


@inlined
def _place(level: NDArray, y: float, x: float) -> tuple[int, np.float32, np.float32]:
    """The index of a patch at a fractional position, and the fractions down and across."""
    y, x = clamp(y, 0.0, level.shape[0] - PATCH_ROWS - 2.0), clamp(x, 0.0, level.shape[1] - LANES - 2.0)
    return int(y) * level.shape[1] + int(x), np.float32(y - int(y)), np.float32(x - int(x))


@inlined
def _between(level: NDArray, index: int, share: np.float32) -> Any:
    left = load(level, index)
    return left + (load(level, index + 1) - left) * share


@inlined
def _mismatch(target: NDArray, guide: NDArray, top: int, left: int, across: Any, down: Any) -> float:
    width = target.shape[1]
    index, lower_share, right_share = _place(guide, top + down, left + across)
    upper, sums = _between(guide, index, right_share), zeros()
    for y in range(PATCH_ROWS):
        lower = _between(guide, index + (y + 1) * width, right_share)
        sums += magnitude(upper + (lower - upper) * lower_share - load(target, (top + y) * width + left))
        upper = lower
    return total(sums) * np.float32(1 / (PATCH_ROWS * LANES))


@kernel
def _search(target: NDArray, guide: NDArray, rows: int, columns: int) -> NDArray:
    flow, least = np.zeros((2, rows, columns), np.float32), np.full((rows, columns), np.inf, np.float32)
    costs, width = np.empty((rows, columns), np.float32), target.shape[1]
    for down in range(-SEARCH, SEARCH + 1):
        for across in range(-SEARCH, SEARCH + 1):
            common = 0.0
            for row in range(rows):
                for column in range(columns):
                    top, left = _corner(row, column, STRIDES[SIXTEENTH])
                    sums = zeros()
                    for y in range(top, top + PATCH_ROWS):
                        sums += magnitude(
                            load(guide, (y + down) * width + left + across) - load(target, y * width + left)
                        )
                    costs[row, column] = total(sums) / (PATCH_ROWS * LANES)
                    common += costs[row, column]
            # The whole picture's cost decides where a region has no texture of its own.
            common = COMMON_SHARE * common / costs.size + LENGTH_COST * math.sqrt(across**2 + down**2)
            for row in range(rows):
                for column in range(columns):
                    cost = costs[row, column] + common
                    if cost < least[row, column]:
                        least[row, column], flow[0, row, column], flow[1, row, column] = cost, across, down
    return flow


@kernel
def _propagate(target: NDArray, guide: NDArray, flow: NDArray, stride: int) -> NDArray:
    """Let each cell take a neighbour's motion where that fits better, which sharpens the edges of objects."""
    _, rows, columns = flow.shape
    out, sampled = flow.copy(), flow.reshape(2, -1)[:, :: 1 + rows * columns // COMMON_SAMPLES]
    common = median(sampled[0].copy()), median(sampled[1].copy())
    for row in range(rows):
        above, below = max(row - 2, 0), min(row + 2, rows - 1)
        for column in range(columns):
            top, left = _corner(row, column, stride)
            before, after = max(column - 2, 0), min(column + 2, columns - 1)
            across, down, least = flow[0, row, column], flow[1, row, column], -1.0
            # The row above is final, so a good vector travels far. Damage can mislead a whole region's coarse levels.
            for u, v in (
                (out[0, above, column], out[1, above, column]),
                (flow[0, below, column], flow[1, below, column]),
                (out[0, row, before], out[1, row, before]),
                (flow[0, row, after], flow[1, row, after]),
                (np.float32(common[0]), np.float32(common[1])),
                (np.float32(0), np.float32(0)),
            ):
                if abs(u - out[0, row, column]) + abs(v - out[1, row, column]) < SAME_OBJECT:
                    continue
                if least < 0:
                    least = max(BETTER * _mismatch(target, guide, top, left, across, down) - BETTER_BY, 0)
                cost = _mismatch(target, guide, top, left, u, v)
                if cost < least:
                    least, out[0, row, column], out[1, row, column] = cost, u, v
    return out


@kernel
def _equations(target: NDArray, guide: NDArray, flow: NDArray, stride: int) -> tuple[NDArray, NDArray]:
    """Each cell's normal equations and its vector, in a border of empty cells, and each row's relative mismatch."""
    (_, rows, columns), width = flow.shape, target.shape[1]
    system, misses = np.zeros((7, rows + 2, columns + 1 + LANES), np.float32), np.empty(rows, np.float32)
    for row in range(rows):
        miss, contrast = zeros(), zeros()
        for column in range(columns):
            (top, left), across, down = _corner(row, column, stride), flow[0, row, column], flow[1, row, column]
            index, lower_share, right_share = _place(guide, top + down, left + across)
            upper, xx, xy, yy, xe, ye = _between(guide, index, right_share), zeros(), zeros(), zeros(), zeros(), zeros()
            for y in range(PATCH_ROWS):
                lower, at = _between(guide, index + (y + 1) * width, right_share), (top + y) * width + left
                own, moved = load(target, at), upper + (lower - upper) * lower_share
                dx, dy = (
                    load(target, at + 1) - load(target, at - 1),
                    load(target, at + width) - load(target, at - width),
                )
                error, upper = moved - own, lower
                weight = 1 / (error * error + OUTLIER**2)
                wx, wy = dx * weight, dy * weight
                xx, xy, yy, xe, ye = xx + wx * dx, xy + wx * dy, yy + wy * dy, xe + wx * error, ye + wy * error
                miss, contrast = miss + magnitude(error), contrast + magnitude(own) + magnitude(moved)
            # The differences span two samples, so they are twice the gradient.
            a, b, d, y, x = total(xx), total(xy), total(yy), row + 1, column + 1
            system[0, y, x], system[1, y, x], system[2, y, x] = a, b, d
            system[3, y, x] = a * across + b * down - 2 * total(xe)
            system[4, y, x] = b * across + d * down - 2 * total(ye)
            system[5, y, x], system[6, y, x] = across, down
        misses[row] = total(miss) / (total(contrast) + FAINT * columns * PATCH_ROWS * LANES)
    return system, misses


@kernel
def _solve(system: NDArray, flow: NDArray) -> None:
    """Pooling the equations, not their solutions, fills flat areas from textured ones."""
    _, rows, columns = flow.shape
    plane, width = system[0].size, system.shape[2]
    solved = np.empty((2, columns + LANES), np.float32)
    for row in range(rows):
        for first in range(0, columns, LANES):
            at = (row + 1) * width + first + 1
            across, down = load(system, 5 * plane + at), load(system, 6 * plane + at)
            a, b, d, right, lower = zeros() + INERTIA, zeros(), zeros() + INERTIA, across * INERTIA, down * INERTIA
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    other = at + dy * width + dx
                    u, v = load(system, 5 * plane + other) - across, load(system, 6 * plane + other) - down
                    weight = SAME_OBJECT**2 / (u * u + v * v + SAME_OBJECT**2) * (1 / (1 + dy * dy + dx * dx))
                    a += weight * load(system, other)
                    b += weight * load(system, plane + other)
                    d += weight * load(system, 2 * plane + other)
                    right += weight * load(system, 3 * plane + other)
                    lower += weight * load(system, 4 * plane + other)
            determinant = a * d - b * b
            store(solved, first, (d * right - b * lower) / determinant)
            store(solved, solved.shape[1] + first, (a * lower - b * right) / determinant)
        for axis in range(2):
            for x in range(columns):
                flow[axis, row, x] += clamp(solved[axis, x] - flow[axis, row, x], np.float32(-1), np.float32(1))


@kernel
def _bridged(flow: NDArray, misses: NDArray) -> NDArray:
    """Give the rows that match nothing, as in a band of snow, the motion of the rows above and below."""
    _, rows, columns = flow.shape
    out, matching, best = flow.copy(), np.empty(rows), misses.min()
    for row in range(rows):
        matching[row] = 1 / (1 + math.exp((misses[row] - best - LOST) * LOST_SHARPNESS))
    for row in range(rows):
        if matching[row] < 0.9:
            weights = 0.0
            for other in range(rows):
                weights += matching[other] ** 2 / (1 + abs(other - row)) ** 3
            for other in range(rows):
                share = np.float32((1 - matching[row]) * matching[other] ** 2 / (1 + abs(other - row)) ** 3 / weights)
                for axis in range(2):
                    for x in range(columns):
                        out[axis, row, x] += share * (flow[axis, other, x] - flow[axis, row, x])
    return out


@kernel
def _scaled(flow: NDArray, gain: int) -> NDArray:
    values = flow.reshape(-1)
    for i in range(len(values)):
        values[i] *= np.float32(gain)
    return flow


@kernel
def estimate(target: Pyramid, guide: Pyramid, finest: int) -> NDArray:
    """The flow from a picture to another, from the levels down to `finest`. Their sides are multiples of `BLOCK`."""
    flow, cell = np.empty((2, 0, 0), np.float32), 0
    for level in range(SIXTEENTH, finest - 1, -1):
        own, other, stride = target[level], guide[level], STRIDES[level]
        rows, columns = -((2 * MARGIN - own.shape[0]) // stride), -((2 * MARGIN - own.shape[1]) // stride)
        if level == SIXTEENTH:
            flow = _search(own, other, rows, columns)
        else:
            flow = _propagate(
                own, other, _scaled(enlarge(flow, cell // (stride << level + 1), rows, columns), 2), stride
            )
        for _ in range(STEPS):
            system, misses = _equations(own, other, flow, stride)
            _solve(system, flow)
            flow = _bridged(flow, misses)
        cell = stride << level + 1
    height, width = target[HALF].shape
    rows, columns = (height - 2 * MARGIN) * 2 // BLOCK, (width - 2 * MARGIN) * 2 // BLOCK
    return _scaled(enlarge(flow, cell // BLOCK, rows, columns), 2 << finest)
