"""vstape eval"""

from argparse import Namespace
from pathlib import Path
from statistics import fmean

import torch
import vapoursynth as vs
from tqdm import tqdm

from vstape import api
from vstape.cli.options import ANALYSIS, RESTORATION, picked
from vstape.errors import TapeError
from vstape.filters.vs.frames import Frame
from vstape.render.source import open_source
from vstape.training.footage import paired_files
from vstape.training.metrics import load_lpips, measure


def _opened(path: Path, side: int | None) -> vs.VideoNode:
    clip = open_source(path).clip
    if not side:
        return clip
    width, height = (min(side, whole) // 4 * 4 for whole in (clip.width, clip.height))
    return clip.std.CropAbs(width, height, (clip.width - width) // 8 * 4, (clip.height - height) // 8 * 4)


def run(arguments: Namespace) -> None:
    pairs, lpips = paired_files(arguments.pairs), None if arguments.no_lpips else load_lpips()
    rows = {}
    for paths in pairs:
        damaged, truth = (_opened(path, arguments.crop) for path in paths)
        if (damaged.width, damaged.height, len(damaged)) != (truth.width, truth.height, len(truth)):
            raise TapeError(f"{paths[0]} and {paths[1]} differ in size or length; a pair must match frame for frame")
        analysis = api.analyze(damaged, device=arguments.device, **picked(arguments, ANALYSIS))
        restored = api.restore(damaged, analysis, **picked(arguments, RESTORATION))
        frames = tqdm(zip(restored.frames(), truth.frames(), strict=True), paths[0].name, len(truth), unit="frame")
        rows[paths[0].name] = measure(
            ([torch.from_numpy(Frame(frame).pixels("rgb")) for frame in pair] for pair in frames), lpips
        )
    mean = {metric: fmean(row[metric] for row in rows.values()) for metric in next(iter(rows.values()))}
    for name, row in [*rows.items(), ("mean", mean)]:
        print(*(f"{metric} {value:7.3f}" for metric, value in row.items()), name, sep="  ")
