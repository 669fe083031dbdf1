"""The outline of a sprocket hole, as points that are each looked for along their normal."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.film.sprockets.holes import Hole

SPACING, NEIGHBOURS = 2, 2
"""The pixels between points, and the spread in points of an average along the outline."""
GATE_SHADOW = 0.018
"""The scanner's gate may shade this share of the height along the border. That edge does not move with the film."""
FACING = 0.8
"""The cosine at which a point faces the border."""


class Outline(NamedTuple):
    points: NDArray
    """(point, 2): right and down, in order around the hole. A pixel's middle is at a whole number."""
    normals: NDArray
    """Out of the hole."""


def along(values: NDArray, spread: float = NEIGHBOURS) -> NDArray:
    """(point, n) values, averaged with those of the neighbouring points."""
    return cv2.GaussianBlur(values, (1, 0), 0, sigmaY=spread, borderType=cv2.BORDER_REPLICATE)


def outline_of(hole: Hole, limits: NDArray, softness: float) -> Outline:
    """Given the scan's width and height, and how many of its pixels count as one."""
    contours, _ = cv2.findContours(hole.pixels.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    ring = max(contours, key=len)[:, 0] + np.array([hole.area[1].start, hole.area[0].start], np.float32)
    count = len(ring)
    ring = along(np.tile(ring, (3, 1)), SPACING * softness)
    tangents = np.gradient(ring, axis=0)
    normals = tangents[:, ::-1] * (-1, 1) / (np.hypot(*tangents.T)[:, None] + 1e-9)
    taken = slice(count, 2 * count, round(SPACING * softness))
    points, normals = ring[taken] + normals[taken] / 2, normals[taken]
    room = np.where(normals < 0, points, limits - 1 - points)
    shaded = ((abs(normals) > FACING) & (room < GATE_SHADOW * limits[1])).any(1)
    # Starting at a gap keeps the rest in one run.
    kept = np.roll(np.arange(len(points)), -int(shaded.argmax()))
    kept = kept[~shaded[kept]]
    return Outline(points[kept], normals[kept])
