"""vstape analyze"""

from argparse import Namespace

from tqdm import tqdm

from vstape import api
from vstape.cli.options import ANALYSIS, picked
from vstape.filters.analyze import read_verdict
from vstape.render.source import open_source


def run(arguments: Namespace) -> None:
    clip = open_source(arguments.input, arguments.fps, arguments.field_order).clip
    analysis = api.analyze(clip, device=arguments.device, **picked(arguments, ANALYSIS))
    frames = tqdm(analysis.frames(close=True), "analysing", len(clip), unit="frame", smoothing=0.02, mininterval=1)
    clean = sum(read_verdict(frame, number, len(clip)).clean for number, frame in enumerate(frames))
    print(f"{len(clip)} frames: {clean} clean, {len(clip) - clean} damaged")
