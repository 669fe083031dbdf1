"""SprocketMask and Overscan on synthetic scans, on real samples and on ordinary clips."""

import argparse
import itertools
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
import vapoursynth as vs
from bench import SHARED, clips, load, rate, stored
from PIL import Image

from vstape.film.sprockets.gauges import GAUGES
from vstape.film.sprockets.holes import painted
from vstape.film.sprockets.layout import Layout, classify
from vstape.filters.sprocket_mask import Finder
from vstape.render.stills import still
from vstape.simulate.randomness import RandomGenerator
from vstape.simulate.scans import scan

SIZE = 720, 960
REELS, FRAMES, WEAVE = 96, 9, 8
REAL = SHARED / "footage" / "real" / "overscan"


def gray(lumas: list[torch.Tensor]) -> vs.VideoNode:
    blank = vs.core.std.BlankClip(width=SIZE[1], height=SIZE[0], format=vs.GRAY8, length=len(lumas))

    def fill(n: int, f: vs.VideoFrame) -> vs.VideoFrame:
        frame = f.copy()
        np.asarray(frame[0])[:] = (lumas[n] * 219 + 16).round()
        return frame

    return stored(blank.std.ModifyFrame(blank, fill))


@cache
def pictures(folder: str) -> list[torch.Tensor]:
    return [torch.from_numpy(load(path, 1)[0, 0] - 16) / 219 for path in clips(folder)]


def real_masks() -> list[tuple[str, tuple[torch.Tensor, Layout]]]:
    found = []
    for frame in vs.core.bs.VideoSource(str(REAL / "isvc_200_gt_masks.mkv"), cachemode=0).frames():
        holes = cv2.resize(1 - np.asarray(frame[0]).astype(np.float32) / 255, SIZE[::-1]) > 0.5
        boxes = cv2.connectedComponentsWithStats(holes.view(np.uint8))[2][1:, :4].astype(float)
        layout = classify(np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]), *SIZE)
        found.append(("9.5mm" if holes[:, 320:640].any() else "16mm", (torch.from_numpy(holes).float(), layout)))
    return found


