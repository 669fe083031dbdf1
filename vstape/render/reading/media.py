"""Opening a video file or numbered pictures with PyAV."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
from av.container import InputContainer

from vstape.errors import TapeError

NUMBER = re.compile(r"%(\d*)d")
WHOLE_FILE = {
    "probesize": str(2**62),
    "analyzeduration": str(2**62),
    "max_probe_packets": "50",
    "fflags": "nobuffer",
}
"""Look for streams to the end of the file, and keep no packets meanwhile."""


def _numbered(pattern: Path) -> dict[int, Path]:
    """The files that a name like scan_%08d.dpx stands for, in order."""
    if len(parts := NUMBER.split(pattern.name)) != 3 or not pattern.parent.is_dir():
        return {}
    before, width, after = (part.replace("%%", "%") for part in parts)
    name = re.compile(f"{re.escape(before)}([0-9]+){re.escape(after)}")
    digits = (found[1] for path in pattern.parent.iterdir() if (found := name.fullmatch(path.name)))
    return {
        int(text): pattern.with_name(f"{before}{text}{after}")
        for text in sorted(digits, key=int)
        if text == str(int(text)).zfill(int(width or 0))
    }


@dataclass(frozen=True)
class Media:
    path: Path
    numbers: range | None = None
    """Of numbered pictures."""
    late_streams: bool = False
    """Whether a stream begins too late for the usual quick look at the file."""

    @classmethod
    def at(cls, path: Path) -> Self:
        if path.is_file():
            return cls(path)
        if not (files := _numbered(path)):
            raise TapeError(f"there is no file at {path}; check the name")
        numbers = range(min(files), max(files) + 1)
        for number in numbers:
            # FFmpeg would take it for the end.
            if number not in files or not files[number].stat().st_size:
                raise TapeError(f"picture {number} of {path} is missing or empty; put a copy of its neighbour there")
        return cls(path, numbers)

    def files(self) -> list[Path]:
        return list(_numbered(self.path).values()) if self.numbers else [self.path]

    def url(self) -> str:
        """In a pattern, FFmpeg would also read a percent sign in a folder's name as a number."""
        return str(Path(str(self.path.parent).replace("%", "%%"), self.path.name) if self.numbers else self.path)

    @contextmanager
    def open(self) -> Iterator[InputContainer]:
        options = {"start_number": str(self.numbers.start)} if self.numbers else {}
        if self.late_streams:
            options = WHOLE_FILE | ({"scan_all_pmts": "1"} if self._format() == "mpegts" else {})
        with av.open(self.url(), container_options=options) as container:
            if self.late_streams:
                container.seek(0, unsupported_byte_offset=has_joins(container))
            yield container

    def _format(self) -> str:
        with av.open(self.url()) as container:
            return container.format.name


def has_joins(container: InputContainer) -> bool:
    """Whether files of this kind can be joined end to end, so that their timestamps jump."""
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def packets(container: InputContainer) -> Iterator[av.Packet]:
    # A file that was cut short ends in a broken packet.
    with suppress(av.InvalidDataError):
        yield from (packet for packet in container.demux() if packet.size)


def decoded(stream: Any, packet: av.Packet | None) -> list:
    """The frames in a packet: none, if it is damaged."""
    try:
        return stream.decode(packet)
    except av.FFmpegError:
        return []


def has_unseen_streams(container: InputContainer) -> bool:
    """After reading a file: whether it has streams that PyAV did not get to know when it was opened."""
    level = av.logging.get_level()
    av.logging.set_level(av.logging.INFO)
    try:
        # Only FFmpeg's own summary shows them.
        return len(set(re.findall(r"^ +Stream #0:(\d+)", container.dumps_format(), re.M))) > len(container.streams)
    finally:
        av.logging.set_level(level)


def seconds(stamp: int | None, time_base: Fraction) -> float:
    """NaN for a missing timestamp."""
    return float("nan") if stamp is None else stamp * float(time_base)


def is_cover(stream: Any) -> bool:
    return av.stream.Disposition.attached_pic in stream.disposition
