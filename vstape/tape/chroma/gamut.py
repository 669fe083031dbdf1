"""Keeping colour out of black, such as the borders that a capture adds after the tape has had its effect."""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.video.planes import clamp

BLUEST = 4.4
"""The most chroma that any colour has for its luma."""


@kernel
def limit(chroma: NDArray, before: NDArray, luma: NDArray) -> None:
    """In place: no more colour than there was before, or than the luma can hold."""
    for plane in range(2):
        for y in range(len(luma)):
            line, old, light = chroma[plane, y], before[plane, y], luma[y]
            for x in range(len(line)):
                most = max(abs(old[x]), np.float32(BLUEST) * max(light[2 * x], light[2 * x + 1]))
                line[x] = clamp(line[x], -most, most)
