"""Writing files so that an interruption never leaves half of one."""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn
from uuid import uuid4

_SUFFIXES = """
    264 3g2 3gp asf avi dif divx dv dvr-ms f4v flv h264 hevc m1v m2p m2t m2ts m2v m4v mjpeg mjpg mkv mod mov mp4 mpe
    mpeg mpg mpv mts mxf nut ogm ogv qt rm rmvb tod tp trp ts vob vro webm wmv wtv y4m
"""
VIDEOS = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())
STILLS = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"})
LONGEST_NAME = 255
"""In bytes. Windows counts characters, which are never more."""
PARTIAL = ".partial"

_unfinished: set[Path] = set()


def cache_folder() -> Path:
    """Where indexes and downloads are kept."""
    # Imported here so that training runs on a machine that has only torch and the scientific libraries.
    from platformdirs import user_cache_path

    return Path(os.environ.get("VSTAPE_CACHE") or user_cache_path("vstape", appauthor=False)).expanduser()


def digest(paths: Iterable[Path]) -> str:
    """Of the files' content."""
    from xxhash import xxh3_128

    hashed = xxh3_128()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                hashed.update(block)
    return hashed.hexdigest()


def fitted(stem: str, ending: str) -> str:
    """A file name. If it would be too long, a checksum takes the place of the stem's end."""
    if len(os.fsencode(stem + ending)) > LONGEST_NAME:
        ending = f"~{zlib.crc32(os.fsencode(stem)):08x}{ending}"
        while len(os.fsencode(stem + ending)) > LONGEST_NAME:
            stem = stem[:-1]
    return stem + ending


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch name beside `path`, and rename it to `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid4().hex[:12]}{PARTIAL}")
    _unfinished.add(scratch)
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
        _unfinished.discard(scratch)


def abandon(status: int) -> NoReturn:
    """End the process at once, and leave no scratch file. An orderly exit would wait for every frame in flight."""
    for scratch in _unfinished.copy():
        with suppress(OSError):
            scratch.unlink()
    os._exit(status)
