"""Descratch and ScratchMask on seeded synthetic damage, beside linear interpolation, DeScratch and SpotLess."""

import argparse
import itertools
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import vapoursynth as vs
from bench import clips, floats, levels, load, psnr, rate, spotless, stored, to_array, to_clip

from vstape.simulate.randomness import RandomGenerator
from vstape.simulate.wear import wear

FRAMES = 10
BLOCK, HARM = (16, 16), 10


def gray(mask: np.ndarray) -> vs.VideoNode:
    return to_clip(np.repeat(mask[:, None] * 255.0, 3, 1)).std.ShufflePlanes(0, vs.GRAY)


def linear(frames: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The paper's method C: interpolate along each row."""
    result, x = frames.copy(), np.arange(frames.shape[-1])
    for n, y in zip(*np.nonzero(masks.any(-1)), strict=True):
        for row in result[n, :, y]:
            row[masks[n, y]] = np.interp(x[masks[n, y]], x[~masks[n, y]], row[~masks[n, y]])
    return result


def descratch_plugin(clip: vs.VideoNode, **settings: int) -> vs.VideoNode:
    return clip.resize.Point(format=vs.YUV420P8).descratch.DeScratch(modey=3, keep=0, **settings)


def peers() -> dict[str, list[Callable[[vs.VideoNode], vs.VideoNode]]]:
    """Each peer is tried with all these settings, and its best mean counts."""
    grid = itertools.product((4, 10, 20), (3, 5, 7), (30, 100))
    return {
        "DeScratch": [
            partial(descratch_plugin, mindif=d, maxwidth=w, minlen=n, maxangle=6, asym=20) for d, w, n in grid
        ],
        "SpotLess": [partial(spotless, radius=radius) for radius in (1, 2, 3)],
    }


def quality(folder: str, every: int, compare: bool) -> None:
    errors, scores, marked = defaultdict(list), defaultdict(list), []
    for path in clips(folder)[::every]:
        clean = to_clip(load(path, FRAMES))
        truth = to_array(clean)
        worn, covered = wear(floats(truth), RandomGenerator("benchmark", path.stem), scratches=8, blotches=20)
        clip, masks = stored(to_clip(levels(worn))), covered.numpy()
        filled = {"linear": linear(to_array(clip), masks)}
        filled |= {name: to_array(clip.tape.Descratch(gray(masks), name == "3.5D")) for name in ("3D", "3.5D")}
        for name, frames in filled.items():
            errors[name].append(np.abs(frames - truth).transpose(1, 0, 2, 3)[:, masks].mean())
        candidates = {"no filter": [lambda clip: clip], "Descratch": [vs.core.tape.Descratch]} | (
            peers() if compare else {}
        )
        for name, filters in candidates.items():
            scores[name].append([psnr(to_array(apply(clip))[:, 0], truth[:, 0]).mean() for apply in filters])
        marked.append(np.mean([np.asarray(frame[0]) > 0 for frame in clean.tape.ScratchMask().frames()]))
    for name, values in errors.items():
        error = np.mean(values)
        print(f"given the mask, {name}: mean error {error:.2f}, {error / np.mean(errors['linear']):.3f} of linear")
    for name, values in scores.items():
        print(f"unaided, {name}: luma PSNR {np.mean(values, 0).max():.2f} dB")
    print(f"clean clips: {np.mean(marked):.4%} of pixels marked, {max(marked):.4%} in the worst clip")


def sound(folder: str) -> None:
    """The error of each frame's worst block, in clips that need no repair."""
    worst = []
    for path in clips(folder):
        truth = load(path, 12, 640, 480)
        squares = np.square(to_array(to_clip(truth).tape.Descratch())[:, 0] - truth[:, 0])
        worst += [cv2.blur(frame, BLOCK).max() ** 0.5 for frame in squares]
    print(f"{np.sum(np.array(worst) > HARM)} of {len(worst)} frames are over {HARM}, and the worst is {max(worst):.0f}")


def speed() -> None:
    truth = floats(np.concatenate([load(path, 20) for path in clips()[::6]]))
    parts = [wear(run, RandomGenerator("speed", i), scratches=9, blotches=28) for i, run in enumerate(truth.split(10))]
    masks = np.concatenate([covered for _, covered in parts])
    clip, mask = stored(to_clip(np.concatenate([levels(worn) for worn, _ in parts]))), stored(gray(masks))
    clip.tape.Descratch().get_frame(0)
    peer = rate(lambda: spotless(clip))
    print(f"720x576 with {masks.mean():.2%} damaged: SpotLess {peer:.1f} fps")
    for name, given in (("unaided", None), ("given the mask", mask)):
        ours = rate(partial(clip.tape.Descratch, given))
        print(f"{name}: {ours:.1f} fps, {ours / peer:.2f} of SpotLess")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("quality", "sound", "speed"))
    parser.add_argument("--folder", default="test", help="use train while developing")
    parser.add_argument("--every", type=int, default=1, help="take every nth clip")
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    match arguments.part:
        case "quality":
            quality(arguments.folder, arguments.every, not arguments.no_peers)
        case "sound":
            sound(arguments.folder)
        case "speed":
            speed()
