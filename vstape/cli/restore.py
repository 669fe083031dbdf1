"""vstape restore"""

import sys
from argparse import Namespace
from pathlib import Path

from vstape.cli.options import ANALYSIS, FRAMING, RESTORATION, picked
from vstape.errors import TapeError
from vstape.render.batch import each_capture, failure
from vstape.render.chunks import Settings, render
from vstape.render.folder import restore_once
from vstape.render.jobs import Recipe
from vstape.render.presets import PRESETS, codec_for
from vstape.render.shelf import shelf
from vstape.render.source import is_script
from vstape.render.viewing.crop import Crop
from vstape.render.viewing.view import AUTO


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
    codec = codec_for(output, arguments.codec)
    if arguments.crf and "crf" not in PRESETS[codec].options:
        raise TapeError(f"--crf does not apply to {codec}; leave it out, or add --codec x264")
    framing = {name: value for name, value in picked(arguments, FRAMING).items() if value}
    if framing and not arguments.overscan:
        raise TapeError(f"--{next(iter(framing))} is for cropping a film scan; add --overscan")
    if arguments.overscan and arguments.crop == AUTO:
        raise TapeError("--overscan leaves no blanking for --crop auto; leave that out, or give four numbers")
    return Recipe(
        str(source.absolute()),
        codec,
        None if arguments.no_tape else restoration,
        analysis,
        "cpu" if arguments.scheduler else device,
        arguments.mask and str(arguments.mask.absolute()),
        arguments.scratches,
        arguments.overscan,
        framing=framing,
        rate=arguments.fps,
        field_order=arguments.field_order,
        playable=output.suffix.lower() == ".mp4" and not arguments.keep_format,
        deinterlace=arguments.deinterlace,
        crop=Crop(*arguments.crop) if isinstance(arguments.crop, tuple) else arguments.crop,
        crf=arguments.crf,
    )


def _folder(arguments: Namespace, settings: Settings) -> int:
    codec = arguments.codec or ("x264" if arguments.deinterlace or arguments.crf else "ffv1")
    found = shelf(arguments.input, arguments.output, PRESETS[codec].suffixes[0])
    results, failures, _ = each_capture(
        found,
        restore_once,
        lambda source, output: (_recipe(arguments, source, output), output, arguments.overwrite, settings),
        scripted=bool(arguments.mask and is_script(arguments.mask)),
    )
    made = sum(results.values())
    summary = f"{made} restored, {len(results) - made} already there, {len(failures)} failed"
    print(*(failure(*each) for each in failures.items()), summary, sep="\n")
    return int(bool(failures))


def run(arguments: Namespace) -> int:
    devices = [name.strip() for name in arguments.device.split(",")]
    settings = Settings(
        arguments.start,
        arguments.end,
        arguments.chunk,
        not arguments.no_audio,
        devices,
        arguments.scheduler,
        arguments.record,
    )
    if arguments.input.is_dir():
        return _folder(arguments, settings)
    recipe = _recipe(arguments, arguments.input, arguments.output)
    print(*render(recipe, arguments.output, arguments.overwrite, settings), sep="\n", file=sys.stderr)
    return 0
