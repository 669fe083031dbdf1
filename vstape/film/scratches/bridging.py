"""Interpolating across marked pixels: a first guess, and a stand-in wherever marked values must not be read."""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel


@kernel
def bridge(plane: NDArray, marked: NDArray) -> None:
    """Set each marked pixel from the nearest unmarked ones in its row and column, or to zero if there are none."""
    height, width = plane.shape
    ys, xs = np.nonzero(marked)
    totals, weights = np.zeros(len(ys)), np.zeros(len(ys))
    for dy, dx in ((0, 1), (1, 0), (0, -1), (-1, 0)):
        # For each row or column, the unmarked pixel that came before its current run of marked ones.
        anchors = np.zeros(max(height, width), np.int64)
        for step in range(len(ys)):
            i = step if dy + dx > 0 else len(ys) - 1 - step
            y, x = ys[i] - dy, xs[i] - dx
            line = xs[i] if dy else ys[i]
            if not (0 <= y < height and 0 <= x < width):
                anchors[line] = -1
            elif not marked[y, x]:
                anchors[line] = y if dy else x
            if anchors[line] >= 0:
                y, x = (anchors[line], xs[i]) if dy else (ys[i], anchors[line])
                weight = 1 / (abs(ys[i] - y) + abs(xs[i] - x))
                totals[i] += weight * plane[y, x]
                weights[i] += weight
    for i in range(len(ys)):
        plane[ys[i], xs[i]] = totals[i] / max(weights[i], 1e-9)
