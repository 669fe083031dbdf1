"""Measuring how far each frame of a scan lies from the film's usual place."""

import warnings
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vstape.film.sprockets.holes import Hole
from vstape.film.sprockets.layout import Found, Layout, classify
from vstape.film.sprockets.tracking import Tracker


class Template(NamedTuple):
    """Where a scan's holes usually are."""

    layout: Layout
    tracker: Tracker
    usual: NDArray
    """The tracker's offset for a frame in the usual place."""

    def offset(self, luma: NDArray) -> NDArray:
        """How far right and down a frame lies, with NaN for an axis on which its holes do not tell."""
        return self.tracker.offset(luma) - self.usual


def _matched(boxes: NDArray, holes: list[Hole], height: int) -> NDArray:
    """For each box, the edges of the hole at about that place, or NaN."""
    edges = np.full_like(boxes, np.nan)
    for hole in holes:
        distances = abs(boxes - hole.box).max(1)
        if distances.min() < 0.1 * height:
            edges[distances.argmin()] = hole.edges
    return edges


def survey(samples: dict[int, Found], luma: Callable[[int], NDArray], height: int, width: int) -> Template | None:
    """The template for a scan, given the holes in frames from all through it. None if too few have a gauge."""
    found = [(number, *sample.recognised) for number, sample in samples.items() if sample.recognised]
    for gauge, count in Counter(layout.gauge for _, layout, _ in found).most_common(1):
        if 4 * count < len(samples):
            break
        found = [sample for sample in found if sample[1].gauge == gauge]
        windows = np.array([layout.window for _, layout, _ in found])
        typical, layout, holes = found[abs(windows - np.median(windows, 0)).sum(1).argmin()]
        tracker, boxes = Tracker(luma(typical), holes), np.array([hole.box for hole in holes])
        offsets = np.array([tracker.offset(luma(number)) for number, _, _ in found])
        seen = np.array([_matched(boxes, holes, height) for _, _, holes in found]) - np.tile(offsets, 2)[:, None]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            # Edges that the border cuts are NaN in every sample.
            usual = np.nan_to_num(np.nanmedian(offsets, 0))
            edges = np.nanmedian(seen, 0) + np.tile(usual, 2)
        return Template(classify(np.where(np.isnan(edges), boxes, edges), height, width) or layout, tracker, usual)
    return None


def followed(offsets: NDArray, position: int) -> NDArray:
    """The offset at a position in a run of (n, 2), taken from its neighbours where it is NaN."""
    known = [np.flatnonzero(~np.isnan(axis)) for axis in offsets.T]
    return np.array(
        [np.interp(position, at, axis[at]) if len(at) else 0 for at, axis in zip(known, offsets.T, strict=True)]
    )