def visible(picture: torch.Tensor, name: str, key: tuple, depth: int) -> tuple:
    """The first seed whose scan shows all of its holes at least `depth` pixels deep, as real scans do."""
    for attempt in itertools.count():
        holes = scan(picture, RandomGenerator(*key, attempt), (SIZE[0] // 2, SIZE[1] // 2), name).holes.numpy() > 0.5
        boxes = cv2.connectedComponentsWithStats(holes.view(np.uint8))[2][1:]
        if len(boxes) >= 2 - (name == "super8") and 2 * boxes[:, 2:4].min() >= depth:
            break
    return *key, attempt


def accuracy(folder: str, every: int) -> None:
    sources = pictures(folder)
    sets = {"drawn holes": [(name, None) for name in GAUGES] * (200 // 4 // every), "real masks": real_masks()[::every]}
    for title, cases in sets.items():
        scores, lumas, truths = defaultdict(list), [], []
        for i, (name, holes) in enumerate(cases):
            key = folder, title, i
            rng = RandomGenerator(*(key if holes else visible(sources[0], name, key, 12)))
            made = scan(sources[i % len(sources)], rng, SIZE, name, given=holes)
            flips = [axis for axis in (0, 1) if rng.chance(0.5)]
            lumas.append(made.luma.flip(flips))
            truths.append(made.holes.flip(flips).numpy() > 0.5)
        clip = gray(lumas)
        find = Finder(clip, None, "auto")
        for (name, _), truth, source, frame in zip(
            cases, truths, clip.frames(), clip.tape.SprocketMask().frames(), strict=True
        ):
            masks = {
                "IoU": np.asarray(frame[0]) > 0,
                "IoU without the mixture": painted(find(source, 0, mixture=False).holes, SIZE),
            }
            for key, mask in masks.items():
                scores[key].append((mask & truth).sum() / (mask | truth).sum())
            scores["gauge right"].append(frame.props["TapeGauge"] == name)
        print(
            f"{title}, {len(cases)} frames:",
            ", ".join(f"{key} {np.mean(values):.3f}" for key, values in scores.items()),
        )


class Reel(NamedTuple):
    lumas: list[torch.Tensor]
    weaves: np.ndarray
    picture: np.ndarray
    """The exposed picture's corners in the usual place."""
    shown: np.ndarray
    """The same, less what lies outside the scan or beside a hole."""


def reel(folder: str, seed: int, number: int, shots: int) -> Reel:
    """Frames of one film, each with its own weave and grain."""
    sources, name = pictures(folder), list(GAUGES)[number % len(GAUGES)]
    key = visible(sources[0], name, (folder, seed, number), 20)
    weaves = np.random.default_rng([seed, number]).uniform(-WEAVE, WEAVE, (FRAMES, 2))
    weaves[0] = 0
    chosen = RandomGenerator(*key, "shots").sample(sources, shots)
    made = [
        scan(chosen[n * shots // FRAMES], RandomGenerator(*key), SIZE, name, weave, grain=RandomGenerator(*key, n))
        for n, weave in enumerate(weaves.tolist())
    ]
    picture, axis = np.reshape(made[0].picture, (2, 2)), int(name == "9.5mm")
    shown, free = picture.clip(0, SIZE[::-1]), ~(made[0].holes.numpy() > 0.5).any(axis)
    runs, middle = np.cumsum(~free), int(shown[:, axis].mean())
    shown[:, axis] = shown[:, axis].clip(*np.flatnonzero(free & (runs == runs[middle]))[[0, -1]] + [0, 1])
    return Reel([each.luma for each in made], weaves, picture, shown)


def reels(folder: str, every: int, seed: int, shots: int) -> None:
    """The weave that is left, and how much of the picture is cut, of what lies in the scan and beside no hole."""
    numbers, errors, cuts = range(REELS // every), [], []
    for number in numbers:
        lumas, weaves, picture, shown = reel(folder, seed, number, shots)
        try:
            windows = np.array([frame.props["TapeCrop"] for frame in gray(lumas).tape.Overscan().frames()])
        except vs.Error:
            continue
        errors.append(np.sqrt(np.var(windows[:, :2] - weaves, 0).sum()))
        cuts.append((windows[0].reshape(2, 2).cumsum(0) - shown) * [[1], [-1]] / (picture[1] - picture[0]))
    print(f"of {len(numbers)} scans, {len(numbers) - len(cuts)} are refused")
    print(
        f"weave: under 0.3 pixels RMS is left in {np.sum(np.array(errors) < 0.3)}, "
        f"{np.median(errors):.2f} in the median scan and {max(errors):.2f} in the worst"
    )
    cutting, showing = np.max(cuts, (1, 2)) > 0.02, np.min(cuts, (1, 2)) < 0
    print(
        f"crop: {cutting.sum()} lose over 2% on a side, {showing.sum()} show more than picture, "
        f"and {np.sum(~cutting & ~showing)} do neither; the median side loses {np.median(cuts):.1%}, "
        f"and the extremes are {np.max(cuts):.1%} lost and {-np.min(cuts):.1%} shown"
    )


def real(sheet: Path | None) -> None:
    tiles = []
    for path in sorted([*REAL.glob("*mm_*"), *REAL.glob("super8*")]):
        clip = vs.core.bs.VideoSource(str(path), cachemode=0)
        gauges = [frame.props["TapeGauge"] for frame in clip.tape.SprocketMask().frames()]
        print(f"{path.name}: {', '.join(f'{name} in {gauges.count(name)}' for name in sorted(set(gauges)))}")
        tiles.append(
            still((clip if set(gauges) == {"none"} else clip.tape.Overscan(show=True)).get_frame(0)).resize((480, 360))
        )
    if sheet:
        Image.fromarray(np.vstack([np.hstack(tiles[first : first + 5]) for first in (0, 5)])).save(sheet)
    ordinary = [
        frame.props["TapeGauge"]
        for path in clips()
        for frame in vs.core.bs.VideoSource(str(path), cachemode=0)[::5].tape.SprocketMask().frames()
    ]
    print(f"ordinary clips: a gauge in {len(ordinary) - ordinary.count('none')} of {len(ordinary)} frames")


def speed() -> None:
    picture = pictures("test")[0]
    for name in GAUGES:
        weaves = np.random.default_rng(0).uniform(-8, 8, (6, 2)).tolist()
        clip = gray([scan(picture, RandomGenerator("speed", name), SIZE, name, weave).luma for weave in weaves])
        clip = stored(clip.resize.Point(format=vs.YUV420P8, matrix_s="709")) * 50
        clip.tape.SprocketMask().get_frame(0)
        marking, cropping = rate(clip.tape.SprocketMask), rate(clip.tape.Overscan)
        print(f"{name} at 960x720: SprocketMask {marking:.0f} fps, Overscan {cropping:.0f} fps")
    large = stored(clip[:6].resize.Bicubic(4096, 3072, vs.RGB48, matrix_in_s="709")) * 10
    print(f"4096x3072 RGB48: Overscan {rate(large.tape.Overscan):.1f} fps")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=("accuracy", "reels", "real", "speed"))
    parser.add_argument("--folder", default="test", help="use train while developing")
    parser.add_argument("--every", type=int, default=1, help="take every nth case")
    parser.add_argument("--seed", type=int, default=0, help="which set of reels to draw")
    parser.add_argument("--shots", type=int, default=3, help="how many different pictures a reel has")
    parser.add_argument("--sheet", type=Path, help="where to draw the real samples' crops")
    arguments = parser.parse_args()
    chosen = arguments.folder, arguments.every
    for part in arguments.parts:
        {
            "accuracy": lambda: accuracy(*chosen),
            "reels": lambda: reels(*chosen, arguments.seed, arguments.shots),
            "real": lambda: real(arguments.sheet),
            "speed": speed,
        }[part]()
