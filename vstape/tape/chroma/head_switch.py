"""Giving back the colour that the lines after the head switch lose."""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.tape.chroma import gamut
from vstape.tape.timing.passes import HEAD_SWITCH
from vstape.video.planes import clamp

TORN = 3.0
"""Pixels from the lines above."""
SOUND_LINES = 3
SMOOTHING = 4
"""Samples to each side."""
FAINTEST = 0.015
"""With less colour than this above, there is nothing to go by."""
SOUND_SHARE = 0.75
"""A line with this much of the colour above has lost none."""


@kernel
def _recoloured(chroma: NDArray, luma: NDArray, first: int, strength: float) -> NDArray:
    above, width = np.zeros((2, chroma.shape[2]), np.float32), chroma.shape[2]
    for plane, line, x in np.ndindex(2, SOUND_LINES, width):
        for other in range(x - SMOOTHING, x + SMOOTHING + 1):
            above[plane, x] += chroma[plane, first - 1 - line, width - 1 - abs(width - 1 - abs(other))]
    above /= SOUND_LINES * (2 * SMOOTHING + 1)
    energy = (above * above).mean()
    if energy < FAINTEST**2:
        return chroma
    result = chroma.copy()
    for y in range(first, len(luma)):
        kept = clamp((chroma[:, y] * above).mean() / energy, 0.0, 1.0)
        # A change of scenery gives other colours, and a loss gives none.
        if kept < SOUND_SHARE and (chroma[:, y] * chroma[:, y]).mean() < SOUND_SHARE**2 * energy:
            result[:, y] += (1 - kept) * strength * above
    gamut.limit(result, chroma, luma)
    return result


def recoloured(chroma: NDArray, luma: NDArray, shifts: NDArray, strength: float) -> NDArray:
    """The picture is straight, and `shifts` tell which lines were torn."""
    above, *lowest = shifts[-HEAD_SWITCH - 1 :].tolist()
    torn = [y for y, shift in enumerate(lowest, len(shifts) - HEAD_SWITCH) if abs(shift - above) > TORN]
    return _recoloured(chroma, luma, torn[0], strength) if torn else chroma
