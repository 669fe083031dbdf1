"""Frames' figures summed up in units that compare between tapes."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vstape.render.findings.content import Content


class Measure(NamedTuple):
    title: str
    unit: str
    digits: int
    scale: float
    """The least that a chart's top stands for, so that a sound tape's looks empty."""
    each: Callable[[NDArray, float], NDArray]
    """Each row's value, given the frames in a minute. Their mean is the measure."""

    def text(self, value: float) -> str:
        return f"{value:,.{self.digits}f} {self.unit}".replace(" %", "%")


def _hops(rows: NDArray, minute: float) -> NDArray:
    return np.minimum(abs(rows["hop"]), 1) * minute


MEASURES = {
    "dropouts_per_minute": Measure("Dropouts", "a minute", 0, 1500, lambda rows, minute: rows["dropouts"] * minute),
    "lost_percent": Measure("Picture lost", "%", 3, 1, lambda rows, _: 100 * rows["lost"]),
    "jitter_pixels": Measure("Jitter", "pixels", 2, 3, lambda rows, _: rows["jitter"]),
    "hops_per_minute": Measure("Hops", "a minute", 1, 150, _hops),
    "noise_steps": Measure("Noise", "steps (8-bit)", 1, 6, lambda rows, _: rows["noise"]),
    "chroma_delay_pixels": Measure(
        "Chroma delay", "pixels", 1, 6, lambda rows, _: np.hypot(rows["chroma_right"], rows["chroma_down"])
    ),
    "dropped_per_minute": Measure("Dropped frames", "a minute", 1, 150, lambda rows, minute: rows["dropped"] * minute),
}


def pictures(rows: NDArray) -> NDArray:
    return rows[rows["content"] == Content.PICTURE]


def measured(rows: NDArray, rate: Fraction) -> dict[str, float]:
    """Over the frames that hold a picture. A measure that none of them has is left out."""
    shown = pictures(rows)
    values = {name: measure.each(shown, float(60 * rate)) for name, measure in MEASURES.items()}
    return {name: float(np.nanmean(each, dtype=float)) for name, each in values.items() if np.isfinite(each).any()}


def without_picture(rows: NDArray) -> dict[Content, int]:
    """How many frames there are of each kind."""
    counts = np.bincount(rows["content"], minlength=len(Content))
    return {kind: int(counts[kind]) for kind in Content if kind != Content.PICTURE}


def timecode(number: int, rate: Fraction) -> str:
    minutes, milliseconds = divmod(round(1000 * number / rate), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
