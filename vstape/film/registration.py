"""Measuring how far each frame of a scan lies from the film's usual place."""

import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vstape.film.holes import Hole
from vstape.film.layout import Layout, classify, recognised


def _agreed(moves: NDArray, tolerance: float) -> float:
    """The mean of the edges that moved together. NaN if there are none, as when one of two is torn."""
    moves = moves[~np.isnan(moves)]
    if not len(moves):
        return np.nan
    agreeing = moves[abs(moves - np.median(moves)) < tolerance]
    return float(agreeing.mean()) if 2 * len(agreeing) > len(moves) else np.nan


class Template(NamedTuple):
    """Where a scan's holes usually are."""

    layout: Layout
    boxes: NDArray
    edges: NDArray
    height: int

    def _matched(self, holes: list[Hole]) -> NDArray:
        edges = np.full_like(self.edges, np.nan)
        for hole in holes:
            distances = abs(self.boxes - hole.box).max(1)
            if distances.min() < 0.1 * self.height:
                edges[distances.argmin()] = hole.edges
        return edges

    def offset(self, holes: list[Hole]) -> NDArray:
        """How far right and down these holes lie, with NaN for an axis on which they do not tell."""
        moves = self._matched(holes) - self.edges
        tolerance, sizes = 0.002 * self.height + 0.3, self.boxes[:, 2:] - self.boxes[:, :2]
        result = []
        for axis in (0, 1):
            leading, trailing = moves[:, axis], moves[:, axis + 2]
            middles = (leading[:, None] + trailing) / 2
            # Where the border leaves only a sliver, its ends are the hole's round corners. They spread and close
            # as the film weaves the other way, so only their midpoint holds: one hole's if possible, else two holes'.
            if sizes[:, 1 - axis].min() < 0.06 * self.height and not np.isnan(middles).all():
                pairs = middles.ravel() if np.isnan(middles.diagonal()).all() else middles.diagonal()
                result.append(_agreed(pairs, tolerance))
            else:
                result.append(_agreed(np.concatenate([leading, trailing]), tolerance))
        return np.array(result)


def survey(samples: list[list[Hole]], height: int, width: int) -> Template | None:
    """The template for a scan, given the holes in frames from all through it. None if too few have a gauge."""
    found = [result for holes in samples if (result := recognised(holes, height, width))]
    for gauge, count in Counter(layout.gauge for layout, _ in found).most_common(1):
        if 4 * count < len(samples):
            break
        found = [(layout, holes) for layout, holes in found if layout.gauge == gauge]
        windows = np.array([layout.window for layout, _ in found])
        layout, holes = found[abs(windows - np.median(windows, 0)).sum(1).argmin()]
        first = Template(
            layout, np.array([hole.box for hole in holes]), np.array([hole.edges for hole in holes]), height
        )
        offsets = np.array([first.offset(holes) for _, holes in found])
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            # Edges that the border cuts are NaN in every sample.
            usual = np.tile(np.nan_to_num(np.nanmedian(offsets, 0)), 2)
            edges = usual + np.nanmedian(
                np.array([first._matched(holes) for _, holes in found]) - np.tile(offsets, 2)[:, None], 0
            )
        boxes = np.where(np.isnan(edges), first.boxes, edges)
        return Template(classify(boxes, height, width) or layout, boxes, edges, height)
    return None


def followed(offsets: NDArray, position: int) -> NDArray:
    """The offset at a position in a run of (n, 2), taken from its neighbours where it is NaN."""
    known = [np.flatnonzero(~np.isnan(axis)) for axis in offsets.T]
    return np.array(
        [np.interp(position, at, axis[at]) if len(at) else 0 for at, axis in zip(known, offsets.T, strict=True)]
    )
