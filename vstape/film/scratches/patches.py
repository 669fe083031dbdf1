"""From the scratch detector's logits to a mask."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.film.scratches.detection import LONE, NEAR, SPREAD, Observation
from vstape.film.scratches.flight import LARGEST, flying
from vstape.film.scratches.poles import passing

SURER, SURER_WITH_SIZE, SMALL = 0.6, 0.5, 10
"""How far a patch's mean logit must be above the bar, and how much more for each e-fold of its area over `SMALL`."""
SURER_AT_ENDS = 1.0
SURER_IN_DISPUTE, AGREED, GRAIN = 2.0, 0.04, 1.5
"""And for each e-fold by which the other frames differ from each other there, over this and so many times the usual."""
RIM_WEIGHT = 0.05
FLURRY, FLURRY_SHARE = 4, 0.35
"""So many of a frame's light or dark spots must be in flight, and this share of them, for all to be spared."""
STEEP, PLAIN, UNCHANGED = 3, 0.5, 0.1
"""Sharp damage ends where the logit falls this far in a pixel, and the difference from the first to the second."""
SLENDER = 4
"""A patch this many times as tall as it is thick is a scratch, which needs no other frame to tell it."""
AROUND = 6
UNREST, USUAL_UNREST = 0.3, 2.5
"""Motion has failed if the change around a patch is over this share of its own, and this many times the frame's."""


def _unsettled(seen: Observation, labels: NDArray, label: int, box: list[int], usual: list[float]) -> bool:
    """Whether the picture around a patch changes too, as it does around a waving hand and not around dirt."""
    left, top, width, height, size = box
    if size <= SMALL or height * height > SLENDER * size:
        return False
    area = tuple(slice(max(at - AROUND, 0), at + side + AROUND) for at, side in ((top, height), (left, width)))
    inside, outside = ((labels[area] == each).view(np.uint8) for each in (label, 0))
    for plane, level in zip(NEAR, usual, strict=True):
        squares = np.square(seen.planes[plane][area])
        own, around = (cv2.mean(squares, mask)[0] ** 0.5 for mask in (inside, outside))
        if around <= max(UNREST * own, USUAL_UNREST * level):
            return False
    return True


def _dispute(seen: Observation, plausible: NDArray, owners: NDArray, boxes: NDArray) -> NDArray:
    """For each patch. Other frames agree on what lies under dirt, and not where a hand or a hoof is on the move."""
    spread, weights = seen.planes[SPREAD], np.square(seen.planes[LONE][plausible])
    totals, shares = (np.bincount(owners, values, len(boxes)) for values in (weights * spread[plausible], weights))
    usual = AGREED + GRAIN * np.median(spread[::AROUND, ::AROUND])
    # A lasting scratch is in those frames too.
    slenderness = np.square(boxes[:, cv2.CC_STAT_HEIGHT]) / (SLENDER * boxes[:, cv2.CC_STAT_AREA].clip(1))
    return np.log((totals / (shares + 1e-9) / usual / slenderness.clip(1)).clip(1))


def _spill(logits: NDArray, seen: Observation) -> NDArray:
    """The pixels beside sharp damage that other frames show to be sound."""
    contrast = abs(seen.planes[LONE])
    beside = (cv2.dilate(logits, None) > logits + STEEP) & (cv2.dilate(contrast, None) > PLAIN)
    return beside & (contrast < UNCHANGED)


def accepted(logits: NDArray, bar: float, seen: Observation) -> NDArray:
    """The patches of plausible pixels that are likely enough as a whole, less things that move.

    Taking a patch whole leaves no faint rim to be copied into the repair. Taking a large one wrongly does more harm.
    """
    plausible = logits > bar
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(plausible.view(np.uint8))
    owners, lone = labels[plausible], seen.planes[LONE][plausible]
    # A patch is judged mostly by the pixels that would change most, and not by its rim.
    weights = abs(lone) + RIM_WEIGHT
    areas, shares, totals, contrasts = (
        np.bincount(owners, values, count) for values in (None, weights, weights * logits[plausible], lone)
    )
    needed = bar + SURER + SURER_WITH_SIZE * np.log(np.maximum(areas / SMALL, 1)) + SURER_AT_ENDS * seen.one_way
    needed += SURER_IN_DISPUTE * _dispute(seen, plausible, owners, boxes)
    taken = totals > shares * needed
    flies = flying(seen, labels, boxes, taken)
    small = taken & (boxes[:, 2:4].max(1) <= LARGEST)
    for alike in (small & (contrasts > 0), small & (contrasts < 0)):
        # In a snowfall, the flakes that could not be followed are no dirt either.
        if flies[alike].sum() >= max(FLURRY, FLURRY_SHARE * alike.sum()):
            flies |= alike
    taken &= ~flies
    taken &= ~passing(seen, labels, boxes, taken)
    usual = [float(np.median(abs(seen.planes[plane, ::AROUND, ::AROUND]))) for plane in NEAR]
    for label in np.flatnonzero(taken).tolist():
        taken[label] = not _unsettled(seen, labels, label, boxes[label].tolist(), usual)
    plausible[plausible] = taken[owners]
    return plausible & ~_spill(logits, seen)
