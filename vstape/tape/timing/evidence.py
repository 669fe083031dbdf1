"""Measurements of how far each scan line is displaced. Each is often wrong; the aligner learns when."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.tape.picture import Guide, Picture
from vstape.tape.timing import blanking, correlation
from vstape.tape.timing.blanking import Blanking
from vstape.video import motion
from vstape.video.planes import median
from vstape.video.warping import warp

GUIDES = 4
"""The two nearest pictures, then the next two or two references."""
PAIRS, SIDES, UNMOVED = GUIDES, GUIDES + 2, GUIDES + 4
TRACKS = UNMOVED + 1
"""Estimates of a line's shift: from each guide, from each pair of guides, from each side's blanking, and zero."""
LAGS = (1, 2)
"""A line is also compared with the lines this far above it."""
CAUTION = {True: 0.01, False: 0.02}
"""Against large shifts, in the first pass and in later ones."""
COLUMN_STEP = 3
"""Blocks between those sampled for a row's common motion."""

MATCH = len(correlation.CUES)
GUIDE_CUES = *correlation.CUES, "stray motion", "direction", "distance", "exists"
GENERAL_CUES = "near top", "near bottom", "detail", "change from above", "first pass"
GUIDE_STATE = "other parity", "shift made"
_SIZES = {
    "lags": len(LAGS) * MATCH,
    "guides": GUIDES * len(GUIDE_CUES),
    "edges": 4,
    "general": len(GENERAL_CUES),
    "more edges": 2 * len(blanking.CUES) - 4,
    "guide state": GUIDES * len(GUIDE_STATE),
    "is field": 1,
}
CUES = sum(_SIZES.values())
ROWS = {
    name: slice(stop - size, stop)
    for (name, size), stop in zip(_SIZES.items(), np.cumsum(list(_SIZES.values())), strict=True)
}
"""Where each group of cues lies."""


class Evidence[T](NamedTuple):
    """The last axis of each is the line."""

    shifts: T
    """As found so far. The others are what they would be before any correction."""
    tracks: T
    exists: T
    """Whether there is such a track."""
    steps: T
    """The shift, less that of the line each of `LAGS` above."""
    cues: T


@kernel
def _common_motion(across: NDArray, texture: NDArray) -> tuple[NDArray, NDArray]:
    """The horizontal flow that most of each row of blocks shares, and how far the row strays from it."""
    flow = across[:, COLUMN_STEP // 2 :: COLUMN_STEP].copy()
    rows, columns = flow.shape
    common, stray = np.empty(rows, np.float32), np.empty(rows, np.float32)
    column, contrast = np.empty(rows, np.float32), np.empty(columns, np.float32)
    for row in range(rows):
        common[row] = median(flow[row])
    for x in range(columns):
        # What a column has in every row is zoom or depth.
        for row in range(rows):
            column[row] = flow[row, x] - common[row]
        usual = median(column)
        for row in range(rows):
            flow[row, x] -= usual
    for row in range(rows):
        for x in range(columns):
            contrast[x] = abs(texture[motion.MARGIN + row, motion.MARGIN + x * COLUMN_STEP + COLUMN_STEP // 2]) + 0.004
        shared = median(flow[row])
        for _ in range(2):
            sums = weights = 0.0
            for x in range(columns):
                weight = contrast[x] / (abs(flow[row, x] - shared) + 0.3)
                sums, weights = sums + weight * flow[row, x], weights + weight
            shared = sums / weights
        sums = weights = 0.0
        for x in range(columns):
            sums, weights = sums + contrast[x] * abs(flow[row, x] - shared), weights + contrast[x]
        common[row], stray[row] = shared, sums / weights
    return common, stray


@kernel
def _against_guide(
    own: correlation.Edges,
    texture: NDArray,
    luma: NDArray,
    flow: NDArray,
    offset: int,
    caution: float,
    track: NDArray,
    cues: NDArray,
) -> None:
    moved = np.empty_like(luma)
    # Warping a guide's edges instead would be quicker, but then the aligner bends the lines of a flash.
    warp(luma, flow, moved)
    correlation.match(own, correlation.edges(moved), 0, caution, track, cues)
    common, stray = _common_motion(flow[0], texture)
    for y in range(len(track)):
        track[y] -= common[y // motion.BLOCK]
        cues[MATCH, y] = math.log(stray[y // motion.BLOCK] + 0.05) / 2
        cues[MATCH + 1, y], cues[MATCH + 2, y], cues[MATCH + 3, y] = np.sign(offset), math.log(abs(offset)), 1


@kernel
def _against_itself(
    luma: NDArray,
    own: correlation.Edges,
    shifts: NDArray,
    caution: float,
    steps: NDArray,
    cues: NDArray,
    general: NDArray,
) -> None:
    height, width = luma.shape
    for index, lag in enumerate(LAGS):
        correlation.match(own, own, lag, caution, steps[index], cues[index * MATCH :])
        for y in range(height):
            steps[index, y] += shifts[y] - shifts[y - lag]
    for y in range(height):
        line, above, change = luma[y], luma[y - 1], np.float32(0)
        for x in range(width):
            change += abs(line[x] - above[x])
        general[0, y], general[1, y] = math.exp(-y / 30), math.exp((y - height) / 10)
        general[2, y] = math.log(own[2][y, 0] ** 2 / width + 1e-4) / 2 + 2
        general[3, y] = math.log(change / width + 0.002) + 4


def gather(
    picture: Picture, edges: Blanking, guides: list[Guide], flows: list[NDArray], first: bool
) -> Evidence[NDArray]:
    """Measure the line shifts of a picture that has been corrected so far.

    Args:
        guides: Up to `GUIDES`, with `flows` to them.
        first: Whether lines may still be far out.
    """
    shifts, height, own = picture.timing.shifts, len(picture.luma), correlation.edges(picture.luma)
    tracks, exists, steps, cues = (np.zeros((rows, height), np.float32) for rows in (TRACKS, TRACKS, len(LAGS), CUES))
    general, guide_cues = cues[ROWS["general"]], cues[ROWS["guides"]].reshape(GUIDES, -1, height)
    guide_state = cues[ROWS["guide state"]].reshape(GUIDES, -1, height)
    _against_itself(picture.luma, own, shifts, CAUTION[first], steps, cues[ROWS["lags"]], general)
    general[-1], cues[ROWS["is field"]] = first, picture.is_field
    cues[ROWS["edges"]], cues[ROWS["more edges"]] = edges.cues[:4], edges.cues[4:]
    tracks[SIDES:UNMOVED], exists[SIDES:], exists[: len(guides)] = edges.tracks, 1, 1

    texture = picture.pyramid[motion.EIGHTH]
    for slot, ((other, offset, _), flow) in enumerate(zip(guides, flows, strict=True)):
        _against_guide(own, texture, other.luma, flow, offset, CAUTION[first], tracks[slot], guide_cues[slot])
        guide_state[slot, 0], guide_state[slot, 1] = (
            picture.is_field and offset % 2,
            np.log1p(np.abs(other.timing.shifts)),
        )
    tracks[: len(guides)] += shifts
    for pair in range(len(guides) // 2):
        # Steady motion grows with distance in time and a line's shift does not, so two guides separate them.
        a, b = guides[2 * pair].offset, guides[2 * pair + 1].offset
        if a != b:
            tracks[PAIRS + pair], exists[PAIRS + pair] = (a * tracks[2 * pair + 1] - b * tracks[2 * pair]) / (a - b), 1
    return Evidence(shifts, tracks, exists, steps, cues)
