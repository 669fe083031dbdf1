"""Viewing copies."""

from fractions import Fraction

import av
import numpy as np
import pytest
import vapoursynth as vs
from captures import beeps, capture, copied, counter, described, in_step, pictures, rate_of, restore
from support import displaced, noisy, pan, psnr, to_clip

from vstape.render import jobs
from vstape.render.viewing.cadence import Cadence, cadence_of
from vstape.render.viewing.crop import Crop, blanking
from vstape.render.viewing.standards import assumed_tags
from vstape.render.viewing.view import View

NTSC = Fraction(30000, 1001)
SPEED = 3
WIDTH, HEIGHT = 128, 64


def moments(count):
    return pan(count, WIDTH, HEIGHT, SPEED)[:, 0].round().astype(np.uint8)


def fielded(path, lumas, order="tff", shown=lambda field: field, **more):
    """A capture in which each field shows one of these pictures."""

    def paint(place, _):
        frame = np.full((3, *lumas.shape[1:]), 128, np.uint8)
        for time, first in enumerate((0, 1) if order == "tff" else (1, 0)):
            frame[0, first::2] = lumas[shown(2 * place + time), first::2]
        return av.VideoFrame.from_ndarray(frame, "yuv444p")

    return counter(path, paint=paint, size=lumas.shape[:0:-1], **{"format": "yuv422p"} | more)


def times(path, lumas):
    """Which of the pictures each frame is most like."""
    return [int(abs(lumas - picture.astype(int)).mean((1, 2)).argmin()) for picture in pictures(path)]


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_each_field_becomes_a_frame_and_a_dropped_frame_does_not_step_back(tmp_path, order):
    lumas = moments(24)
    places = [place for place in range(12) if place != 5]
    source = fielded(tmp_path / "a.mkv", lumas, order, places=places, beeps=[0.2], aspect=Fraction(16, 15))
    result = copied(source, "out.mp4", "--deinterlace", "--chunk", 7)
    assert times(result, lumas) == [*range(10), 9, 9, *range(12, 24)]
    assert psnr(pictures(result)[14:], lumas[14:]) > 32
    found = described(result)
    assert (found["format"], found["rate"], found["order"]) == ("yuv420p", 50, False)
    assert found["aspect"] == Fraction(16, 15)
    assert beeps(result) == in_step(0.2)


def test_a_frame_range_counts_the_captures_frames(tmp_path):
    lumas = moments(24)
    source = fielded(tmp_path / "a.mkv", lumas, places=range(12), beeps=[0.2])
    result = copied(source, "out.mkv", "--deinterlace", "--start", 3, "--end", 9)
    assert times(result, lumas) == list(range(6, 20))
    assert beeps(result) == in_step(0.08, within=0.002)


@pytest.mark.parametrize(("format", "phase"), [("yuv422p", 0), ("yuv422p10le", 4)])
def test_telecine_comes_back_as_film(tmp_path, format, phase):
    lumas = moments(24)
    source = fielded(
        tmp_path / "a.mkv",
        lumas,
        "tff",
        lambda field: (2 * (field + phase) + 1) // 5,
        rate=NTSC,
        format=format,
        beeps=[0.4],
    )
    result = copied(source, "out.mp4", "--deinterlace", "--chunk", 7)
    assert rate_of(result) == Fraction(24000, 1001)
    assert len(found := times(result, lumas)) == 20
    assert set(np.diff(found[1:-1])) == {1}
    assert beeps(result) == in_step(0.4)


