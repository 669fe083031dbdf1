"""What was measured in each frame, as one row of an array."""

from pathlib import Path

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.files import replacing
from vstape.render.findings.content import join_stretches
from vstape.render.reading.capture import Opened

PROPERTIES = {
    "TapeDropouts": ("dropouts",),
    "TapeDamage": ("lost",),
    "TapeJitter": ("jitter",),
    "TapeHop": ("hop",),
    "TapeNoise": ("noise", "chroma_noise"),
    "TapeChromaDelay": ("chroma_right", "chroma_down"),
}
MEASURED = [*(name for names in PROPERTIES.values() for name in names), "change"]
"""NaN where they were not measured."""
ROW = np.dtype([("frame", "i4"), ("content", "u1"), ("dropped", "?"), *((name, "f4") for name in MEASURED)])
SUFFIX = ".npy"


def unmeasured(frames: range) -> NDArray:
    rows = np.zeros(len(frames), ROW)
    rows["frame"] = frames
    for name in MEASURED:
        rows[name] = np.nan
    return rows


def note(row: np.void, restored: vs.VideoFrame) -> None:
    """Copy what Restore found into a row."""
    for key, names in PROPERTIES.items():
        if key in restored.props:
            for name, value in zip(names, np.atleast_1d(np.array(restored.props[key])), strict=True):
                row[name] = value


def runs(rows: NDArray, gap: int = 1) -> list[NDArray]:
    """The rows, split wherever their frames are further apart than this."""
    return np.split(rows, np.flatnonzero(np.diff(rows["frame"]) > gap) + 1) if len(rows) else []


def complete(rows: NDArray, opened: Opened | None) -> None:
    """Add what no frame tells by itself. `opened` is the file, if they come from one."""
    for run in runs(rows):
        join_stretches(run["content"])
    if opened:
        numbers, order = rows["frame"], opened.timeline.order
        rows["dropped"] = (numbers > 0) & (order[numbers] == order[numbers - 1])


def save(rows: NDArray, path: Path) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.save(file, rows)


def load(path: Path) -> NDArray | None:
    """None if the file is missing or spoilt."""
    try:
        return np.load(path)
    except OSError, ValueError, EOFError:
        return None
