"""The rule for every file that the command writes."""

from pathlib import Path

from vstape.errors import TapeError


def check_output(output: Path, overwrite: bool, *inputs: Path) -> None:
    if not output.exists():
        return
    if any(path.exists() and output.samefile(path) for path in inputs):
        raise TapeError(f"{output} is the source, which is never changed; choose another name")
    if output.is_dir():
        raise TapeError(f"{output} is a folder; give the name of a file")
    if not overwrite:
        raise TapeError(f"{output} already exists; choose another name, or add --overwrite")
