"""Finding the captures below a folder, and giving each a result of its own."""

import stat
from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from vstape.errors import TapeError
from vstape.files import VIDEOS, fitted
from vstape.render.outputs import PARTS
from vstape.render.reading import script

SYSTEM_FOLDERS = ("$recycle.bin", "system volume information", "lost+found", "@eadir", "#recycle")
VIDEO_CD = "mpegav"
"""The folder in which a Video CD keeps its .dat files."""


class Shelf(NamedTuple):
    results: dict[Path, Path]
    unreadable: dict[Path, OSError]


def _is_skipped(folder: Path) -> bool:
    hidden = getattr(folder.lstat(), "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN
    return bool(hidden) or folder.name[0] == "." or folder.name.lower() in SYSTEM_FOLDERS or folder.suffix == PARTS


def _is_capture(path: Path) -> bool:
    suffix = path.suffix.lower()
    known = suffix in VIDEOS or suffix == script.SUFFIX or (suffix, path.parent.name.lower()) == (".dat", VIDEO_CD)
    return known and not path.name.startswith("._")


def _walk(top: Path, target: Path, unreadable: dict[Path, OSError]) -> Iterator[Path]:
    """Each folder is visited once, under its own name if it has one here and otherwise through a link."""
    waiting, seen = [top], {target}
    while waiting:
        if (real := (folder := waiting.pop()).resolve()) in seen:
            continue
        seen.add(real)
        try:
            for path in sorted(folder.iterdir()):
                if not path.is_dir():
                    if _is_capture(path):
                        yield path
                    elif not path.suffix and path.name[0] != ".":
                        _check_link(path, unreadable)
                # A link to a folder above would bring in everything beside the captures.
                elif not _is_skipped(path) and not top.is_relative_to(path.resolve()):
                    waiting.insert(len(waiting) if path.resolve() == real / path.name else 0, path)
        except OSError as error:
            unreadable[folder] = error


def _check_link(path: Path, unreadable: dict[Path, OSError]) -> None:
    """A link that leads nowhere may stand for a disk that is not plugged in."""
    try:
        path.stat()
    except OSError as error:
        unreadable[path] = error


def _folded(path: Path) -> str:
    """The results may go to a disk that ignores case and the spelling of accents."""
    return normalize("NFC", str(path)).casefold()


def _named(captures: list[Path], suffix: str) -> list[Path]:
    """The suffix replaces a capture's own. Where names would collide it is added, and failing that a number too."""
    short, long = (
        [path.with_name(fitted(getattr(path, part), suffix)) for path in captures] for part in ("stem", "name")
    )
    taken = {_folded(folder) for path in captures for folder in path.parents}
    claims = Counter([*map(_folded, short + long), *taken])
    names = []
    for path, plain, full in zip(captures, short, long, strict=True):
        name, numbers = plain if claims[_folded(plain)] == 1 else full, count(2)
        while _folded(name) in taken:
            name = path.with_name(fitted(path.name, f" ({next(numbers)}){suffix}"))
        taken.add(_folded(name))
        names.append(name)
    return names


def shelf(folder: Path, target: Path, suffix: str) -> Shelf:
    """Each capture below a folder, and its place below the target."""
    folder, target = folder.resolve(), target.resolve()
    if folder.is_relative_to(target) or target.is_file():
        raise TapeError(f"{target} is a file or holds the captures; give a separate folder for the results")
    unreadable: dict[Path, OSError] = {}
    captures = sorted(path.relative_to(folder) for path in _walk(folder, target, unreadable))
    if not captures and not unreadable:
        raise TapeError(f"there are no captures in {folder}; it should hold video files or .vpy scripts")
    names = _named(captures, suffix)
    return Shelf({folder / path: target / name for path, name in zip(captures, names, strict=True)}, unreadable)
