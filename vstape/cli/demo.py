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

FRAMES = 30
SEED = 36


def pan(frames: int = FRAMES, width: int = 480, height: int = 360) -> vs.VideoNode:
    """A slow camera move over NASA's portrait of Eileen Collins, which scikit-image ships."""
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
            width,
            height,
            vs.YUV422P8,
            matrix_s="170m",
            src_left=32 * n / frames,
            src_top=20 * n / frames,
            src_width=480,
            src_height=360,
        )
        for n in range(frames)
    ]
    return vs.core.std.Splice(views).std.AssumeFPS(fpsnum=25)


def run(arguments: Namespace) -> None:
    paths = damaged, restored, comparison = [
        arguments.output / name for name in ("damaged.mkv", "restored.mkv", "before-after.png")
    ]
    for path in paths:
        check_output(path, arguments.overwrite)
    clip = degrade(pan(), SEED)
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
