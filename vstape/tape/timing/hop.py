"""Finding a field that was captured whole lines too high or too low."""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.tape.picture import NEIGHBOURS
from vstape.video.planes import median

STRAIGHT = 0.15
"""Lines by which the neighbours may stray from steady motion."""
STILL = 0.05
"""The same where the evidence is thinner: all are on one side, or one has hopped too."""
WHOLE = 0.2
"""Lines by which a hop may differ from a whole number."""
FARTHEST = 12
SAMPLED = 3
"""Blocks between those sampled."""
TOGETHER = 0.5
"""Half of the picture must move within this many lines of the rest."""


def _is_whole(lines: float) -> bool:
    return abs(lines - round(lines)) < WHOLE


@kernel
def _line(flows: NDArray, offsets: NDArray, sags: NDArray, first: int, last: int) -> tuple[float, float, NDArray]:
    """The hop that steady motion between two guides implies, its spread, and how far each guide strays from that."""
    count, blocks = flows.shape
    hops, strays, found = np.empty(blocks, np.float32), np.empty((count, blocks), np.float32), np.empty(count)
    for block in range(blocks):
        start = flows[first, block] - sags[first]
        speed = (flows[last, block] - sags[last] - start) / (offsets[last] - offsets[first])
        hops[block] = speed * offsets[first] - start
        for guide in range(count):
            strays[guide, block] = flows[guide, block] - sags[guide] + hops[block] - speed * offsets[guide]
    for guide in range(count):
        found[guide] = abs(median(strays[guide]))
    hop = median(hops)
    for block in range(blocks):
        hops[block] = abs(hops[block] - hop)
    return hop, median(hops), found


def find(flows: list[NDArray], offsets: list[int], sags: list[float]) -> int:
    """How many lines down a field lies of where its neighbours' steady motion puts it.

    Args:
        sags: The vertical flow to each neighbour in a still shot, which is half a line if its parity differs.
    """
    if len(flows) < NEIGHBOURS:
        return 0
    down = np.array([flow[1, ::SAMPLED, ::SAMPLED].ravel() for flow in flows])
    order, both_sides, found = np.argsort(offsets).tolist(), min(offsets) < 0 < max(offsets), 0
    for first, last in ((0, 3), (0, 2), (1, 3)):
        hop, spread, strays = _line(down, np.array(offsets), np.array(sags), order[first], order[last])
        *_, second, worst = sorted(strays)
        if worst < (STRAIGHT if both_sides else STILL) or (second < STILL and worst > 1 - WHOLE and _is_whole(worst)):
            if abs(hop) < 1 - WHOLE:
                return 0
            found = found or round(hop) * (_is_whole(hop) and spread < TOGETHER and abs(hop) < FARTHEST)
    return found
