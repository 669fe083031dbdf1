"""Frames of film made ready to compare, and which of them only repeat another."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.video.motion import BLOCK, estimate, pyramid
from vstape.video.planes import halve

DARKEST, STANDARD = 0.1, 0.55
"""Motion is estimated at a standard brightness, so that flicker does not look like movement."""
REPEAT_SHARE, REPEAT_CHANGE = 0.3, 0.01
"""A repeat changes by less than this share of a new frame's change, and by less than this mean level."""


def padded(plane: NDArray) -> NDArray:
    """With its edges repeated to fill whole blocks."""
    below, right = (-side % BLOCK for side in plane.shape)
    if below or right:
        return cv2.copyMakeBorder(plane, 0, below, 0, right, cv2.BORDER_REPLICATE)
    return np.ascontiguousarray(plane)


class Picture:
    """A frame's or a field's luma, `padded`."""

    def __init__(self, luma: NDArray) -> None:
        self.luma = padded(luma)
        self.half = halve(self.luma)
        self.level = max(float(self.half.mean()), 0) + DARKEST
        self._pyramid = pyramid(self.luma * np.float32(STANDARD / self.level))

    def flow_to(self, other: Picture, finest: int) -> NDArray:
        return estimate(self._pyramid, other._pyramid, finest)


def distinct(reel: Sequence[Picture], at: int) -> list[list[int]]:
    """The positions before and after one in a reel, nearest first, less any side that has none.

    The repeats that a change of frame rate leaves are skipped, since they repeat the dirt too.
    """
    changes = [cv2.norm(a.half, b.half, cv2.NORM_L1) / a.half.size for a, b in pairwise(reel)]
    # The largest change may be a cut.
    least = min(REPEAT_SHARE * sorted(changes)[-2:][0], REPEAT_CHANGE) if changes else 0
    before, after = range(at - 1, -1, -1), range(at + 1, len(reel))
    sides = (
        [other for other in before if changes[other] >= least] or list(before),
        [other for other in after if changes[other - 1] >= least] or list(after),
    )
    return [side for side in sides if side]
