"""Measuring the distance from frame to frame, where a scan shows part of the next, which is much the same picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

SEARCHED = 0.15
"""The share by which the pitch may differ from what the holes suggest."""
COLUMNS, SOFTENING = 64, 1.0
BORDER, LEAST_OVERLAP = 4, 0.025
"""Lines left out at the scan's top and bottom, and the share of a frame that must be seen twice."""
FAINT = 0.004
"""Slopes, a line, count alike above about this, so that one hard edge does not decide."""
ALIKE, PROMINENCE, PEAK_WIDTH = 0.3, 1.5, 0.015
"""The least correlation, and how many times the best that is over this share of a frame away."""


def _slopes(luma: NDArray, columns: slice) -> NDArray:
    narrow = cv2.resize(luma[BORDER:-BORDER, columns], (COLUMNS, len(luma) - 2 * BORDER), interpolation=cv2.INTER_AREA)
    slopes = np.diff(cv2.GaussianBlur(narrow, (1, 0), 0, sigmaY=SOFTENING), axis=0)
    return slopes / (abs(slopes) + FAINT)


def measured(lumas: list[NDArray], columns: slice, expected: float) -> int | None:
    """The pitch in lines, from the picture's columns in some frames, or None if they do not tell."""
    longest = min(expected * (1 + SEARCHED), len(lumas[0]) - 2 * BORDER - LEAST_OVERLAP * expected)
    lags = np.arange(round(expected * (1 - SEARCHED)), int(longest))
    if not len(lags) or not lumas[0][:, columns].size:
        return None
    lines = np.hstack([_slopes(luma, columns) for luma in lumas])
    pairs = ((lines[:-lag].ravel(), lines[lag:].ravel()) for lag in lags)
    scores = np.array([a @ b / np.sqrt((a @ a) * (b @ b) + FAINT) for a, b in pairs])
    best = int(scores.argmax())
    rival = scores[abs(lags - lags[best]) > PEAK_WIDTH * expected].max(initial=0)
    return int(lags[best]) if 0 < best < len(lags) - 1 and scores[best] > max(ALIKE, PROMINENCE * rival) else None


def continued(luma: NDArray, pitch: int, lines: int) -> NDArray:
    """With so many more lines above and below, as the film would have them."""
    return np.vstack([luma[pitch - lines : pitch], luma, luma[-pitch:][:lines]])
