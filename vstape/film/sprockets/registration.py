"""Measuring how far each frame of a scan lies from the film's usual place."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vstape.film.sprockets.holes import Hole
from vstape.film.sprockets.layout import Found, Layout, classify
from vstape.film.sprockets.tracking import Reader, Tracker, usual

FEWEST = 0.25
"""The share of the samples that must agree on a gauge."""
SAME_HOLE = 0.1
"""A share of the scan's height."""


class Template(NamedTuple):
    """Where a scan's holes usually are."""

    layout: Layout
    boxes: NDArray
    tracker: Tracker
    usual: NDArray
    """The tracker's offset for a frame in the usual place."""

    def offset(self, read: Reader) -> NDArray:
        """How far right and down a frame lies, with NaN for an axis on which its holes do not tell."""
        return self.tracker.offset(read) - self.usual


def _matched(boxes: NDArray, holes: list[Hole], height: int) -> NDArray:
    """For each box, the edges of the hole at about that place, or NaN."""
    edges = np.full_like(boxes, np.nan)
    for hole in holes:
        distances = abs(boxes - hole.box).max(1)
        if distances.min() < SAME_HOLE * height:
            edges[distances.argmin()] = hole.edges
    return edges


def _polarity(luma: NDArray, holes: list[Hole]) -> int:
    inside = np.concatenate([luma[hole.area][hole.pixels] for hole in holes])
    return 1 if np.median(inside) > luma.mean() else -1


def survey(lumas: list[NDArray], samples: list[Found], gauge: str | None) -> Template | None:
    """The template for a scan, given frames from all through it and their holes. None if too few have a gauge."""
    (height, width), pairs = lumas[0].shape, zip(lumas, samples, strict=True)
    found = [(luma, *sample.recognised) for luma, sample in pairs if sample.recognised]
    [(verdict, count)] = Counter(layout.gauge for _, layout, _ in found).most_common(1) or [("", 0)]
    if count < (1 if gauge else FEWEST * len(samples)):
        return None
    found = [sample for sample in found if sample[1].gauge == verdict]
    windows = np.array([layout.window for _, layout, _ in found])
    typical, layout, holes = found[abs(windows - np.median(windows, 0)).sum(1).argmin()]
    polarity, boxes = _polarity(typical, holes), np.array([hole.box for hole in holes])
    readers: list[Reader] = [luma.__getitem__ for luma, _, _ in found]

    # One frame's holes may be torn, so they serve only to bring the others together.
    offsets = np.array(list(map(Tracker(boxes, polarity, height, width).offset, readers)))
    seen = np.array([_matched(boxes, holes, height) for _, _, holes in found])
    edges = usual(seen - np.tile(offsets - usual(offsets), 2)[:, None])
    boxes = np.where(np.isnan(edges), boxes, edges).clip(0, [width, height] * 2)
    tracker = Tracker(boxes, polarity, height, width)
    tracker.calibrate(readers)
    middle = np.nan_to_num(usual(np.array(list(map(tracker.offset, readers)))))
    return Template(classify(boxes, height, width, gauge) or layout, boxes + np.tile(middle, 2), tracker, middle)


def followed(offsets: dict[int, NDArray], number: int) -> NDArray:
    """A frame's offset, given those of some frames. Where it is NaN, it comes from the nearest on each side."""
    numbers = np.array(sorted(offsets))
    axes = np.array([offsets[other] for other in numbers]).T
    known = ~np.isnan(axes)
    return np.array(
        [np.interp(number, numbers[at], axis[at]) if at.any() else 0 for at, axis in zip(known, axes, strict=True)]
    )
