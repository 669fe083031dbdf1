"""vstape restore"""

import sys
from argparse import Namespace
from collections import Counter
from concurrent.futures import Executor
from pathlib import Path

from vstape.cli.options import ANALYSIS, RESTORATION, picked
from vstape.errors import TapeError, one_line
from vstape.files import VIDEOS
from vstape.render.chunks import render
from vstape.render.jobs import Recipe
from vstape.render.presets import PRESETS, codec_for
from vstape.render.workers import workers


def _restore(arguments: Namespace, source: Path, output: Path, executor: Executor | None) -> None:
    restoration, analysis = picked(arguments, RESTORATION), picked(arguments, ANALYSIS)
    if restoration["model"] not in ("lite", "paper"):
        restoration["model"] = str(Path(restoration["model"]).absolute())
    if analysis["index"]:
        analysis["index"] = str(Path(analysis["index"]).absolute())
    # With several devices, each worker takes one.
    device = restoration.pop("device").split(",")[0]
    recipe = Recipe(
        str(source.absolute()),
        codec_for(output, arguments.codec),
        None if arguments.no_tape else restoration,
        analysis,
        device,
        arguments.mask and str(arguments.mask.absolute()),
        arguments.scratches,
        arguments.overscan,
    )
    render(
        recipe,
        output,
        arguments.overwrite,
        arguments.start,
        arguments.end,
        arguments.chunk,
        not arguments.no_audio,
        executor,
    )


def _shelf(folder: Path, target: Path, suffix: str) -> dict[Path, Path]:
    """Each capture below a folder, and its place below the target."""
    folder, target = folder.resolve(), target.resolve()
    if folder.is_relative_to(target) or target.is_file():
        raise TapeError(f"{target} is a file or holds the captures; give a separate folder for the results")
    captures = [
        path.relative_to(folder)
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in VIDEOS | {".vpy"}
        and path.is_file()
        and not path.is_relative_to(target)
        and not path.name.startswith("._")
        and path.parent.suffix != ".vstape-parts"
    ]
    if not captures:
        raise TapeError(f"there are no captures in {folder}; it should hold video files or .vpy scripts")
    stems = Counter(str(path.with_suffix("")).casefold() for path in captures)
    names = (
        Path(f"{path}{suffix}") if stems[str(path.with_suffix("")).casefold()] > 1 else path.with_suffix(suffix)
        for path in captures
    )
    return {folder / path: target / name for path, name in zip(captures, names, strict=True)}


def run(arguments: Namespace) -> int:
    with workers(arguments.device, arguments.scheduler) as executor:
        if not arguments.input.is_dir():
            _restore(arguments, arguments.input, arguments.output, executor)
            return 0
        shelf = _shelf(arguments.input, arguments.output, PRESETS[arguments.codec or "ffv1"].suffixes[0])
        present, failures = 0, []
        for source, output in shelf.items():
            if output.exists() and not arguments.overwrite:
                present += 1
                continue
            try:
                _restore(arguments, source, output, executor)
            except Exception as error:
                failures.append(f"failed: {source}: {one_line(error)}")
                print(failures[-1], file=sys.stderr)
    print(
        *failures,
        f"{len(shelf) - present - len(failures)} restored, {present} already there, {len(failures)} failed",
        sep="\n",
    )
    return int(bool(failures))
