import numpy as np
import pytest
import vapoursynth as vs
from films import FILMS, film, scan
from support import SHARED, error_of, luma, needs_shared, pan, props, same, to_clip


@pytest.mark.parametrize("gauge", FILMS)
@pytest.mark.parametrize("turn", ["as it is", "mirrored", "negative"])
def test_holes_gauge_and_window(gauge, turn):
    picture, holes = film(gauge)
    if turn == "mirrored":
        picture, holes = picture[:, ::-1, ::-1], holes[::-1, ::-1]
    clip = to_clip((251 - picture if turn == "negative" else picture)[None])
    mask = clip.tape.SprocketMask()
    found = luma(mask)[0] > 0
    assert props(mask, "TapeGauge") == [gauge]
    assert (found & holes).sum() / (found | holes).sum() > 0.95

    ((left, top, width, height),) = props(clip.tape.Overscan(), "TapeCrop")
    _, (x, y), size, *_ = FILMS[gauge]
    assert (left + width / 2, top + height / 2) == pytest.approx((512 - x if turn == "mirrored" else x, y), abs=5)
    assert 0.87 * size[0] < width <= size[0]
    assert width / height == pytest.approx({"16mm": 1.37, "9.5mm": 1.3}.get(gauge, 1.33), abs=0.02)


@pytest.mark.parametrize("gauge", FILMS)
def test_weave_is_removed_and_a_torn_frame_follows_its_neighbours(gauge):
    weaves = [(-3 + 1.3 * n, 2.5 - 0.9 * n) for n in range(6)]
    result = scan(gauge, weaves, torn=[3]).tape.Overscan()
    assert (np.array(props(result, "TapeCrop"))[:, :2] - weaves).std(0).max() < 0.15
    frames = luma(result)[:, 12:-12, 12:-12]
    assert np.abs(frames - frames[0]).mean() < 1


@pytest.mark.parametrize("format", [vs.YUV420P8, vs.YUV411P8, vs.RGB48, vs.YUV444PS], ids=lambda format: format.name)
def test_a_fixed_crop_is_bit_exact(format):
    clip = (
        scan("super8", [(0, 0), (3, 1)])
        .resize.Point(format=vs.YUV444P8, matrix_s="170m")
        .resize.Point(format=format, matrix_in_s="170m")
    )
    result = clip.tape.Overscan(steady=False)
    left, top, width, height = map(int, props(result, "TapeCrop")[1])
    assert same(result, clip.std.CropAbs(width, height, left, top))
    assert luma(clip.tape.Overscan()).shape == (2, height, width)


def test_a_4k_scan():
    result = scan("16mm", [(0, 0)]).resize.Bicubic(4096, 3072, vs.GRAY16).tape.Overscan()
    assert (result.width, result.height) == pytest.approx((9.95 * 320, 7.26 * 320), rel=0.01)


def test_show_draws_on_the_whole_scan():
    clip = scan("8mm", [(0, 0)])
    changed = luma(clip.tape.Overscan(show=True))[0] != luma(clip)[0]
    assert changed[film("8mm")[1]].mean() > 0.95
    assert not changed[100:280, 200:400].any()


def test_a_clip_with_no_holes():
    for clip in (to_clip(pan(2, 400, 300)), vs.core.std.BlankClip(length=2)):
        assert error_of(clip.tape.Overscan).startswith("Overscan: found no sprocket holes")
        assert props(clip.tape.SprocketMask(), "TapeGauge") == ["none"] * 2
        assert not luma(clip.tape.SprocketMask()).any()


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        "16mm_crowd.gif",
        "16mm_slip.gif",
        "8mm_partial_holes.jpg",
        "super8_airshow.png",
        "super8_cpixip1.jpg",
        "super8_cpixip2.jpg",
    ],
)
def test_real_scans(name):
    clip = vs.core.bs.VideoSource(str(SHARED / "footage" / "real" / "overscan" / name), cachemode=0)
    assert props(clip[:3].tape.Overscan()[0], "TapeGauge") == [name.split("_")[0]]
