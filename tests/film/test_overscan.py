import numpy as np
import pytest
import vapoursynth as vs
from films import FILMS, film, scan
from support import SHARED, error_of, luma, needs_shared, pan, props, same, to_clip

from vstape.film.sprockets import pitch

LONG = pytest.mark.long


def cut(result, middle, gate):
    """The share of a picture that the first frame loses on each side. Less than none shows what is around it."""
    window = np.reshape(props(result[0], "TapeCrop")[0], (2, 2)).cumsum(0)
    return (window - middle - gate) * [[1], [-1]] / (gate[1] - gate[0])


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

    _, (x, y), size, *_ = FILMS[gauge]
    cuts = cut(clip.tape.Overscan(), (512 - x if turn == "mirrored" else x, y), np.outer((-0.5, 0.5), size))
    assert 0 <= cuts.min() <= cuts.max() <= 0.02


@pytest.mark.parametrize(
    ("gauge", "gate"),
    [
        ("16mm", (-198, -134, 206, 156)),
        ("16mm", (-205, -110, 205, 110)),
        ("8mm", (-186, -160, 214, 132)),
        ("super8", (-196, -141, 219, 159)),
        ("9.5mm", (-232, -160, 208, 164)),
        ("8mm", (-195, -170, 195, 135)),
    ],
    ids=["low frame line", "matte", "wide gate", "thin frame line", "off centre", "frames touch"],
)
@pytest.mark.parametrize("base", [25, pytest.param(226, marks=LONG)])
def test_the_crop_follows_the_camera(gauge, gate, base):
    clip = scan(gauge, [(0, 0)] * 3, each=lambda n: {"shot": n}, gate=gate, base=base, grain=2)
    cuts = cut(clip.tape.Overscan(), FILMS[gauge][1], np.reshape(gate, (2, 2)))
    assert 0 <= cuts.min() <= cuts.max() <= 0.02


@pytest.mark.parametrize("seed", range(4))
def test_the_pitch_is_measured_only_where_the_picture_repeats(seed):
    rng = np.random.default_rng(seed)
    lines, frames = rng.integers(270, 330), list(rng.random((3, 384, 128), np.float32))
    repeating = [np.resize(frame[:lines], frame.shape) + frame[::-1] / 2 for frame in frames]
    assert pitch.measured(repeating, slice(10, 100), 300) == lines
    assert pitch.measured(frames, slice(10, 100), 300) is None
    assert pitch.measured([frame[:250] for frame in repeating], slice(10, 100), 300) is None
    assert pitch.measured([0 * frame for frame in frames], slice(10, 100), 300) is None


def test_with_no_picture_the_crop_is_the_gauges():
    _, middle, size, *_ = FILMS["8mm"]
    cuts = cut(scan("8mm", [(0, 0)], shot=None).tape.Overscan(), middle, np.outer((-0.5, 0.5), size))
    assert 0 <= cuts.min() <= cuts.max() <= 0.02


def test_picture_between_the_holes_shows_no_hole():
    clip = scan("8mm", [(0, 0)], gate=(-280, -147, 195, 147))
    ((left, *_),) = props(clip.tape.Overscan(), "TapeCrop")
    assert 0 <= left - np.flatnonzero(film("8mm")[1].any(0))[-1] - 1 <= 8


def test_gauge_margin_and_offset():
    clip = scan("16mm", [(0, 0)])
    usual, grown, shrunk, moved, whole = (
        np.array(props(clip.tape.Overscan(**arguments), "TapeCrop")[0])
        for arguments in ({}, {"margin": 0.1}, {"margin": -0.2}, {"offset": [0.05, -0.1]}, {"margin": 0.5})
    )
    for window, share in ((grown, 1.1), (shrunk, 0.8)):
        assert window[2:] == pytest.approx(usual[2:] * share, abs=4)
        assert window[:2] + window[2:] / 2 == pytest.approx(usual[:2] + usual[2:] / 2, abs=1)
    assert moved - usual == pytest.approx([0.05 * usual[2], -0.1 * usual[3], 0, 0], abs=1.5)
    assert whole == pytest.approx([0, 0, 512, 384], abs=0.01)
    for gauge in ("8mm", "super8"):
        assert props(clip.tape.Overscan(gauge=gauge), "TapeGauge") == [gauge]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"gauge": "35mm"}, "gauge is '35mm'"),
        ({"gauge": "9.5mm"}, "no sprocket holes of 9.5mm"),
        ({"margin": 2}, "margin is 2"),
        ({"offset": [0.1]}, "give two numbers"),
        ({"offset": [0, 12]}, "offset is 12"),
    ],
)
def test_bad_arguments(arguments, cause):
    assert cause in error_of(lambda: scan("16mm", [(0, 0)]).tape.Overscan(**arguments))


TROUBLES = {
    "clear film": lambda n: {"base": 226},
    "nearly as clear as its holes": lambda n: {"base": 231, "grain": 1},
    "splice": lambda n: {"splice": n == 3, "base": 226 if n > 3 else 25},
    "torn holes": lambda n: {"tear": {1: (0, 1), 3: (0, -1), 5: (1, 0)}.get(n)},
    "leader": lambda n: {"shot": None, "base": 228 if n < 2 else 16} if n < 2 or n > 4 else {},
}


@pytest.mark.parametrize("gauge", ["super8", *(pytest.param(name, marks=LONG) for name in ("16mm", "8mm", "9.5mm"))])
@pytest.mark.parametrize("trouble", TROUBLES)
def test_registration_holds(gauge, trouble):
    weaves = np.random.default_rng(0).uniform(-4, 4, (7, 2))
    weaves[3:] += (3, 9) if trouble == "splice" else 0
    clip = scan(gauge, weaves.tolist(), each=lambda n: {"shot": n} | TROUBLES[trouble](n), grain=2)
    corners = np.array(props(clip.tape.Overscan(), "TapeCrop"))[:, :2]
    assert np.sqrt((corners - weaves).var(0).sum()) < 0.3


def test_long_leader_with_no_holes_stays_where_the_film_begins_and_ends():
    film_clip = vs.core.std.Splice([scan("super8", [weave]) * 12 for weave in ((-4, 3), (0, 0), (5, -2))])
    leader = film_clip.std.BlankClip(length=16, color=235)
    corners = np.array(props((leader + film_clip + leader).tape.Overscan(), "TapeCrop"))[:, :2]
    assert np.abs(corners[:16] - corners[16]).max() < 0.1
    assert np.abs(corners[-16:] - corners[-17]).max() < 0.1
    assert corners[-1] - corners[0] == pytest.approx((9, -5), abs=0.2)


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
    large = scan("16mm", [(0, 0)]).resize.Bicubic(4096, 3072, vs.GRAY16)
    moved = large.resize.Bicubic(src_left=-13.3, src_top=6.6)
    result = (large + moved).tape.Overscan()
    first, second = np.array(props(result, "TapeCrop"))
    assert second[:2] - first[:2] == pytest.approx((13.3, -6.6), abs=0.2)
    cuts = cut(result, (2048, 1536), np.outer((-4, 4), FILMS["16mm"][2]))
    assert 0 <= cuts.min() <= cuts.max() <= 0.02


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
