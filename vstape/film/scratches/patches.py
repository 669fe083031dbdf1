"""From the scratch detector's logits to a mask."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.film.scratches.detection import LONE, Observation
from vstape.film.scratches.flight import LARGEST, flying
from vstape.film.scratches.limbs import SMALL, dispute, moving
from vstape.film.scratches.poles import passing
from vstape.runtime.kernels import kernel

SURER, SURER_WITH_SIZE = 0.6, 0.5
"""How far a patch's mean logit must be above the bar, and how much more for each e-fold of its area over `SMALL`."""
SURER_AT_ENDS, SURER_IN_DISPUTE = 1.0, 2.0
"""And at an end of a shot, and for each unit of `dispute`."""
RIM_WEIGHT = 0.05
FLURRY, FLURRY_SHARE = 4, 0.35
"""So many of a frame's light or dark spots must be in flight, and this share of them, for all to be spared."""
STEEP, PLAIN, UNCHANGED = 3, 0.5, 0.1
"""Sharp damage ends where the logit falls this far in a pixel, and the difference from the first to the second."""


@kernel
def _boxes(owners: NDArray, ys: NDArray, xs: NDArray, count: int) -> NDArray:
    """OpenCV's statistics of connected components, which it is slow to give. Pixels come from the top down."""
    boxes = np.zeros((count, 5), np.int32)
    for i in range(len(owners)):
        box, y, x = boxes[owners[i]], ys[i], xs[i]
        left, top, width = (box[0], box[1], box[2]) if box[4] else (np.int32(x), np.int32(y), np.int32(1))
        box[0], box[1], box[2], box[3] = min(left, x), top, max(left + width, x + 1) - min(left, x), y + 1 - top
        box[4] += 1
    return boxes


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
    count, labels = cv2.connectedComponents(plausible.view(np.uint8))
    pixels = np.divmod(np.flatnonzero(plausible), plausible.shape[1])
    owners, lone = labels[pixels], seen.planes[LONE][pixels]
    boxes = _boxes(owners, *pixels, count)
    # A patch is judged mostly by the pixels that would change most, and not by its rim.
    weights = abs(lone) + RIM_WEIGHT
    shares, totals, contrasts = (np.bincount(owners, each, count) for each in (weights, weights * logits[pixels], lone))
    areas = boxes[:, cv2.CC_STAT_AREA]
    needed = bar + SURER + SURER_WITH_SIZE * np.log(np.maximum(areas / SMALL, 1)) + SURER_AT_ENDS * seen.one_way
    needed += SURER_IN_DISPUTE * dispute(seen, pixels, owners, boxes)
    taken = totals > shares * needed
    flies = flying(seen, labels, boxes, taken)
    small = taken & (boxes[:, 2:4].max(1) <= LARGEST)
    for alike in (small & (contrasts > 0), small & (contrasts < 0)):
        # In a snowfall, the flakes that could not be followed are no dirt either.
        if flies[alike].sum() >= max(FLURRY, FLURRY_SHARE * alike.sum()):
            flies |= alike
    taken &= ~flies
    taken &= ~passing(seen, labels, boxes, taken)
    taken &= ~moving(seen, labels, boxes, taken)
    plausible[pixels] = taken[owners]
    return plausible & ~_spill(logits, seen)
