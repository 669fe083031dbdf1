"""vstape demo"""

from argparse import Namespace

import numpy as np
import skimage.data
import vapoursynth as vs
from PIL import Image

from vstape.files import replacing
from vstape.filters.degrade import degrade
from vstape.render.chunks import render
from vstape.render.encoder import encode
from vstape.render.jobs import Recipe
from vstape.render.outputs import check_output
from vstape.render.source import open_source
from vstape.render.stills import still
from vstape.simulate.tape import signal
from vstape.simulate.tape.playback import EVERYDAY

FRAMES = 30
WIDTH, HEIGHT, BLANKING = 640, 480, 8
VIEW, TRAVEL = (480, 360), (32, 20)
"""The part of the photograph that shows, and how far it moves."""
FAULTS = EVERYDAY | {signal.crease: (0, 1)}
SEED = 50
BLACK = 16, 128, 128


def pan() -> vs.VideoNode:
    """A slow, interlaced camera move over NASA's portrait of Eileen Collins, which scikit-image ships."""
    photo = skimage.data.astronaut()
    blank = vs.core.std.BlankClip(width=photo.shape[1], height=photo.shape[0], format=vs.RGB24, length=1)

    def paint(n: int, f: vs.VideoFrame) -> vs.VideoFrame:
        frame = f.copy()
        for index in range(3):
            np.asarray(frame[index])[:] = photo[..., index]
        return frame

    picture = blank.std.ModifyFrame(blank, paint)
    views = [
        picture.resize.Spline36(
            WIDTH - 2 * BLANKING,
            HEIGHT,
            vs.YUV422P8,
            matrix_s="170m",
            src_left=TRAVEL[0] * time,
            src_top=TRAVEL[1] * time,
            src_width=VIEW[0],
            src_height=VIEW[1],
        )
        for time in np.linspace(0, 1, 2 * FRAMES)
    ]
    fields = vs.core.std.Splice(views).std.AddBorders(BLANKING, BLANKING, color=BLACK).std.SeparateFields(tff=True)
    return fields.std.SelectEvery(4, [0, 3]).std.DoubleWeave()[::2].std.AssumeFPS(fpsnum=25)


def run(arguments: Namespace) -> None:
    paths = damaged, restored, comparison = [
        arguments.output / name for name in ("damaged.mkv", "restored.mkv", "before-after.png")
    ]
    for path in paths:
        check_output(path, arguments.overwrite)
    clip = degrade(pan(), SEED, FAULTS)
    with replacing(damaged) as scratch:
        encode(clip, scratch, "ffv1", dict(clip.get_frame(0).props), lambda: None)
    render(Recipe(str(damaged.absolute()), "ffv1", restoration={}), restored, arguments.overwrite)

    before, after = (
        np.stack([np.array(still(frame)) for frame in open_source(path).clip.frames()]) for path in (damaged, restored)
    )
    most = np.abs(after.astype(np.int16) - before).mean((1, 2, 3)).argmax()
    with replacing(comparison) as scratch:
        Image.fromarray(np.hstack([before[most], after[most]])).save(scratch, "png")
    print(*paths, sep="\n")
