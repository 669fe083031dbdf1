"""Reading a result back, before it is given its name."""

from collections import Counter
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av

from vstape.errors import TapeError
from vstape.render.reading.media import packets

SOUND_TOLERANCE = 0.25
"""Seconds. Codecs pad and delay the sound's last packets."""


class Expected(NamedTuple):
    frames: int
    rate: Fraction
    start: float
    """Of the picture."""
    sound_ends: dict[int, float | None]
    """By stream. None for one that has nothing in this part of the source."""
    tags: dict[str, str]


def count_frames(path: Path) -> int:
    """0 for a file that cannot be read."""
    try:
        with av.open(path) as container:
            return sum(packet.stream is container.streams.video[0] for packet in packets(container))
    except av.FFmpegError, IndexError:
        return 0


def _wrong(what: str) -> TapeError:
    return TapeError(f"the result {what}, so it was not kept; check the disk, and run the same command again")


def verify(path: Path, expected: Expected) -> list[str]:
    """Check the count of frames and the length of picture and sound. Return the tags that are missing."""
    counts, starts, lasts, ends = Counter[int](), dict[int, float](), dict[int, float](), dict[int, float]()
    with av.open(path) as container:
        video = container.streams.video[0].index
        present = {key.lower() for holder in (container, *container.streams) for key in holder.metadata}
        for packet in packets(container):
            index, time = packet.stream.index, float((packet.pts or 0) * packet.time_base)
            counts[index] += not packet.is_discard
            starts[index], lasts[index] = min(starts.get(index, time), time), max(lasts.get(index, time), time)
            ends[index] = lasts[index] + float((packet.duration or 0) * packet.time_base)
    if counts[video] != expected.frames:
        raise _wrong(f"has {counts[video]} frames and should have {expected.frames}")
    if abs((length := lasts[video] - starts[video]) * expected.rate + 1 - expected.frames) > 0.5:
        raise _wrong(f"has {length + 1 / expected.rate:.2f} s of picture for {expected.frames / expected.rate:.2f} s")
    for index, wanted in expected.sound_ends.items():
        end = ends.get(index, 0) - starts[video] + expected.start
        if wanted is not None and abs(end - wanted) > SOUND_TOLERANCE:
            raise _wrong(f"has sound up to {end:.2f} s, where the source has it up to {wanted:.2f} s")
    return sorted(expected.tags.keys() - present)
