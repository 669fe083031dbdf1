"""How each part of a picture moves into the next picture, on a coarse grid."""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.tape.picture import Picture
from vstape.video import motion
from vstape.video.warping import warp

COLUMNS = 16
LINES = 4
"""Of a cell."""
ACROSS, DOWN, SLOPE, MISS = range(4)
OUTLIER = 0.06
"""Differences beyond this count for less and less."""
INERTIA = 2e-5
"""Holds a cell to the flow where there is no texture. It is a mean squared gradient."""


@kernel
def _cells(luma: NDArray, moved: NDArray, flow: NDArray) -> NDArray:
    """A flow is smooth down the picture and a bend is not, so each cell's few lines are matched again."""
    height, width = luma.shape
    cells, sums = np.zeros((4, height // LINES, COLUMNS), np.float32), np.empty((3, width), np.float32)
    energies, pulls, misses = sums[0], sums[1], sums[2]
    for row in range(height // LINES):
        sums[:] = 0
        for y in range(row * LINES, (row + 1) * LINES):
            own, other = luma[y], moved[y]
            for x in range(1, width - 1):
                slope, other_slope, error = own[x + 1] - own[x - 1], other[x + 1] - other[x - 1], own[x] - other[x]
                weight = np.float32(OUTLIER**2 / 4) / (error * error + np.float32(OUTLIER**2))
                energies[x] += weight * max(slope * other_slope, np.float32(0))
                pulls[x] += weight * (slope + other_slope) * error
                misses[x] += abs(error)
        across, down = flow[0, row * LINES // motion.BLOCK], flow[1, row * LINES // motion.BLOCK]
        for column in range(COLUMNS):
            start, stop = column * width // COLUMNS, (column + 1) * width // COLUMNS
            energy = right = lower = miss = np.float32(0)
            for x in range(start, stop):
                weight = energies[x] + np.float32(INERTIA * LINES)
                energy, miss = energy + weight, miss + misses[x]
                right += weight * across[x // motion.BLOCK] + pulls[x]
                lower += weight * down[x // motion.BLOCK]
            area = LINES * (stop - start)
            cells[ACROSS, row, column], cells[DOWN, row, column] = right / energy, lower / energy
            cells[SLOPE, row, column], cells[MISS, row, column] = np.sqrt(energy / area), miss / area
    return cells


def measure(picture: Picture, following: Picture) -> NDArray:
    """(4, rows, `COLUMNS`): the motion in pixels, the slope of the detail that the two share, and their mismatch."""
    flow, moved = motion.estimate(picture.pyramid, following.pyramid, motion.HALF), np.empty_like(picture.luma)
    warp(following.luma, flow, moved)
    return _cells(picture.luma, moved, flow)


def none(picture: Picture) -> NDArray:
    """Stands in for `measure` at the start of a shot."""
    return np.zeros((4, len(picture.luma) // LINES, COLUMNS), np.float32)