@pytest.mark.parametrize(
    ("shown", "cadence"),
    [
        (lambda field: (2 * field + 1) // 5, Cadence.TELECINE),
        (lambda field: field, Cadence.INTERLACED),
        (lambda field: 0, Cadence.INTERLACED),
    ],
    ids=["film", "video", "still"],
)
def test_film_is_told_from_video_through_jitter_and_a_dropout(shown, cadence):
    scene = pan(42, WIDTH, HEIGHT, SPEED)
    frames, later = (scene[[shown(field) for field in range(first, 42, 2)]] for first in (0, 1))
    frames[:, :, 1::2] = later[:, :, 1::2]
    frames[7, 0, 20:40] = 235
    played = noisy(displaced(frames, np.random.default_rng(0).normal(0, 2, (21, HEIGHT))))
    assert cadence_of(to_clip(played).std.AssumeFPS(fpsnum=30000, fpsden=1001), True) == cadence


def test_progressive_video_is_left_as_it_is(tmp_path):
    source = fielded(tmp_path / "a.mkv", moments(8), shown=lambda field: field // 2, places=range(8))
    assert np.array_equal(pictures(copied(source, "out.mkv", "--deinterlace")), pictures(source))


@pytest.mark.parametrize(("format", "size"), [("yuv411p", (720, 480)), ("bgr0", (64, 48)), ("yuv420p", (720, 486))])
def test_formats_that_qtgmc_refuses_keep_their_size_and_colour(tmp_path, format, size):
    colour = np.full((size[1], size[0], 3), (200, 60, 40), np.uint8)
    source = counter(
        tmp_path / "a.mkv", range(2), format=format, size=size, paint=lambda *_: av.VideoFrame.from_ndarray(colour)
    )
    result = copied(source, "out.mp4", "--deinterlace", "--field-order", "bff")
    with av.open(result) as container:
        stream, decoded = container.streams.video[0], list(container.decode(video=0))
        tags = stream.sample_aspect_ratio, decoded[0].colorspace, decoded[0].color_primaries, decoded[0].color_trc
    frames = [frame.to_ndarray(format="rgb24") for frame in decoded]
    assert np.shape(frames) == (4, *colour.shape)
    assert abs(frames - colour.astype(int)).max() <= 5
    if size[0] == 720:
        assert tags == (Fraction(10, 11), 6, 6, 6)


@pytest.mark.parametrize(
    ("size", "tags"),
    [((720, 576), (5, 12, 11)), ((352, 576), (5, 24, 11)), ((640, 484), (6, None, None)), ((1280, 720), (None,) * 3)],
)
def test_an_untagged_capture_gets_its_standards_colours_and_shape(size, tags):
    clip = vs.core.std.BlankClip(width=size[0], height=size[1], format=vs.YUV422P8)
    assert tuple(map(assumed_tags(clip, {}).get, ("_Matrix", "_SARNum", "_SARDen"))) == tags
    assert not assumed_tags(clip, dict.fromkeys(("_Matrix", "_Primaries", "_Transfer", "_SARNum"), 1))


def test_a_recording_above_white_is_lowered_by_one_gain(tmp_path):
    lumas = moments(16)
    lumas[:8, :24, :48], lumas[:, -16:, -32:] = 252, 126
    source = fielded(tmp_path / "a.mkv", lumas, shown=lambda field: field // 2, places=range(16))
    result = pictures(copied(source, "out.mkv", "--deinterlace", "--chunk", 4))
    assert result.max() == 235
    assert set(result[:, -1, -1]) == {round(16 + 110 * 219 / 236)}
    assert pictures(copied(source, "master.mkv")).max() == 252


def test_crops(tmp_path, capsys):
    lumas = moments(8).clip(60)
    lumas[..., :5] = lumas[..., -8:] = 18
    source = fielded(tmp_path / "a.mkv", lumas, places=range(4))
    given = copied(source, "given.mkv", "--crop", "2,4,6,8")
    assert np.array_equal(pictures(given), pictures(source)[:, 6:-8, 2:-4])
    assert described(given)["order"] == "tff"
    assert np.array_equal(pictures(copied(source, "auto.mkv", "--crop", "auto")), pictures(source)[..., 8:-10])
    for crop, words in (("0,0,1,0", "multiple of 2"), ("64,64,0,0", "crop less")):
        assert restore(source, tmp_path / "bad.mkv", "--no-tape", "--crop", crop) == 1
        assert words in capsys.readouterr().err


def test_crf_sets_the_size_and_is_refused_where_it_means_nothing(tmp_path, capsys):
    source = capture(tmp_path / "a.mkv", audio=())
    small, large = (copied(source, f"{crf}.mp4", "--crf", crf).stat().st_size for crf in (35, 10))
    assert small < large / 3
    assert restore(source, tmp_path / "out.mkv", "--crf", 20) == 1
    assert "does not apply to ffv1" in capsys.readouterr().err


def test_a_resumed_viewing_copy_is_the_same(tmp_path, monkeypatch):
    source = fielded(tmp_path / "a.mkv", moments(16), places=range(8))
    options = "--deinterlace", "--crop", "2,2,2,2", "--chunk", 5, "--record"
    whole, make, made = copied(source, "whole.mkv", *options), jobs.Built.make, []

    def failing_once(built, piece, *more):
        made.append(piece.frames.start)
        if made == [0, 5]:
            raise OSError("the disk is full")
        make(built, piece, *more)

    monkeypatch.setattr(jobs.Built, "make", failing_once)
    assert restore(source, tmp_path / "out.mkv", "--no-tape", *options) == 1
    assert np.array_equal(pictures(copied(source, "out.mkv", *options)), pictures(whole))
    assert made == [0, 5, 5, 10, 15]
    assert '"frame": [0, 1, 2, 3, 4, 5, 6, 7]' in (tmp_path / "out.mkv.json").read_text()


def test_a_folder_becomes_mp4_files_once(tmp_path, capsys):
    (tmp_path / "shelf").mkdir()
    fielded(
        tmp_path / "shelf" / "a.mkv", moments(24), shown=lambda field: (2 * field + 1) // 5, places=range(23), rate=NTSC
    )
    for summary in ("1 restored, 0 already there, 0 failed", "0 restored, 1 already there, 0 failed"):
        assert restore(tmp_path / "shelf", tmp_path / "done", "--no-tape", "--deinterlace") == 0
        assert capsys.readouterr().out.strip() == summary
    assert rate_of(tmp_path / "done" / "a.mp4") == Fraction(24000, 1001)


def test_blanking_is_cropped_whole_and_a_dark_picture_is_not():
    random, even = np.random.default_rng(0), Crop(2, 2, 2, 2)
    for left, right in random.integers(1, 24, (20, 2)):
        lumas = random.uniform(0.2, 0.8, (3, 48, 360))
        lumas[..., :left] = lumas[..., -right:] = random.uniform(-0.05, 0.05)
        crop = blanking(list(lumas), even)
        assert 0 <= crop.left - left <= 3 >= crop.right - right >= 0 == crop.top == crop.bottom
    assert blanking([np.zeros((48, 360))], even) == Crop()


def test_adjoining_ranges_share_no_frame_and_miss_none():
    for cadence in Cadence:
        view = View(cadence)
        length = int(100 * view.ratio)
        for cut in range(2, 98):
            assert [*view.numbers(range(cut), length), *view.numbers(range(cut, 100), length)] == list(range(length))
