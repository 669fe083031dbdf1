"""SprocketMask and Overscan on synthetic scans, on real samples and on ordinary clips."""

import argparse
import itertools
from collections import defaultdict
from functools import cache
from pathlib import Path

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


def steadiness(folder: str, every: int) -> None:
    """How far the crop's window strays from the known weave."""
    sources, errors = pictures(folder), []
    for i, name in enumerate(list(GAUGES) * max(1, 4 // every)):
        weaves, key = np.random.default_rng(i).uniform(-8, 8, (10, 2)), visible(sources[i], name, (folder, i), 20)
        clip = gray([scan(sources[i], RandomGenerator(*key), SIZE, name, weave).luma for weave in weaves.tolist()])
        corners = np.array([frame.props["TapeCrop"][:2] for frame in clip.tape.Overscan().frames()])
        errors.append(np.sqrt(np.var(corners - weaves, 0).sum()))
    left = np.sqrt(np.mean(np.square(errors)))
    print(f"weave of +-8 pixels: {left:.3f} pixels RMS left, {max(errors):.3f} in the worst of {len(errors)} scans")


def crop(folder: str, every: int) -> None:
    """How much of the picture is cut, of what lies in the scan and beside no hole."""
    sources, cuts = pictures(folder), []
    for i, name in enumerate(list(GAUGES) * max(1, 12 // every)):
        key = visible(sources[0], name, (folder, "crop", i), 20)
        made = [scan(sources[(i + n) % len(sources)], RandomGenerator(*key), SIZE, name) for n in range(3)]
        picture, axis = np.reshape(made[0].picture, (2, 2)), int(name == "9.5mm")
        shown, free = picture.clip(0, SIZE[::-1]), ~(made[0].holes.numpy() > 0.5).any(axis)
        runs, middle = np.cumsum(~free), int(shown[:, axis].mean())
        shown[:, axis] = shown[:, axis].clip(*np.flatnonzero(free & (runs == runs[middle]))[[0, -1]] + [0, 1])
        window = gray([each.luma for each in made]).tape.Overscan().get_frame(0).props["TapeCrop"]
        cuts.append((np.reshape(window, (2, 2)).cumsum(0) - shown) * [[1], [-1]] / (picture[1] - picture[0]))
    cutting, showing = np.max(cuts, (1, 2)) > 0.02, np.min(cuts, (1, 2)) < 0
    print(
        f"of {len(cuts)} scans, {cutting.sum()} lose over 2% on a side, {showing.sum()} show more than picture, "
        f"and {np.sum(~cutting & ~showing)} do neither; the median side loses {np.median(cuts):.1%}"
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
    parser.add_argument("parts", nargs="+", choices=("accuracy", "steadiness", "crop", "real", "speed"))
    parser.add_argument("--folder", default="test", help="use train while developing")
    parser.add_argument("--every", type=int, default=1, help="take every nth case")
    parser.add_argument("--sheet", type=Path, help="where to draw the real samples' crops")
    arguments = parser.parse_args()
    chosen = arguments.folder, arguments.every
    for part in arguments.parts:
        {
            "accuracy": lambda: accuracy(*chosen),
            "steadiness": lambda: steadiness(*chosen),
            "crop": lambda: crop(*chosen),
            "real": lambda: real(arguments.sheet),
            "speed": speed,
        }[part]()
