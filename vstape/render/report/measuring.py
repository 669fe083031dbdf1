"""Measuring a capture in stretches that survive being killed."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray
from tqdm import tqdm

from vstape.filters.vs.frames import fields_in, read_mask
from vstape.render.findings import figures
from vstape.render.findings.content import Content, content_of
from vstape.render.reading.capture import picked

STRETCH = 500
QUICK_STRETCHES, QUICK_LENGTH = 24, 25
HEAD_SWITCH = 1 / 30
"""The share of a frame's rows, at its bottom, in which every tape is torn."""


class Clips(NamedTuple):
    capture: vs.VideoNode
    measured: vs.VideoNode
    """With Restore's properties."""
    marks: vs.VideoNode
    restored: vs.VideoNode


def stretches(length: int, quick: bool) -> list[range]:
    if quick and length > QUICK_STRETCHES * QUICK_LENGTH:
        share = length // QUICK_STRETCHES
        firsts = (i * length // QUICK_STRETCHES + (share - QUICK_LENGTH) // 2 for i in range(QUICK_STRETCHES))
        return [range(first, first + QUICK_LENGTH) for first in firsts]
    return [range(length)[first : first + STRETCH] for first in range(0, length, STRETCH)]


def losses(marks: NDArray, fields: int) -> tuple[int, float]:
    """The count of marks above the head switching, and their share of the picture."""
    above = marks[: len(marks) - round(len(marks) * HEAD_SWITCH)].view(np.uint8)
    parts = (above[first::fields] for first in range(min(fields, len(above))))
    return sum(cv2.connectedComponents(part)[0] - 1 for part in parts), float(above.sum() / marks.size)


def _each(clip: vs.VideoNode, rows: NDArray, wanted: NDArray) -> Iterator[tuple[np.void, vs.VideoFrame]]:
    if wanted.any():
        frames = picked(clip, rows["frame"][wanted].tolist()).frames(close=True)
        yield from zip((rows[index] for index in np.flatnonzero(wanted)), frames, strict=True)


def _stretch(clips: Clips, frames: range, bar: tqdm) -> NDArray:
    rows, fields = figures.unmeasured(frames), fields_in(clips.capture.get_frame(frames.start))
    rows["content"] = [content_of(frame) for frame in clips.capture[frames.start : frames.stop].frames(close=True)]
    shown = rows["content"] == Content.PICTURE
    for row, frame in _each(clips.measured, rows, shown):
        figures.note(row, frame)
        bar.update(not row["dropouts"])
    # Restore's own count includes the head switching, and only the mask tells where a mark is.
    for row, frame in _each(clips.marks, rows, rows["dropouts"] > 0):
        row["dropouts"], row["lost"] = losses(read_mask(frame), fields)
        bar.update()
    bar.update(int(np.count_nonzero(~shown)))
    return rows


def measure(name: str, clips: Clips, quick: bool, store: Path | None, check: Callable[[], None]) -> NDArray:
    """The figures of every frame, or of a sample. Stretches that pass `check` are kept in the folder `store`."""
    spans, parts = stretches(len(clips.capture), quick), []
    with tqdm(desc=name, total=sum(map(len, spans)), unit="frame", smoothing=0.02, mininterval=1) as bar:
        for span in spans:
            path = store and store / f"{span.start}-{span.stop}{figures.SUFFIX}"
            if path and (rows := figures.load(path)) is not None:
                bar.update(len(span))
            else:
                rows = _stretch(clips, span, bar)
                check()
                if path:
                    # A full or read-only cache costs only the resuming.
                    with suppress(OSError):
                        figures.save(rows, path)
            parts.append(rows)
    return np.concatenate(parts)
