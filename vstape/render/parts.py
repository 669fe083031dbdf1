"""The folder that holds an output's pieces until they are joined."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import vapoursynth as vs
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from vstape.errors import TapeError
from vstape.files import fitted
from vstape.render import pixels
from vstape.render.findings import figures
from vstape.render.jobs import Piece
from vstape.render.outputs import PARTS
from vstape.render.writing.verify import count_frames

OURS = re.compile(r"[0-9a-f]{16}(-\d+)+\.(mkv|json|npy)|\.[0-9a-f]{12}\.partial|template|trial|whole|record")
"""Nothing else in the folder is ever deleted."""
LOCK = "lock"


def folder_for(output: Path) -> Path:
    return output.with_name(fitted(output.name, PARTS))


def _clear(folder: Path, keep: set[Path]) -> None:
    for path in folder.iterdir():
        if OURS.fullmatch(path.name) and path not in keep:
            path.unlink()


@contextmanager
def holding(output: Path, inputs: set[Path]) -> Iterator[Path]:
    """Yield the folder, for this run alone. It goes once the block ends well, or if it holds no piece."""
    folder = folder_for(output)
    for path in inputs:
        if folder.exists() and path.exists() and folder.samefile(path.resolve().parent):
            raise TapeError(f"{path} lies among the pieces of {output.name}; move it, or choose another name")
    folder.mkdir(parents=True, exist_ok=True)
    lock, finished = FileLock(folder / LOCK, timeout=0), False
    try:
        lock.acquire()
    except Timeout as error:
        raise TapeError(f"another run is writing {output}; wait for it, or choose another name") from error
    try:
        yield folder
        finished = True
    finally:
        with suppress(OSError):
            if spent := finished or not any(folder.glob("*.mkv")):
                _clear(folder, set())
            lock.release()
            if spent:
                (folder / LOCK).unlink(missing_ok=True)
                folder.rmdir()
        lock.release()


def _is_whole(piece: Piece) -> bool:
    measured = figures.load(piece.path.with_suffix(figures.SUFFIX)) is not None
    return measured and count_frames(piece.path) == len(piece.frames)


def figures_of(pieces: list[Piece]) -> NDArray:
    return np.concatenate([np.load(piece.path.with_suffix(figures.SUFFIX)) for piece in pieces])


def missing(folder: Path, pieces: list[Piece], scripts: dict[str, vs.VideoNode]) -> list[Piece]:
    """The pieces that are still to be made. Any that are not what would be made now are deleted."""
    done = {piece.path for piece in pieces if _is_whole(piece)}
    records = {record for piece in pieces if (record := piece.path.with_suffix(pixels.SUFFIX)).exists()}
    # A piece draws on frames that were recorded with others, so one change or loss puts them all in doubt.
    recorded = {path.with_suffix(pixels.SUFFIX) for path in done} <= records
    if not recorded or not pixels.still_given(sorted(records), scripts):
        done = records = set()
    _clear(folder, done | records | {path.with_suffix(figures.SUFFIX) for path in done})
    return [piece for piece in pieces if piece.path not in done]
