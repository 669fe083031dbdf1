"""Which frames are damaged, and the passages that they form."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vstape.render.findings.content import Content

GAP = 12
"""Damaged frames this close belong to one passage."""
LOST, JITTER = 0.002, 1.5
"""The share of the picture, and the pixels, from which a frame counts as damaged."""


class Passage(NamedTuple):
    first: int
    last: int
    worst: int
    damaged: int
    severity: float
    """The sum of its frames'."""
    faults: list[str]


def faults(rows: NDArray) -> dict[str, NDArray]:
    """For each fault and frame, how many times its limit it is, or 0 within the limit."""
    ratios = {
        "lost signal": rows["lost"] / LOST,
        "jitter": rows["jitter"] / JITTER,
        "hops": abs(rows["hop"]) > 0,
        "dropped frames": rows["dropped"],
    }
    shown = rows["content"] == Content.PICTURE
    return {name: np.where(shown & (ratio >= 1), ratio, 0) for name, ratio in ratios.items()}


def severity(rows: NDArray) -> NDArray:
    return np.sum(list(faults(rows).values()), 0, float)


def _runs(rows: NDArray, gap: int) -> list[NDArray]:
    return np.split(rows, np.flatnonzero(np.diff(rows["frame"]) > gap) + 1) if len(rows) else []


def _passage(run: NDArray) -> Passage:
    numbers, weights = run["frame"].tolist(), severity(run)
    names = [name for name, ratios in faults(run).items() if ratios.any()]
    return Passage(numbers[0], numbers[-1], numbers[weights.argmax()], len(run), float(weights.sum()), names)


def passages(rows: NDArray) -> list[Passage]:
    return [_passage(run) for run in _runs(rows[severity(rows) > 0], GAP)]


def gaps(rows: NDArray) -> list[tuple[Content, range]]:
    """The stretches with no picture."""
    return [
        (kind, range(run["frame"][0], run["frame"][-1] + 1))
        for kind in Content
        if kind != Content.PICTURE
        for run in _runs(rows[rows["content"] == kind], 1)
    ]
