"""Make the pictures of docs/faults.md: each simulated fault, and what its control alone makes of it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import vapoursynth as vs
from PIL import Image

import vstape
from vstape.cli.demo import pan
from vstape.cli.options import STAGES
from vstape.filters.degrade import degrade
from vstape.render.stills import still
from vstape.simulate.tape import colour, signal, timing
from vstape.simulate.tape.scan import Fault

FOLDER = Path(__file__).parents[1] / "docs" / "faults"
FRAMES, SHOWN = 13, 6
WIDTH, HEIGHT, GUTTER = 280, 170, 4
QUALITY = 85
DELAY = 5, 2
"""Pixels right and rows down."""


class Example(NamedTuple):
    control: str
    faults: tuple[Fault, ...]
    seed: int
    corner: tuple[int, int]
    """The left and top of the part that is shown."""


EXAMPLES = {
    "jitter": Example("timing", (timing.wobble,), 6, (170, 70)),
    "head-switching": Example("timing", (timing.head_switching,), 19, (170, 310)),
    "dropouts": Example("dropouts", (signal.dropouts,), 44, (170, 70)),
    "crease": Example("dropouts", (signal.crease,), 19, (170, 70)),
    "colour-bands": Example("chroma", (colour.hue_bands,), 52, (60, 300)),
    "chroma-delay": Example("chroma", (), 0, (330, 270)),
    "noise": Example("noise", (colour.hiss,), 43, (170, 70)),
}


def delayed(clip: vs.VideoNode) -> vs.VideoNode:
    full, (right, down) = clip.resize.Bicubic(format=vs.YUV444P8), DELAY
    late = full.std.AddBorders(left=right, top=down).std.Crop(right=right, bottom=down)
    return vs.core.std.ShufflePlanes([full, late, late], [0, 1, 2], vs.YUV)


def picture(clean: vs.VideoNode, example: Example) -> Image.Image:
    damaged = degrade(clean, example.seed, dict.fromkeys(example.faults, (0, 1))) if example.faults else delayed(clean)
    restored = vstape.restore(damaged, **dict.fromkeys(STAGES, 0) | {example.control: 1})
    left, top = example.corner
    before, after = (
        np.array(still(clip.get_frame(SHOWN)))[top : top + HEIGHT, left : left + WIDTH] for clip in (damaged, restored)
    )
    return Image.fromarray(np.hstack([before, np.full((HEIGHT, GUTTER, 3), 255, np.uint8), after]))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    scene = pan()[:FRAMES]
    for name, each in EXAMPLES.items():
        picture(scene, each).save(FOLDER / f"{name}.jpg", quality=QUALITY, subsampling=0)
