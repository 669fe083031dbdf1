"""Finding a field that was captured whole lines too high or too low."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray

from vstape.video.planes import median

REACH = 4
"""Fields to each side that show the camera's path."""
FEWEST, OTHERS = 4, 2
"""How many it takes, and how many more may have hopped too."""
SAMPLED = 3
"""Blocks between those sampled."""
LEAST, FARTHEST = 0.7, 12
WHOLE = 0.3
"""Lines by which a hop may differ from a whole number."""
STEADY, STEADY_SHARE = 0.06, 0.04
"""Lines by which the fields around may stray from a smooth path, and the share of the hop by which they may too."""
ONE_SIDED = 0.25
"""That limit's share unless two lie on each side."""
HELD = 0.2
"""A path that never turns back, and has steps of under this many lines, is a tilt in held frames."""
TOGETHER = 0.5
"""Half of the picture must hop within this many lines of the rest."""


def falls(flows: Sequence[NDArray], offsets: list[int], sags: list[float]) -> dict[int, NDArray]:
    """How far down a sample of blocks lies in each neighbour, by its offset.

    Args:
        sags: The vertical flow to each in a still shot, which is half a line if its parity differs.
    """
    return {
        offset: flow[1, ::SAMPLED, ::SAMPLED].ravel() - np.float32(sag)
        for flow, offset, sag in zip(flows, offsets, sags, strict=True)
    }


def _moves_whole(heights: NDArray) -> bool:
    return median(np.abs(heights - np.float32(median(heights)))) < TOGETHER


def is_likely(own: dict[int, NDArray]) -> bool:
    """A quick test: whether a field lies off the line through its nearest or its next nearest neighbours."""
    offsets = list(own)
    pairs = zip(offsets[::2], offsets[1::2], strict=False)
    strays = ((a * own[b] - b * own[a]) / np.float32(a - b) for a, b in pairs)
    return any(abs(median(each)) > LEAST / 2 and _moves_whole(each) for each in strays)


@cache
def _fits(length: int, at: int, count: int) -> tuple[NDArray, NDArray, NDArray]:
    """For each way to keep so many of the other fields of a run: the matrix from their heights to a smooth path's,
    at them and last at this field; which are left out; and what brings their strays to a standard deviation."""
    times, fits = np.delete(np.arange(length) - at, at), []
    for kept in map(list, combinations(range(len(times)), count)):
        bends = times[kept[1]] < 0 < times[kept[-2]] and count > FEWEST
        terms, curve = np.vander(np.append(times, 0), 2 + bends), np.zeros((length, len(times)))
        curve[:, kept] = terms @ np.linalg.pinv(terms[kept])
        scale = (len(times) - 2 - bends) ** -0.5 / (1 if bends else ONE_SIDED)
        fits.append((curve, ~np.isin(range(len(times)), kept), scale))
    curves, left_out, scales = map(np.array, zip(*fits, strict=True))
    return curves, left_out, scales


def find(run: Sequence[dict[int, NDArray]], at: int) -> int:
    """How many lines down one of a run of fields lies of the others' smooth path, given each one's `falls`."""
    steps = np.array([median(a[1] - b[-1]) / 2 for a, b in pairwise(run)])
    if (abs(steps) < HELD).sum() > 1 and (steps.min() > -HELD or steps.max() < HELD):
        return 0
    path = np.cumsum([0, *steps])
    path = np.delete(path - path[at], at)
    for count in range(len(path), max(len(path) - OTHERS, FEWEST) - 1, -1):
        curves, left_out, scales = _fits(len(run), at, count)
        heights = curves @ path
        strays = path - heights[:, :-1]
        # The fields that are left out must have hopped, and not just be shaken.
        sizes = np.linalg.norm(strays - strays.round() * left_out, axis=1) * scales
        stray, lines = sizes.min(), -float(heights[sizes.argmin(), -1])
        if stray < STEADY + STEADY_SHARE * abs(lines):
            return round(lines) * (LEAST < abs(lines) < FARTHEST and abs(lines - round(lines)) < WHOLE)
    return 0
