"""What every filter owes to any clip."""

import random

import numpy as np
import pytest
import vapoursynth as vs
from support import damage, error_of, luma, pan, planes, psnr, same, to_clip
from vapoursynth import core

from vstape.filters.vs.frames import Frame

FORMATS = [vs.YUV422P8, vs.YUV422P10, vs.YUV411P8, vs.YUV420P8, vs.YUV410P8, vs.YUV444P16, vs.YUV444PS, vs.YUV444PH]
FORMATS += [vs.GRAY8, vs.GRAY16, vs.GRAYS, vs.RGB24, vs.RGB48, vs.RGBS]
FILTERS = ["Analyze", "Restore", "DamageMask", "ScratchMask", "Descratch", "SprocketMask", "Overscan"]


def described(clip):
    kept = {name: value for name, value in clip.get_frame(0).props.items() if not name.startswith("Tape")}
    return clip.format.id, clip.width, clip.height, clip.num_frames, clip.fps, kept


def as_luma(clip):
    return luma(clip.resize.Point(format=vs.GRAY8, matrix_s="170m", range_s="limited"))


@pytest.mark.parametrize("format", FORMATS, ids=lambda format: format.name)
def test_any_format_is_repaired_and_kept(format):
    truth, scratched = pan(3), pan(3)
    scratched[1, 0, :, 200:202] = 235
    # CLIP is slow, and reads every format as the rest does.
    references = {} if format in (vs.YUV420P8, vs.GRAY16, vs.RGBS) else {"references": 0}
    for name, frames, arguments in (("Restore", damage(truth, [1]), references), ("Descratch", scratched, {})):
        clip = to_clip(frames, format, Note="mine")
        result = getattr(clip.tape, name)(**arguments)
        assert described(result) == described(clip)
        wanted = as_luma(to_clip(truth, format))
        assert psnr(as_luma(result), wanted) > psnr(as_luma(clip), wanted) + 7


@pytest.mark.parametrize(
    ("width", "height", "format", "length", "order"),
    [
        (720, 486, vs.YUV420P8, 2, 1),
        (760, 488, vs.YUV422P10, 1, 2),
        (928, 576, vs.YUV411P8, 1, 0),
        (131, 77, vs.YUV444P8, 3, 2),
        (64, 48, vs.YUV420P8, 2, 2),
        (1, 1, vs.GRAY8, 2, 2),
        (3, 200, vs.RGB24, 1, 0),
    ],
)
def test_any_size_and_length(width, height, format, length, order, small_paper):
    clip = (
        to_clip(pan(length, speed=0))
        .resize.Bilinear(width, height, format, matrix_in_s="170m")
        .std.SetFieldBased(order)
    )
    for result in (clip.tape.Restore(), clip.tape.Descratch()):
        assert described(result) == described(clip)
        assert psnr(luma(result), luma(clip), 2**clip.format.bits_per_sample) > (34 if width > 3 else 25)
    if width < 200:
        assert described(clip.tape.Restore(model=small_paper, stride=3)) == described(clip)
    assert luma(clip.tape.SprocketMask()).shape == (length, height, width)


@pytest.mark.parametrize("name", FILTERS)
def test_unusable_clips_are_refused(name):
    varying = core.std.Splice([core.std.BlankClip(), core.std.BlankClip(width=64)], mismatch=True)
    assert error_of(lambda: getattr(core.tape, name)(varying)).startswith(f"{name}: clip has a variable")
    assert "8192" in error_of(lambda: getattr(core.tape, name)(core.std.BlankClip(width=8200, height=16)))


@pytest.mark.parametrize("name", ["Restore", "Descratch"])
def test_mismatched_masks_are_refused(name):
    clip = to_clip(pan(3))
    mask = clip.std.BlankClip(format=vs.GRAY8)
    for wrong, words in ((clip, "GRAY"), (mask.std.Crop(2), "254x128"), (mask[:2], "2 frames")):
        assert words in error_of(lambda: getattr(clip.tape, name)(mask=wrong))  # noqa: B023


def each_frame(clip, change):
    return clip.std.ModifyFrame(clip, lambda n, f: change(Frame(f)))


@pytest.mark.parametrize("seed", range(12))
def test_reading_and_writing_a_picture_loses_nothing(seed):
    rng = random.Random(seed)
    noise = np.random.default_rng(seed).uniform(0, 255, (1, 3, 4 * rng.randint(1, 9), 4 * rng.randint(1, 9)))
    format = rng.choice([format for format in FORMATS if core.get_video_format(format).sample_type == vs.INTEGER])
    clip = to_clip(noise, format, _FieldBased=rng.randrange(3), _Range=rng.randrange(2))
    space = rng.choice(["yuv", "rgb"])
    assert same(each_frame(clip, lambda picture: picture.replaced(picture.pixels(space), space)), clip)
    assert same(each_frame(clip, lambda picture: picture.plus(picture.pixels(space) * 0, space)), clip)


@pytest.mark.parametrize(("height", "matrix"), [(576, "170m"), (608, "170m"), (720, "709")])
def test_an_untagged_clip_gets_the_usual_matrix_and_range(height, matrix):
    clip = core.std.BlankClip(
        width=64, height=height, format=vs.YUV444P8, color=(120, 90, 170), length=1
    ).std.RemoveFrameProps()
    wanted = np.concatenate(planes(clip.resize.Point(format=vs.RGBS, matrix_in_s=matrix)))
    assert np.allclose(Frame(clip.get_frame(0)).pixels("rgb"), wanted, atol=1e-4)


def test_interlaced_chroma_stays_in_its_field():
    frames = np.full((1, 3, 16, 16), 128.0)
    frames[0, 1, 1::2] = 200
    clip = to_clip(frames, _FieldBased=2).resize.Bilinear(format=vs.YUV420P8)
    assert np.allclose(Frame(clip.get_frame(0)).pixels("yuv")[1] * 224 + 128, frames[0, 1], atol=0.01)
