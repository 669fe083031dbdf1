"""Running a VapourSynth script, and finding out which files it reads."""

import ast
import contextlib
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import psutil
import vapoursynth as vs

from vstape.errors import TapeError

SUFFIX = ".vpy"

_recordings: list[list[tuple[Path, int]]] = []


class Outcome(NamedTuple):
    clip: vs.VideoNode
    sounds: list[vs.AudioNode]
    read: set[Path]
    """What Python read for the script, such as modules."""
    held: set[Path]
    """What source filters keep open."""
    named: set[Path]
    """The files that its strings name. A filter may open them later, or may have closed them again."""


def _audit(event: str, arguments: tuple) -> None:
    if event == "open" and _recordings and isinstance(arguments[0], str | bytes | os.PathLike):
        _recordings[-1].append((Path(os.fsdecode(arguments[0])).absolute(), arguments[2]))


@cache
def _listen() -> None:
    sys.addaudithook(_audit)


@contextlib.contextmanager
def _recording() -> Iterator[list[tuple[Path, int]]]:
    """Yield a list that gains the path and flags of each file that Python opens."""
    _listen()
    _recordings.append([])
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


def open_files() -> Counter[Path]:
    return Counter(Path(file.path) for file in psutil.Process().open_files())


def _existing(folder: Path, names: Iterable[object]) -> set[Path]:
    return {folder / name for name in names if isinstance(name, str | Path) and (folder / name).is_file()}


def _uncompiled(file: Path) -> Path:
    """A module's source stands for its compiled copy, which is all that Python opens."""
    return file.parents[1] / f"{file.name.partition('.')[0]}.py" if file.parent.name == "__pycache__" else file


def named_in(path: Path, text: bytes) -> set[Path]:
    """The files that a script's text names."""
    try:
        nodes = ast.walk(ast.parse(text))
    except SyntaxError:
        return set()
    return _existing(path.parent, (node.value for node in nodes if isinstance(node, ast.Constant)))


def _failure(path: Path, error: BaseException) -> TapeError:
    line, trace = getattr(error, "lineno", None), error.__traceback__
    while trace:
        line, trace = trace.tb_lineno if trace.tb_frame.f_code.co_filename == str(path) else line, trace.tb_next
    place = f" at line {line}" if line else ""
    if isinstance(error, SystemExit):
        return TapeError(f"{path} exited{place} ({error!r}); let it run to its end")
    return TapeError(f"{path} failed{place} ({type(error).__name__}: {error}); fix the script, and save it as UTF-8")


def run(path: Path, text: bytes) -> Outcome:
    """Run `text` as the script at `path`, which may have been saved again since."""
    module = ModuleType("__vapoursynth__")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    vs.clear_outputs()
    before = open_files()
    try:
        with contextlib.chdir(path.parent), _recording() as opened:
            exec(compile(text, path, "exec", dont_inherit=True), vars(module))
        outputs = dict(vs.get_outputs())
    except (Exception, SystemExit) as error:
        raise _failure(path, error) from error
    finally:
        vs.clear_outputs()
        sys.modules.pop(module.__name__, None)
    if not isinstance(video := outputs.get(0), vs.VideoOutputTuple):
        raise TapeError(f"{path} has no video at output 0; end it with clip.set_output()")
    written = {file for file, flags in opened if flags & (os.O_WRONLY | os.O_RDWR)}
    return Outcome(
        video.clip,
        [output for output in outputs.values() if isinstance(output, vs.AudioNode)],
        _existing(path.parent, (_uncompiled(file) for file, _ in opened)) - written,
        set(open_files() - before) - {file.resolve() for file in written},
        named_in(path, text) | _existing(path.parent, vars(module).values()),
    )
