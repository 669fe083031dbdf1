"""What the scratch detector is shown: a frame, and how it differs from those around it."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.film.scratches import motion
from vstape.film.scratches.network import INPUTS

REACH = 4
"""Frames looked at on each side."""
GAIN = 5
NEAR = slice(3, None, 3)
"""The planes that hold the difference from the nearest frame on each side, with its motion followed."""


def _shrunk(luma: NDArray, factor: int) -> NDArray:
    return cv2.resize(luma, [max(1, side // factor) for side in luma.shape[::-1]], interpolation=cv2.INTER_AREA)


def _distinct(luma: NDArray, others: Sequence[NDArray]) -> list[NDArray]:
    """Drop the repeats of a frame that a change of frame rate leaves, since they repeat its dirt too."""
    own = _shrunk(luma, 2)
    changes = [cv2.norm(_shrunk(other, 2), own, cv2.NORM_L2) for other in others[:3]]
    first = next((i for i, change in enumerate(changes) if change > 0.3 * max(changes)), 0)
    return list(others[first:])


def _deflickered(difference: NDArray) -> NDArray:
    level = cv2.medianBlur(_shrunk(np.ascontiguousarray(difference[::2, ::2]), 6), 5)
    return difference - cv2.resize(level, difference.shape[::-1])


def observe(luma: NDArray, before: Sequence[NDArray], after: Sequence[NDArray]) -> NDArray:
    """(`INPUTS`, height, width), given the luma of up to `REACH` frames on each side, nearest first."""
    planes = np.zeros((INPUTS, *luma.shape), np.float32)
    planes[0], planes[1] = luma * 2 - 1, (luma - cv2.blur(luma, (9, 1))) * 2 * GAIN
    sides = [side for side in (_distinct(luma, before), _distinct(luma, after)) if side]
    if len(sides) == 1:
        # At an end of the clip, the next frame but one stands in for the missing side.
        sides.append(sides[0][1:] or sides[0])
    target, level = motion.steadied(luma), max(float(luma.mean()), 0) + 0.05
    for i, side in enumerate(sides):
        # Dirt differs from the near frames. A lasting scratch stays put while the picture moves on in the far ones.
        near, far = (other * np.float32(level / (max(float(other.mean()), 0) + 0.05)) for other in (side[0], side[-1]))
        followed = [
            motion.moved(other, motion.positions(target, motion.steadied(other), luma.shape), smoothly=False)
            for other in (near, far)
        ]
        for j, other in enumerate([near, *followed]):
            planes[2 + 3 * i + j] = _deflickered(luma - other) * GAIN
    return planes
