"""The rule for every file that the command writes."""

import os
from pathlib import Path
from uuid import uuid4

from vstape.errors import TapeError
from vstape.files import PARTIAL

PARTS = ".vstape-parts"
"""The ending of a folder of pieces."""


def located(output: Path) -> Path:
    """Where a path leads once its folders exist, which `new/../name` does not show before."""
    return output.parent.resolve() / output.name


def check_output(output: Path, overwrite: bool, *inputs: Path) -> None:
    """Refuse an output that would replace something it should not."""
    try:
        status = located(output).stat()
    except FileNotFoundError:
        return
    except OSError as error:
        raise _unwritable(output, error) from error
    if any(os.path.samestat(status, path.stat()) for path in inputs if path.exists()):
        raise TapeError(f"{output} is the source or another file that this job reads; choose another name")
    if located(output).is_dir():
        raise TapeError(f"{output} is a folder; give the name of a file")
    if not overwrite:
        raise TapeError(f"{output} already exists; choose another name, or add --overwrite")


def check_writable(output: Path) -> None:
    """Find out before hours of work that the result cannot be put in its place."""
    output = located(output)
    try:
        folder = next(folder for folder in output.parents if folder.exists())
        trial = folder / f".{uuid4().hex[:12]}{PARTIAL}"
        trial.touch()
        trial.unlink()
        if output.exists():
            output.open("rb+").close()
    except OSError as error:
        raise _unwritable(output, error) from error


def _unwritable(output: Path, error: OSError) -> TapeError:
    return TapeError(f"cannot write {output} ({error.strerror}); choose another name or folder")
