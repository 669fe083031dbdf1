"""Telling dirt from a part of something that moves too freely to follow, such as a hand, a hoof or a wing."""

from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.film.scratches.detection import GAIN, LONE, NEAR, SPREAD, Observation
from vstape.film.scratches.flight import FASTEST

SMALL, LARGE = 10, 100
"""Areas of patches, in pixels."""
SLENDER, SCRATCH = 4, 10
"""A patch this many times as tall as it is thick may be a scratch, and at this many it is."""
THIN, THICK = 4, 12
"""Pixels: the least thickness of a limb, and the most of a scratch."""
AROUND, RIM = 6, 3
AGREED, GRAIN = 0.008 * GAIN, 1.5
"""Other frames agree if they differ by no more than this, plus so many times what they usually do."""
UNREST, USUAL_UNREST = 0.3, 2.5
"""Motion has failed if the change around a patch is over this share of its own, and this many times the frame's."""
ONWARD, PLAIN, ATTACHED = 0.5, 0.1 * GAIN, 0.015
"""A patch goes on where this share of its contrast, and at least this much, lies on this share of its rim."""
DISPLACED = 0.5
"""The share of a patch that other frames must hold nearby."""

type Patch = tuple[NDArray, NDArray, NDArray]
"""The planes around a patch, its mask, and that of what is in no patch."""


def dispute(seen: Observation, pixels: tuple[NDArray, NDArray], owners: NDArray, boxes: NDArray) -> NDArray:
    """For each patch, by how many e-folds the other frames disagree about what is under it. Under dirt they agree."""
    spread, weights = seen.planes[SPREAD], np.square(seen.planes[LONE][pixels])
    totals, shares = (np.bincount(owners, values, len(boxes)) for values in (weights * spread[pixels], weights))
    usual = AGREED + GRAIN * np.median(spread[::AROUND, ::AROUND])
    # A lasting scratch is in those frames too.
    slenderness = np.square(boxes[:, cv2.CC_STAT_HEIGHT]) / (SLENDER * boxes[:, cv2.CC_STAT_AREA].clip(1))
    return np.log((totals / (shares + 1e-9) / usual / slenderness.clip(1)).clip(1))


def _around(seen: Observation, labels: NDArray, label: int, box: list[int], reach: int) -> Patch:
    left, top, width, height, _ = box
    area = tuple(slice(max(at - reach, 0), at + side + reach) for at, side in ((top, height), (left, width)))
    return seen.planes[:, *area], (labels[area] == label).view(np.uint8), (labels[area] == 0).view(np.uint8)


def _unsettled(patch: Patch, usual: list[float]) -> bool:
    """Whether the picture around a patch changes too."""
    planes, *masks = patch
    for plane, level in zip(NEAR, usual, strict=True):
        squares = np.square(planes[plane])
        own, around = (cv2.mean(squares, mask)[0] ** 0.5 for mask in masks)
        if around <= max(UNREST * own, USUAL_UNREST * level):
            return False
    return True


def _swings(patch: Patch) -> bool:
    """Whether what no other frame has goes on beyond a patch, or each frame beside it has as much nearby."""
    planes, inside, outside = patch
    contrast, rim = cv2.mean(planes[LONE], inside)[0], cv2.dilate(inside, None, iterations=RIM) & outside
    sign, least = np.float32(np.sign(contrast)), max(ONWARD * abs(contrast), PLAIN)
    onward = (planes[LONE] * sign > least).view(np.uint8)
    if cv2.mean(onward, rim)[0] > ATTACHED:
        return True
    elsewhere = min(np.count_nonzero(planes[plane] * sign < -least) for plane in NEAR)
    return bool(elsewhere > DISPLACED * max(cv2.countNonZero(onward & inside), LARGE))


def moving(seen: Observation, labels: NDArray, boxes: NDArray, asked: NDArray) -> NDArray:
    """Which of the `asked` among OpenCV's connected components belong to something that moves."""
    usual = [float(np.median(abs(seen.planes[plane, ::AROUND, ::AROUND]))) for plane in NEAR]
    limbs = asked & (boxes[:, cv2.CC_STAT_AREA] > SMALL)
    for label in np.flatnonzero(limbs).tolist():
        *_, width, height, size = box = boxes[label].tolist()
        around, length = partial(_around, seen, labels, label, box), max(width, height)
        slenderness, is_large = height * height / size, size >= max(LARGE, THIN * length)
        is_scratch = slenderness >= SCRATCH and size <= THICK * height
        limbs[label] = (slenderness <= SLENDER and _unsettled(around(AROUND), usual)) or (
            is_large and not is_scratch and _swings(around(min(length, FASTEST)))
        )
    return limbs
