"""vstape analyze"""

from argparse import Namespace

import vapoursynth as vs
from tqdm import tqdm

from vstape import api
from vstape.cli.options import ANALYSIS, picked
from vstape.filters.analyze import Verdict, read_verdict
from vstape.render.source import Source, open_source


def opened(arguments: Namespace) -> Source:
    return open_source(arguments.input, arguments.fps, arguments.field_order)


def analyse(clip: vs.VideoNode, arguments: Namespace) -> tuple[vs.VideoNode, list[Verdict]]:
    """A clip's analysis, and the verdict on every frame."""
    analysis = api.analyze(clip, device=arguments.device, **picked(arguments, ANALYSIS))
    frames = tqdm(
        analysis.frames(close=True), "analysing", clip.num_frames, unit="frame", smoothing=0.02, mininterval=1
    )
    return analysis, [read_verdict(frame, number, clip.num_frames) for number, frame in enumerate(frames)]


def run(arguments: Namespace) -> None:
    _, verdicts = analyse(opened(arguments).clip, arguments)
    clean = sum(verdict.clean for verdict in verdicts)
    print(f"{len(verdicts)} frames: {clean} clean, {len(verdicts) - clean} damaged")
