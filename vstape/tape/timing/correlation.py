"""Correlating scan lines with the same lines of another picture."""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel

REACH = 48
"""The largest shift looked for, in pixels."""
SEGMENTS = 4


@kernel
def correlate(lines: NDArray, others: NDArray) -> NDArray:
    """(lines, `SEGMENTS`, 2 * `REACH` + 1)."""
    height, width = lines.shape
    length = -(-width // SEGMENTS)
    out, padded = np.empty((height, SEGMENTS, 2 * REACH + 1), np.float32), np.zeros(width + 2 * REACH, np.float32)
    for y in range(height):
        padded[REACH:-REACH] = lines[y]
        for segment in range(SEGMENTS):
            other = others[y, segment * length : (segment + 1) * length]
            for lag in range(2 * REACH + 1):
                own, total = padded[segment * length + lag :], np.float32(0)
                for x in range(len(other)):
                    total += own[x] * other[x]
                out[y, segment, lag] = total
    return out
