"""Measuring how far each frame of a scan lies from the film's usual place."""

from collections import Counter
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.film.sprockets.holes import Hole, find_holes, painted
from vstape.film.sprockets.layout import Found, Layout, recognised
from vstape.film.sprockets.tracking import Reader, Tracker, usual

FEWEST = 0.25
"""The share of the samples that must agree on a gauge."""
SAME_PLACE, SHADE_COST = 0.1, 4
"""A share of the scan's height, and how many such shares a whole range of shade counts for."""
MAJORITY, SURE = 0.45, 16
"""The share of the samples in which a pixel must be hole, and the logits that all of them are worth."""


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


class _Sample(NamedTuple):
    luma: NDArray
    layout: Layout
    holes: list[Hole]

    @property
    def level(self) -> float:
        return float(np.median(np.concatenate([self.luma[hole.area][hole.pixels] for hole in self.holes])))

    @property
    def shade(self) -> float:
        """How far the holes are from being the lightest or darkest part of the frame."""
        return float(abs(np.quantile(self.luma[::4, ::4], (0.002, 0.998)) - self.level).min())


def _typical(samples: list[_Sample], height: int) -> _Sample:
    """The sample whose holes are most like the others'. Something in one shot's picture may pass for a hole."""
    windows = np.array([sample.layout.window for sample in samples])
    apart = (abs(windows - windows[:, None]).max(2) / (SAME_PLACE * height)).clip(0, 1).mean(1)
    return samples[int(np.argmin(apart + SHADE_COST * np.array([sample.shade for sample in samples])))]


def _agreed(samples: list[_Sample], offsets: NDArray) -> list[Hole]:
    """The holes that most samples have, once they are brought together. One frame's may be torn."""
    shape, votes, lumas = samples[0].luma.shape, [], []
    for sample, offset in zip(samples, offsets, strict=True):
        if not np.isnan(offset).any():
            back, flags = np.column_stack([np.eye(2), offset]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            mask, luma = (
                cv2.warpAffine(plane, back, shape[::-1], None, flags, cv2.BORDER_REPLICATE)
                for plane in (painted(sample.holes, shape).astype(np.float32), sample.luma)
            )
            votes.append(mask)
            lumas.append(luma)
    return find_holes(np.mean(lumas, 0), SURE * (np.mean(votes, 0) - MAJORITY), mixture=False) if votes else []


def survey(lumas: list[NDArray], samples: list[Found], gauge: str | None) -> Template | None:
    """The template for a scan, given frames from all through it and their holes. None if too few have a gauge."""
    (height, width), pairs = lumas[0].shape, zip(lumas, samples, strict=True)
    found = [_Sample(luma, *sample.recognised) for luma, sample in pairs if sample.recognised]
    [(verdict, count)] = Counter(sample.layout.gauge for sample in found).most_common(1) or [("", 0)]
    if count < (1 if gauge else FEWEST * len(samples)):
        return None
    found = [sample for sample in found if sample.layout.gauge == verdict]
    typical = _typical(found, height)
    polarity = 1 if typical.level > typical.luma.mean() else -1
    readers: list[Reader] = [sample.luma.__getitem__ for sample in found]

    offsets = np.array(list(map(Tracker(typical.holes, polarity, height, width).offset, readers)))
    agreed = recognised(_agreed(found, offsets - usual(offsets)), height, width, verdict)
    layout, holes = agreed or (typical.layout, typical.holes)
    tracker = Tracker(holes, polarity, height, width)
    tracker.calibrate(readers)
    middle = np.nan_to_num(usual(np.array(list(map(tracker.offset, readers)))))
    return Template(layout, np.array([hole.box for hole in holes]) + np.tile(middle, 2), tracker, middle)


def followed(offsets: dict[int, NDArray], number: int) -> NDArray:
    """A frame's offset, given those of some frames. Where it is NaN, it comes from the nearest on each side."""
    numbers = np.array(sorted(offsets))
    axes = np.array([offsets[other] for other in numbers]).T
    known = ~np.isnan(axes)
    return np.array(
        [np.interp(number, numbers[at], axis[at]) if at.any() else 0 for at, axis in zip(known, axes, strict=True)]
    )
