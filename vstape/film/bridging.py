"""Interpolating across marked pixels: a first guess, and a stand-in wherever marked values must not be read."""

import numpy as np
from numpy.typing import NDArray

from vstape.film.compiled import kernel


@kernel
def _from_one_side(plane: NDArray, marked: NDArray, totals: NDArray, weights: NDArray) -> None:
    for y in range(plane.shape[0]):
        last = -1
        for x in range(plane.shape[1]):
            if not marked[y, x]:
                last = x
            elif last >= 0:
                weights[y, x] += 1 / (x - last)
                totals[y, x] += plane[y, last] / (x - last)


@kernel
def bridge(plane: NDArray, marked: NDArray) -> None:
    """Set each marked pixel from the nearest unmarked ones in its row and column, or to zero if there are none."""
    totals, weights = np.zeros_like(plane), np.zeros_like(plane)
    _from_one_side(plane[:, :], marked[:, :], totals[:, :], weights[:, :])
    _from_one_side(plane[:, ::-1], marked[:, ::-1], totals[:, ::-1], weights[:, ::-1])
    _from_one_side(plane.T[:, :], marked.T[:, :], totals.T[:, :], weights.T[:, :])
    _from_one_side(plane.T[:, ::-1], marked.T[:, ::-1], totals.T[:, ::-1], weights.T[:, ::-1])
    for y in range(plane.shape[0]):
        for x in range(plane.shape[1]):
            if marked[y, x]:
                plane[y, x] = totals[y, x] / max(weights[y, x], 1e-9)
