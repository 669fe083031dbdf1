"""The vstape command. Each subcommand's module is imported only when it runs, so that --help is instant."""

import argparse
import importlib
import sys
from pathlib import Path

import vapoursynth as vs

from vstape import api
from vstape.cli.interrupt import stop_on_interrupt
from vstape.cli.options import ANALYSIS, FRAMING, RESTORATION, add_filter_options, count, edges, quality, rate, whole
from vstape.errors import TapeError, one_line
from vstape.render import console
from vstape.render.presets import FIELD_ORDERS, PRESETS


def _source(parser: argparse.ArgumentParser, more: str = "") -> None:
    parser.add_argument("input", type=Path, help=f"a video file, pictures like scan_%%08d.dpx, or a .vpy script{more}")
    parser.add_argument("--fps", type=rate, help="the frame rate, such as 18 or 24000/1001, in place of the one found")
    parser.add_argument("--field-order", choices=FIELD_ORDERS, help="in place of the one that the picture shows")


def _restore(parser: argparse.ArgumentParser) -> None:
    _source(parser, ", or a folder of captures")
    parser.add_argument("output", type=Path, help="a .mkv, .mp4 or .mov file, or a folder")
    parser.add_argument("--codec", choices=PRESETS, help="default: ffv1 for .mkv, x264 for .mp4, prores for .mov")
    parser.add_argument(
        "--keep-format", action="store_true", help="in MP4, keep the pixel format and sound; fewer players will play it"
    )
    parser.add_argument("--deinterlace", action="store_true", help="make a progressive copy for viewing")
    parser.add_argument("--crop", type=edges, help="LEFT,RIGHT,TOP,BOTTOM in pixels, or auto for the blanking")
    parser.add_argument("--crf", type=quality, help="for x264 and x265, from 1 to 51; higher is smaller and worse")
    parser.add_argument("--record", action="store_true", help="also write OUTPUT.json, with checksums and figures")
    parser.add_argument("--start", type=whole, default=0, help="the first frame, counting from 0")
    parser.add_argument("--end", type=whole, help="the last frame")
    parser.add_argument("--scratches", action="store_true", help="also remove film scratches and dirt")
    parser.add_argument("--overscan", action="store_true", help="first crop a film scan to its frame")
    parser.add_argument("--no-tape", action="store_true", help="skip the tape repair, for film that was never on tape")
    parser.add_argument("--no-audio", action="store_true", help="leave the sound out")
    parser.add_argument("--mask", type=Path, help="a video, picture or script; where it is black, nothing is changed")
    parser.add_argument("--chunk", type=count, default=1000, help="frames in a resumable piece (default: %(default)s)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the pieces on this Dask cluster")
    add_filter_options(parser, api.restore, RESTORATION)
    add_filter_options(parser, api.analyze, ANALYSIS)
    add_filter_options(parser, api.overscan, FRAMING)


def _analyze(parser: argparse.ArgumentParser) -> None:
    _source(parser)
    add_filter_options(parser, api.analyze, (*ANALYSIS, "device"))


def _report(parser: argparse.ArgumentParser) -> None:
    _source(parser, ", or a folder of captures")
    add_filter_options(parser, api.analyze, (*ANALYSIS, "device"))
    parser.add_argument("--quick", action="store_true", help="measure only samples from all through each capture")
    parser.add_argument("output", type=Path, nargs="?", help="the page (default: NAME.report.html in this folder)")
    add_filter_options(parser, api.restore, ("model",))


def _demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "output", type=Path, nargs="?", default=Path("vstape-demo"), help="a folder (default: %(default)s)"
    )


def _degrade(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="a clean video file or a .vpy script")
    parser.add_argument("output", type=Path, help="a .mkv, .mp4 or .mov file")
    parser.add_argument("--seed", type=int, default=0, help="chooses the faults (default: %(default)s)")


def _train(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "footage", type=Path, help="a folder of clean clips and stills, or of input/videos and gt/videos"
    )
    parser.add_argument("output", type=Path, help="the .safetensors file to write")
    parser.add_argument("--model", default="lite", help="lite, paper, scratches, sprockets or a file to start from")
    parser.add_argument("--fresh", action="store_true", help="start from new weights of that kind")
    parser.add_argument(
        "--part",
        choices=("aligner", "smoother", "steadier", "inspector", "fusion"),
        default="fusion",
        help="which part of the lite model",
    )
    parser.add_argument("--steps", type=count, default=5000, help="default: %(default)s")
    parser.add_argument("--rate", type=float, help="the learning rate (default: one that suits the model)")
    parser.add_argument("--batch", type=count, help="examples in a step (default: as many as suit the model)")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--workers", type=whole, default=0, help="processes that make examples, which a GPU needs")
    add_filter_options(parser, api.restore, ("device",))


def _eval(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pairs", type=Path, help="a folder that holds input/videos and gt/videos")
    parser.add_argument("--crop", type=count, metavar="SIDE", help="score only a centre square; the paper uses 512")
    parser.add_argument("--no-lpips", action="store_true", help="skip LPIPS, which needs the eval extra and a download")
    add_filter_options(parser, api.restore, RESTORATION)
    add_filter_options(parser, api.analyze, ANALYSIS)


def _cache(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="delete the indexes, and keep downloaded models")


COMMANDS = {
    "restore": (_restore, "restore a capture, a script's output or a whole folder"),
    "analyze": (_analyze, "analyse a whole capture ahead, and store its index"),
    "report": (_report, "write an HTML page and a CSV file about the damage in a capture or a folder"),
    "demo": (_demo, "damage a built-in clip, restore it, and write a before-and-after"),
    "degrade": (_degrade, "add simulated tape damage to a clean clip"),
    "train": (_train, "train or fine-tune a model"),
    "eval": (_eval, "score a model on pairs of damaged and clean videos"),
    "cache": (_cache, "list or clear the stored indexes"),
}
WRITERS = ("restore", "report", "demo", "degrade", "train")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("vstape", description="Restore digitized videotape and film.")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (declare, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        declare(command)
        if name in WRITERS:
            command.add_argument("--overwrite", action="store_true", help="replace an output that already exists")
    return top


def run(words: list[str] | None = None) -> int:
    """Carry out a command line, and return its exit status."""
    arguments = parser().parse_args(words)
    try:
        return importlib.import_module(f"vstape.cli.{arguments.command}").run(arguments) or 0
    except (TapeError, vs.Error, OSError) as error:
        print(f"vstape {arguments.command}: {one_line(error)}", file=sys.stderr)
        return 1


def main() -> None:
    console.prepare()
    stop_on_interrupt()
    sys.exit(run())
