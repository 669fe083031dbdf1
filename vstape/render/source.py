"""Opening a video file, numbered pictures or a VapourSynth script as a clip."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import vapoursynth as vs
import xxhash

from vstape.errors import TapeError
from vstape.files import STILLS, VIDEOS, cache_folder, digest
from vstape.render.presets import FIELD_ORDERS
from vstape.render.reading import script
from vstape.render.reading.capture import Capture, Opened, field_order_of, open_capture
from vstape.render.reading.media import Media

INDEXES = (".tapeindex", ".bsindex", ".ffindex", ".lwi")
"""Files that change as a script runs."""

type Stamps = dict[Path, tuple[int, int] | None]


def stamps(paths: Iterable[Path]) -> Stamps:
    statuses = {path: path.stat() if path.exists() else None for path in paths}
    return {path: status and (status.st_size, status.st_mtime_ns) for path, status in statuses.items()}


def check_unchanged(known: Stamps) -> None:
    for path, stamp in stamps(known).items():
        if stamp != known[path]:
            raise TapeError(f"{path} changed during the job; run the same command again")


@dataclass(frozen=True)
class Script:
    """What it takes to make a script's clip again in another process."""

    path: Path
    text: bytes
    imported: Stamps
    """What it read as it ran, which must still be the same."""
    field_order: int

    def clip(self) -> vs.VideoNode:
        clip = script.run(self.path, self.text).clip
        check_unchanged(self.imported)
        return clip.std.SetFieldBased(self.field_order)


class Source(NamedTuple):
    path: Path
    clip: vs.VideoNode
    origin: Capture | Script
    identity: str
    """Changes with the content of a file, or with the text of a script and of what it imports."""
    inputs: set[Path]
    """Every file that it may read."""
    footage: Stamps
    """The files that frames still come from."""
    file: Opened | None = None
    sounds: tuple[vs.AudioNode, ...] = ()
    """A script's audio outputs."""


def _is_users(path: Path) -> bool:
    others = cache_folder(), Path(__file__).parents[1], *map(Path, (sys.prefix, sys.base_prefix, "/proc", "/sys"))
    return path.suffix not in INDEXES and not any(map(path.is_relative_to, others))


def _script(path: Path, field_order: int | None) -> Source:
    text = path.read_bytes()
    ran = script.run(path, text)
    inputs = ran.read | ran.held | ran.named
    footage = {file for file in inputs if file in ran.held or file.suffix.lower() in VIDEOS | STILLS}
    imported = sorted(filter(_is_users, ran.read - footage - {path}))
    known = stamps(imported), stamps(filter(_is_users, footage))
    if not ran.clip.format or not ran.clip.width:
        raise TapeError(f"{path} gives a variable format or size; make it constant with resize")
    origin = Script(path, text, known[0], field_order_of(ran.clip) if field_order is None else field_order)
    identity = f"{xxhash.xxh3_128_hexdigest(text)} {digest(imported)} {origin.field_order}"
    clip = ran.clip.std.SetFieldBased(origin.field_order)
    return Source(path, clip, origin, identity, inputs | {path}, known[1], sounds=tuple(ran.sounds))


def _file(media: Media, rate: Fraction | None, field_order: int | None) -> Source:
    footage = stamps(media.files())
    opened = open_capture(media, rate, field_order)
    capture = opened.capture
    identity = f"{capture.digest} {capture.rate} {capture.field_order} {xxhash.xxh3_128_hexdigest(capture.order)}"
    return Source(media.path, opened.clip, capture, identity, set(footage), footage, opened)


def is_script(path: Path) -> bool:
    return path.suffix.lower() == script.SUFFIX


def open_source(path: Path, rate: Fraction | None = None, field_order: str | None = None) -> Source:
    # An absolute path cannot be taken for an option or a URL.
    media, order = Media.at(path.absolute()), FIELD_ORDERS[field_order] if field_order else None
    if not is_script(path):
        return _file(media, rate, order)
    if rate:
        raise TapeError("--fps does not apply to a script; set the rate in it with AssumeFPS")
    return _script(media.path, order)
