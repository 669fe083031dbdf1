"""Small operations on a float plane, for kernels to call."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import inlined, kernel


@inlined
def clamp(value: Any, low: Any, high: Any) -> Any:
    return min(max(value, low), high)


@inlined
def copy_line(source: NDArray, target: NDArray) -> None:
    """Numba's own slice assignment is many times slower."""
    for x in range(len(target)):
        target[x] = source[x]


@inlined
def pad_line(line: NDArray, padded: NDArray, margin: int) -> None:
    """Copy a line to `margin` samples into a longer one, and repeat its ends."""
    padded[:margin] = line[0]
    padded[margin + len(line) :] = line[-1]
    copy_line(line, padded[margin : margin + len(line)])


@inlined
def vertex(left: float, middle: float, right: float) -> tuple[float, float]:
    """The position and curvature of the peak of the parabola through three samples."""
    curvature = max(2 * middle - left - right, 1e-4)
    return clamp((right - left) / (2 * curvature), -1.5, 1.5), curvature


@kernel
def median(values: NDArray) -> float:
    """Of a vector, or 0 if it is empty. Numba's own is slow to compile."""
    order, middle = values.copy(), (len(values) - 1) // 2
    low, high = 0, len(values) - 1
    while low < high:
        pivot, i, j = order[middle], low, high
        while i <= j:
            while order[i] < pivot:
                i += 1
            while order[j] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                i, j = i + 1, j - 1
        low, high = i if j < middle else low, j if middle < i else high
    return order[middle] if len(values) else 0.0


@kernel
def box(plane: NDArray, rows: int, columns: int) -> NDArray:
    """The mean of each sample and of so many rows and columns to each side, with the edges repeated."""
    height, width = plane.shape
    out, sums = np.zeros((height, width), np.float32), np.empty(width, np.float32)
    padded, share = np.empty(width + 2 * columns, np.float32), np.float32(1 / ((2 * rows + 1) * (2 * columns + 1)))
    for y in range(height):
        sums[:] = 0
        for other in range(y - rows, y + rows + 1):
            line = plane[clamp(other, 0, height - 1)]
            for x in range(width):
                sums[x] += line[x] * share
        pad_line(sums, padded, columns)
        target = out[y]
        for offset in range(2 * columns + 1):
            moved = padded[offset:]
            for x in range(width):
                target[x] += moved[x]
    return out


@kernel
def halve(plane: NDArray) -> NDArray:
    """The mean of each 2x2 cell. An odd side's last samples repeat."""
    height, width = plane.shape
    out = np.empty(((height + 1) // 2, (width + 1) // 2), np.float32)
    for y in range(len(out)):
        upper, lower, target = plane[2 * y], plane[min(2 * y + 1, height - 1)], out[y]
        target[-1] = (upper[-1] + lower[-1]) / 2
        for x in range(width // 2):
            target[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) * np.float32(0.25)
    return out


@kernel
def enlarge(planes: NDArray, factor: int, height: int, width: int) -> NDArray:
    """Interpolate (n, rows, columns) onto a grid `factor` times as fine."""
    count, rows, columns = planes.shape
    out, wide = np.empty((count, height, width), np.float32), np.empty((rows, width), np.float32)
    for index in range(count):
        for x in range(width):
            place = clamp((x + 0.5) / factor - 0.5, 0.0, columns - 1.0)
            left, right, share = int(place), min(int(place) + 1, columns - 1), np.float32(place - int(place))
            for y in range(rows):
                wide[y, x] = planes[index, y, left] + share * (planes[index, y, right] - planes[index, y, left])
        for y in range(height):
            place = clamp((y + 0.5) / factor - 0.5, 0.0, rows - 1.0)
            upper, lower, share = wide[int(place)], wide[min(int(place) + 1, rows - 1)], np.float32(place - int(place))
            target = out[index, y]
            for x in range(width):
                target[x] = upper[x] + share * (lower[x] - upper[x])
    return out


@inlined
def median_of_five(a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return max(min(low, high), min(max(low, high), e))
