"""vstape restore"""

import sys
from argparse import Namespace
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from vstape.cli.options import ANALYSIS, RESTORATION, picked
from vstape.errors import TapeError, one_line
from vstape.render.chunks import Settings, render
from vstape.render.folder import restore_once
from vstape.render.jobs import Recipe
from vstape.render.presets import PRESETS, codec_for
from vstape.render.process import Process
from vstape.render.reading.script import named_in
from vstape.render.shelf import shelf
from vstape.render.source import is_script


def _absolute(name: str) -> str:
    return str(Path(name).expanduser().absolute())


def _recipe(arguments: Namespace, source: Path, output: Path) -> Recipe:
    restoration, analysis = picked(arguments, RESTORATION), picked(arguments, ANALYSIS)
    if restoration["model"] not in ("lite", "paper"):
        restoration["model"] = _absolute(restoration["model"])
    if analysis["index"]:
        analysis["index"] = _absolute(analysis["index"])
    architecture, _, weights = analysis["scorer"].partition("/")
    if Path(weights).is_file():
        analysis["scorer"] = f"{architecture}/{_absolute(weights)}"
    # With several devices, each worker takes one. A cluster's need not exist here.
    device = restoration.pop("device").split(",")[0].strip()
    return Recipe(
        str(source.absolute()),
        codec_for(output, arguments.codec),
        None if arguments.no_tape else restoration,
        analysis,
        "cpu" if arguments.scheduler else device,
        arguments.mask and str(arguments.mask.absolute()),
        arguments.scratches,
        arguments.overscan,
        rate=arguments.fps,
        field_order=arguments.field_order,
        playable=output.suffix.lower() == ".mp4" and not arguments.keep_format,
    )


def _folder(arguments: Namespace, settings: Settings) -> int:
    results, unreadable = shelf(arguments.input, arguments.output, PRESETS[arguments.codec or "ffv1"].suffixes[0])
    failures = [f"failed: {path}: cannot read it ({error.strerror})" for path, error in unreadable.items()]
    protected, made = set(results), Counter[bool]()
    for script in filter(is_script, results):
        with suppress(OSError):
            protected |= named_in(script, script.read_bytes())
    # A crash then costs one file, and no script sees what another imported.
    with closing(Process()) as process:
        # Scripts go first, to tell what they read before anything is replaced.
        for source in sorted(results, key=lambda source: not is_script(source)):
            output = results[source]
            try:
                job = _recipe(arguments, source, output), output, arguments.overwrite, settings, protected
                made[process.call(restore_once, *job, listen=protected.update)] += 1
            except TapeError as error:
                failures.append(f"failed: {source}: {one_line(error)}")
                print(failures[-1], file=sys.stderr)
            if is_script(source) or (arguments.mask and is_script(arguments.mask)):
                process.close()
    print(*failures, f"{made[True]} restored, {made[False]} already there, {len(failures)} failed", sep="\n")
    return int(bool(failures))


def run(arguments: Namespace) -> int:
    devices = [name.strip() for name in arguments.device.split(",")]
    settings = Settings(
        arguments.start, arguments.end, arguments.chunk, not arguments.no_audio, devices, arguments.scheduler
    )
    if arguments.input.is_dir():
        return _folder(arguments, settings)
    render(_recipe(arguments, arguments.input, arguments.output), arguments.output, arguments.overwrite, settings)
    return 0
