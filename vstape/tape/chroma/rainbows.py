"""Cancelling the false colour that a composite decoder makes of fine detail. It reverses in every frame."""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.video.planes import clamp

LEAKAGE = 0.5
"""The most false colour that a unit of fine detail gives."""
MISMATCH = 2.0
"""How heavily it counts against that if the frames before and after differ from one another, or in luma."""


@kernel
def _fine(line: NDArray, out: NDArray) -> None:
    for x in range(1, len(out) - 1):
        out[x] = abs(line[2 * x - 2] + line[2 * x + 2] - 2 * line[2 * x]) + abs(
            line[2 * x - 1] + line[2 * x + 3] - 2 * line[2 * x + 1]
        )


@kernel
def cancel(
    chroma: NDArray, luma: NDArray, lumas: tuple[NDArray, NDArray], chromas: tuple[NDArray, NDArray], strength: float
) -> None:
    """In place, given the frames before and after, moved onto this one."""
    _, height, width = chroma.shape
    detail, bound = np.zeros(width, np.float32), np.empty(width, np.float32)
    half, leakage, mismatch = np.float32(0.5), np.float32(LEAKAGE / 4), np.float32(MISMATCH)
    for y in range(height):
        own, before, after = luma[y], lumas[0][y], lumas[1][y]
        _fine(own, detail)
        for x in range(width):
            moved = abs(
                before[2 * x] + before[2 * x + 1] + after[2 * x] + after[2 * x + 1] - 2 * (own[2 * x] + own[2 * x + 1])
            )
            bound[x] = leakage * detail[x] - mismatch * half * half * moved
        for plane in range(2):
            line, before, after = chroma[plane, y], chromas[0][plane, y], chromas[1][plane, y]
            for x in range(width):
                limit = max(bound[x] - abs(before[x] - after[x]), np.float32(0))
                line[x] += np.float32(strength) * clamp(((before[x] + after[x]) * half - line[x]) * half, -limit, limit)
