"""Doing one job for each capture of a folder, and going on past a failure."""

import sys
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from vstape.errors import TapeError, one_line
from vstape.render.process import Process
from vstape.render.reading.script import named_in
from vstape.render.shelf import Shelf
from vstape.render.source import is_script


class Batch(NamedTuple):
    results: dict[Path, Any]
    failures: dict[Path, str]
    protected: set[Path]
    """The files that the jobs read."""


def failure(path: Path, why: str) -> str:
    return f"failed: {path}: {why}"


def each_capture(
    shelf: Shelf, job: Callable, arguments: Callable[[Path, Path], tuple], scripted: bool = False
) -> Batch:
    """Run `job(*arguments(capture, output), protected, tell)`. `scripted` says that every job runs a script."""
    unreadable = {path: f"cannot read it ({error.strerror})" for path, error in shelf.unreadable.items()}
    results, failures, protected = batch = Batch({}, unreadable, set(shelf.results))
    for script in filter(is_script, shelf.results):
        with suppress(OSError):
            protected |= named_in(script, script.read_bytes())
    # A crash then costs one file, and no script sees what another imported.
    with closing(Process()) as process:
        # Scripts go first, to tell what they read before anything is replaced.
        for source in sorted(shelf.results, key=lambda source: not is_script(source)):
            try:
                given = arguments(source, shelf.results[source])
                results[source] = process.call(job, *given, protected, listen=protected.update)
            except TapeError as error:
                failures[source] = one_line(error)
                print(failure(source, failures[source]), file=sys.stderr)
            if scripted or is_script(source):
                process.close()
    return batch
