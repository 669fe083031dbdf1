"""From the scratch detector's logits to a mask."""

import cv2
import numpy as np
from numpy.typing import NDArray

FASTEST = 56
"""Pixels a frame."""
LARGEST = 32


def _likeness(patch: NDArray, difference: NDArray, left: int, top: int) -> NDArray:
    """For each displacement, how well another frame holds what this one has at the patch: 1 at best."""
    around = difference[top : top + len(patch) + 2 * FASTEST, left : left + patch.shape[1] + 2 * FASTEST]
    # Against another background the same spot may stand out more.
    peak = np.abs(patch).max()
    return 1 - cv2.matchTemplate(around.clip(-peak, peak), -patch, cv2.TM_SQDIFF) / (np.square(patch).sum() + 1e-6)


def _flies(patch: NDArray, sides: list[NDArray], left: int, top: int) -> bool:
    """Whether a spot was somewhere a frame ago, and is as far on the other side a frame later, like a ball."""
    first, *others = (_likeness(patch, side, left, top) for side in sides)
    for other in others:
        first = np.minimum(first, cv2.dilate(other[::-1, ::-1], np.ones((7, 7), np.uint8)))
    return bool(first.max() > (0.35 if others else 0.6))


def accepted(logits: NDArray, bar: float, differences: list[NDArray]) -> NDArray:
    """The patches of plausible pixels that are likely enough as a whole, less small moving objects.

    Taking a patch whole leaves no faint rim to be copied into the repair. Taking a large one wrongly does more harm.

    Args:
        differences: The frame minus each motion-compensated neighbour.
    """
    plausible = logits > bar
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(plausible.view(np.uint8))
    areas, totals = (np.bincount(labels[plausible], values, count) for values in (None, logits[plausible]))
    taken = totals > areas * (bar + 0.6 + 0.5 * np.log(np.maximum(areas / 10, 1)))
    sides = [np.pad(difference, FASTEST + 2) for difference in differences]
    for label in np.flatnonzero(taken & (areas >= 10) & (boxes[:, 2:4].max(1) <= LARGEST)) if sides else ():
        left, top, width, height = boxes[label, :4].tolist()
        area = slice(top, top + height), slice(left, left + width)
        # What differs from every neighbour is the spot itself.
        patch = np.median([np.zeros((height, width), np.float32), *(side[area] for side in (differences * 2)[:2])], 0)
        taken[label] = not _flies(np.pad(patch * (labels[area] == label), 2), sides, left, top)
    return taken[labels]
