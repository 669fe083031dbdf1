"""Clips and measures that the tests share. The damage here is written apart from the training simulator."""

import shutil
import sysconfig
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import vapoursynth as vs
from scipy import ndimage
from vapoursynth import core

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared footage is not beside the checkout")


def program(name):
    return shutil.which(name, path=sysconfig.get_path("scripts"))


@cache
def photo(name="astronaut"):
    """(3, height, width) limited-range YUV."""
    r, g, b = np.moveaxis(getattr(skimage.data, name)() / 255, -1, 0)
    y = 0.299 * r + 0.587 * g + 0.114 * b
    return np.stack([16 + 219 * y, 128 + 224 * (b - y) / 1.772, 128 + 224 * (r - y) / 1.402]).astype(np.float32)


def pan(count=8, width=256, height=128, speed=2, name="astronaut"):
    return np.stack([photo(name)[:, 60 : 60 + height, 20 + speed * n :][..., :width] for n in range(count)])


def damage(frames, numbers, seed=0):
    """Jitter, a dropout and a coloured line on some frames."""
    frames, random = frames.copy(), np.random.default_rng(seed)
    height, width = frames.shape[2:]
    for number in numbers:
        for y in range(height):
            frames[number, :, y] = ndimage.shift(
                frames[number, :, y], (0, random.integers(-5, 6)), order=0, mode="nearest"
            )
        y, x = random.integers(height - 2), random.integers(width // 2)
        frames[number, 0, y : y + 2, x : x + 24] = 235
        frames[number, 1:, random.integers(height)] -= 30
    return frames


def to_clip(frames, format=vs.YUV444P8, **props):
    """A clip from (n, planes, height, width) 8-bit GRAY or YUV values, or from floats for a float format."""
    count, planes, height, width = frames.shape
    native = (
        format
        if format in (vs.RGBS, vs.YUV444PS, vs.GRAYS) and np.nanmax(frames) < 3
        else vs.GRAY8
        if planes == 1
        else vs.YUV444P8
    )
    data = frames if native not in (vs.GRAY8, vs.YUV444P8) else np.round(frames * 1.0).clip(0, 255)
    blank = core.std.BlankClip(width=width, height=height, format=native, length=count, fpsnum=25)

    def fill(n, f):
        frame = f.copy()
        for plane in range(planes):
            np.asarray(frame[plane])[:] = data[n, plane]
        return frame

    clip = blank.std.ModifyFrame(blank, fill)
    if planes == 3 and native != format:
        clip = clip.resize.Bicubic(format=format, matrix_in_s="170m")
    return clip.std.SetFrameProps(**props) if props else clip


def planes(clip):
    """For each plane, (n, height, width)."""
    frames = [[np.array(plane) for plane in frame] for frame in clip.frames()]
    return [np.stack(group) for group in zip(*frames, strict=True)]


def luma(clip):
    return planes(clip)[0].astype(np.float32)


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(planes(first), planes(second), strict=True))


def psnr(first, second, peak=255):
    return 10 * np.log10(peak**2 / max(np.mean((np.float64(first) - second) ** 2), 1e-12))


def props(clip, name):
    return [frame.props.get(name) for frame in clip.frames()]


def references(clip):
    return [np.atleast_1d([] if found is None else found).tolist() for found in props(clip, "TapeReferences")]


def error_of(make):
    """The message of the error that making a clip, or asking for its first frame, gives."""
    with pytest.raises(vs.Error) as caught:
        make().get_frame(0)
    message = str(caught.value).strip()
    assert "\n" not in message
    assert "; " in message
    return message


SOURCE = f"""\
import sys
sys.path.insert(0, {str(ROOT / "tests")!r})
import vapoursynth as vs
from vapoursynth import core
from support import damage, pan, to_clip
clip = to_clip(damage(pan(12), [2, 5, 6, 9]), vs.YUV422P8)
"""


def woven(moments, order=2):
    """Frames from a whole picture for each field. The order is as in `_FieldBased`."""
    frames = moments[0::2].copy()
    frames[:, :, order - 1 :: 2] = moments[1::2, :, order - 1 :: 2]
    return frames


def taped(frames, blanking=8):
    """As soft as tape, with black at the sides."""
    frames = frames.astype(np.float32)
    if blanking:
        frames[..., :blanking] = frames[..., -blanking:] = np.array([16, 128, 128])[:, None, None]
    return np.stack([ndimage.gaussian_filter1d(frames[:, plane], 3 if plane else 0.9) for plane in range(3)], 1)


def noisy(frames, spread=1, seed=0):
    return frames + np.random.default_rng(seed).normal(0, spread, frames.shape)


def displaced(frames, shifts, stretch=0):
    """Move each line right by (n, height) pixels, and its ends outwards by `stretch`."""
    black, (height, width) = np.array([16, 128, 128])[:, None, None], frames.shape[2:]
    y, x = np.mgrid[:height, :width]
    across = x - shifts[..., None] - (stretch + 0 * shifts)[..., None] * (2 * x / width - 1)
    moved = [
        [ndimage.map_coordinates(plane, [y, columns], mode="grid-constant") for plane in frame - black]
        for frame, columns in zip(frames, across, strict=True)
    ]
    return np.array(moved) + black


def interlaced(frames, format=vs.YUV422P8):
    return to_clip(frames, _FieldBased=2).resize.Bicubic(format=format)


def pixels(clip):
    """(n, 3, height, width)."""
    return np.stack(planes(clip.resize.Bicubic(format=vs.YUV444P8)), 1).astype(np.float32)
