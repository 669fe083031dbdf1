"""Following a scan's holes from frame to frame by their outlines."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.film.sprockets.holes import Hole

SEARCH = 0.08
"""How far the film may lie from where it was, as a share of the scan's height."""
ENOUGH = 0.3
"""The share of the outlines across an axis that must be found again."""


def _vertex(left: float, middle: float, right: float) -> float:
    return float(np.clip((right - left) / max(2 * (2 * middle - left - right), 1e-9), -1, 1))


class Tracker:
    """Matches the slopes along one frame's holes, corners included. That holds where a hole is a faint sliver."""

    def __init__(self, luma: NDArray, holes: list[Hole]) -> None:
        height = len(luma)
        self._softness, self._reach = max(1, height / 600), max(2, round(SEARCH * height))
        near, rim = np.ones((2 * round(3 * self._softness) + 1,) * 2, np.uint8), round(5 * self._softness)
        # What lies along the border, such as the shadow of the scanner's gate, does not move with the film.
        inner = np.zeros(luma.shape, bool)
        inner[rim:-rim, rim:-rim] = True
        self._outlines: list[tuple[tuple[slice, slice], float, NDArray]] = []
        self._expected = np.zeros(2)
        for hole in holes:
            band = cv2.morphologyEx(hole.pixels.view(np.uint8), cv2.MORPH_GRADIENT, near).view(bool) & inner[hole.area]
            if band.any():
                slopes = self._slopes(luma, hole.area, 0)
                knee = 0.5 * float(np.quantile(np.hypot(*slopes)[band], 0.85)) + 1e-3
                outline = self._levelled(slopes, knee) * band
                self._outlines.append((hole.area, knee, outline))
                self._expected += np.square(outline).sum((1, 2))

    def _slopes(self, luma: NDArray, area: tuple[slice, slice], reach: int) -> NDArray:
        """(2, height, width) for an area and `reach` around it. Edges carry straight on beyond the border."""
        rows, columns = (np.arange(span.start - reach, span.stop + reach) for span in area)
        patch = cv2.GaussianBlur(luma.take(rows, 0, mode="clip").take(columns, 1, mode="clip"), None, self._softness)
        return np.stack([cv2.Sobel(patch, -1, 1, 0), cv2.Sobel(patch, -1, 0, 1)])

    @staticmethod
    def _levelled(slopes: NDArray, knee: float) -> NDArray:
        """So that a bright edge in the picture cannot outvote a faint hole."""
        return slopes / np.sqrt(np.square(slopes).sum(0) + np.float32(knee**2))

    def offset(self, luma: NDArray) -> NDArray:
        """How far right and down the holes lie in this frame, with NaN for an axis on which they do not tell."""
        scores = np.zeros((2, 2 * self._reach + 1, 2 * self._reach + 1), np.float32)
        for area, knee, outline in self._outlines:
            around = self._levelled(self._slopes(luma, area, self._reach), knee)
            for axis in (0, 1):
                scores[axis] += cv2.matchTemplate(around[axis], outline[axis], cv2.TM_CCORR)
        total = scores.sum(0)
        x, y = np.array(cv2.minMaxLoc(total[1:-1, 1:-1])[3]) + 1
        found = np.array([x + _vertex(*total[y, x - 1 : x + 2]), y + _vertex(*total[y - 1 : y + 2, x])])
        return np.where(scores[:, y, x] > ENOUGH * self._expected, found - self._reach, np.nan)
