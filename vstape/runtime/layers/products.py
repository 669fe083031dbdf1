"""The matrix product that both kinds of convolution come down to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import inlined, kernel
from vstape.runtime.simd import LANES, double_zeros, load, load_like, store, zeros

GROUP, PANEL = 6, 2 * LANES
"""Rows and columns of the result that are summed together, which fills twelve of AVX2's sixteen registers."""
SHORT_GROUP, WIDE_PANEL = 3, 3 * LANES
"""The same for a result of just that many columns. A fourth row would spill registers."""
CACHE_LINE = 16
"""Floats."""


@inlined
def aligned(count: int) -> NDArray:
    """Floats that start on a cache line, so that no vector straddles two."""
    space = np.empty(count + CACHE_LINE, np.float32)
    return space[-np.int64(space.ctypes.data // 4) % CACHE_LINE :][:count]


def panels(matrices: NDArray) -> NDArray:
    """(matrix, depth, columns) laid out for `multiply`. The columns are a multiple of `LANES`."""
    columns = matrices.shape[2]
    parts = [matrices] if columns == WIDE_PANEL else np.split(matrices, range(PANEL, columns, PANEL), 2)
    out = aligned.py_func(matrices.size).reshape(len(matrices), -1)  # type: ignore[attr-defined]
    return np.concatenate([part.reshape(len(part), -1) for part in parts], 1, out)


@inlined
def _group(
    source: NDArray, start: int, step: int, offsets: NDArray, panel: NDArray, at: int, lanes: int, zero: Any
) -> tuple:
    a = b = c = d = e = f = zero
    one = np.float32(1)
    for k in range(len(offsets)):
        weights, i = load_like(panel, at + k * lanes, zero), start + offsets[k]
        a += weights * load_like(source, i, one)
        b += weights * load_like(source, i + step, one)
        c += weights * load_like(source, i + 2 * step, one)
        d += weights * load_like(source, i + 3 * step, one)
        e += weights * load_like(source, i + 4 * step, one)
        f += weights * load_like(source, i + 5 * step, one)
    return a, b, c, d, e, f


@inlined
def _short_group(source: NDArray, start: int, step: int, offsets: NDArray, panel: NDArray) -> tuple:
    a = b = c = d = e = f = g = h = p = zeros()
    one = np.float32(1)
    for k in range(len(offsets)):
        at, i = k * WIDE_PANEL, start + offsets[k]
        left, middle, right = load(panel, at), load(panel, at + LANES), load(panel, at + 2 * LANES)
        x = load_like(source, i, one)
        a, b, c = a + left * x, b + middle * x, c + right * x
        x = load_like(source, i + step, one)
        d, e, f = d + left * x, e + middle * x, f + right * x
        x = load_like(source, i + 2 * step, one)
        g, h, p = g + left * x, h + middle * x, p + right * x
    return a, b, c, d, e, f, g, h, p


@inlined
def _put(sums: tuple, out: NDArray, at: int, step: int) -> None:
    for row in range(len(sums)):
        store(out, at + row * step, sums[row])


@kernel
def multiply(source: NDArray, step: int, offsets: NDArray, matrix: NDArray, rows: int, out: NDArray) -> None:
    """Set `out` to (rows, columns), where the left factor's (row, k) is `source[row * step + offsets[k]]`.

    Both must have room for a whole number of groups of rows.
    """
    columns = len(matrix) // len(offsets)
    if columns == WIDE_PANEL:
        for row in range(0, rows, SHORT_GROUP):
            _put(_short_group(source, row * step, step, offsets, matrix), out, row * columns, LANES)
        return
    for row in range(0, rows, GROUP):
        for column in range(0, columns, PANEL):
            start, panel, at = row * step, column * len(offsets), row * columns + column
            if column + PANEL <= columns:
                _put(_group(source, start, step, offsets, matrix, panel, PANEL, double_zeros()), out, at, columns)
            else:
                _put(_group(source, start, step, offsets, matrix, panel, LANES, zeros()), out, at, columns)
