"""Finding a field that was captured whole lines too high or too low."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.video.planes import median

STRAIGHT = 0.16
"""Lines by which three neighbours may stray from steady motion."""
WHOLE = 0.25
"""Lines by which a hop may differ from a whole number."""
FARTHEST = 12
SAMPLED = 3
"""Blocks between those sampled."""
TOGETHER = 0.5
"""Half of the picture must move within this many lines of the rest."""


@kernel
def _steady(flows: NDArray, offsets: NDArray, sags: NDArray) -> tuple[float, float, float]:
    """For three guides in order of time: the hop that steady motion implies, its spread, and the middle one's stray."""
    _, rows, columns = flows.shape
    hops, strays = np.empty(rows * columns, np.float32), np.empty(rows * columns, np.float32)
    for y in range(rows):
        for x in range(columns):
            first, middle, last = flows[0, y, x] - sags[0], flows[1, y, x] - sags[1], flows[2, y, x] - sags[2]
            speed = (last - first) / (offsets[2] - offsets[0])
            hops[y * columns + x] = speed * offsets[0] - first
            strays[y * columns + x] = middle - first - speed * (offsets[1] - offsets[0])
    hop, stray = median(hops), median(strays)
    for index in range(len(hops)):
        hops[index] = abs(hops[index] - hop)
    return hop, median(hops), abs(stray)


def find(flows: list[NDArray], offsets: list[int], sags: list[float]) -> int:
    """How many lines down a field lies of where its neighbours' steady motion puts it. One of them may have hopped too.

    Args:
        sags: The vertical flow to each neighbour in a still shot, which is half a line if its parity differs.
    """
    order, found = sorted(range(len(flows)), key=offsets.__getitem__), []
    down = np.array([flow[1, ::SAMPLED, ::SAMPLED] for flow in flows])
    for three in map(list, combinations(order, 3)):
        hop, spread, stray = _steady(down[three], np.take(offsets, three), np.take(sags, three))
        if stray < STRAIGHT:
            if abs(hop) < 1 - WHOLE:
                return 0
            found.append(
                (stray, round(hop) * (abs(hop - round(hop)) < WHOLE and spread < TOGETHER and abs(hop) < FARTHEST))
            )
    return min(found)[1] if found else 0
