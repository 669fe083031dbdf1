"""Which frames are damaged, and the passages that they form."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vstape.render.findings.content import Content
from vstape.render.findings.figures import runs
from vstape.tape.evidence import shares_of_limit

GAP = 12
"""Damaged frames this close belong to one passage."""


class Passage(NamedTuple):
    first: int
    last: int
    worst: int
    damaged: int
    severity: float
    """The sum of its frames'."""
    faults: list[str]


def faults(rows: NDArray) -> dict[str, NDArray]:
    """For each fault and frame, how many times its limit it is, or 0 if it does not count."""
    lost, jitter = shares_of_limit(rows["lost"], rows["jitter"])
    # Whichever makes up half of the limit is named.
    over = lost + jitter > 1
    ratios = {
        "lost signal": lost * (over & (2 * lost >= 1)),
        "jitter": jitter * (over & (2 * jitter >= 1)),
        "hops": abs(rows["hop"]) > 0,
        "dropped frames": rows["dropped"],
    }
    return {name: np.where(rows["content"] == Content.PICTURE, ratio, 0) for name, ratio in ratios.items()}


def severity(rows: NDArray) -> NDArray:
    return np.sum(list(faults(rows).values()), 0, float)


def _passage(run: NDArray) -> Passage:
    numbers, weights = run["frame"].tolist(), severity(run)
    names = [name for name, ratios in faults(run).items() if ratios.any()]
    return Passage(numbers[0], numbers[-1], numbers[weights.argmax()], len(run), float(weights.sum()), names)


def passages(rows: NDArray) -> list[Passage]:
    return [_passage(run) for run in runs(rows[severity(rows) > 0], GAP)]


def gaps(rows: NDArray) -> list[tuple[Content, range]]:
    """The stretches with no picture."""
    return [
        (kind, range(run["frame"][0], run["frame"][-1] + 1))
        for kind in Content
        if kind != Content.PICTURE
        for run in runs(rows[rows["content"] == kind])
    ]
