"""Giving back the colour that the lines after the head switch lose."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.tape.chroma import gamut
from vstape.tape.timing.passes import HEAD_SWITCH

TORN = 3.0
"""Pixels from the lines above."""
SOUND_LINES = 3
SMOOTHING = 9, 1
FAINTEST = 0.015
"""With less colour than this above, there is nothing to go by."""
SOUND_SHARE = 0.75
"""A line with this much of the colour above has lost none."""


def recoloured(chroma: NDArray, luma: NDArray, shifts: NDArray, strength: float) -> NDArray:
    """The picture is straight, and `shifts` tell which lines were torn."""
    torn = np.flatnonzero(np.abs(shifts[-HEAD_SWITCH:] - shifts[-HEAD_SWITCH - 1]) > TORN)
    if not len(torn):
        return chroma
    first = len(shifts) - HEAD_SWITCH + torn[0]
    above = cv2.blur(chroma[:, first - SOUND_LINES : first].mean(1), SMOOTHING)
    if (energy := np.square(above).mean()) < FAINTEST**2:
        return chroma
    lines = chroma[:, first:]
    kept = ((lines * above[:, None]).mean((0, 2)) / energy).clip(0, 1)
    # A change of scenery gives other colours, and a loss gives none.
    faded = (kept < SOUND_SHARE) & (np.square(lines).mean((0, 2)) < SOUND_SHARE**2 * energy)
    result = chroma.copy()
    result[:, first:] += ((1 - kept) * faded * strength)[:, None] * above[:, None]
    gamut.limit(result, chroma, luma)
    return result
