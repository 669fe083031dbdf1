"""Field order, shape and levels, and the kinds of source."""

import os
import re
import sys
from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
import pytest
from captures import copied, counter, described, joined, numbers, pictures, rate_of, remuxed, restore, striped
from PIL import Image
from support import photo

from vstape.video.field_order import PROGRESSIVE, TOP_FIRST, decide, vote

FIELD_PICTURES = {"tff": 3, "bff": 4}
"""H.264's `pic_struct` for each order."""


def moving(order):
    """Paints a pan whose fields are in this order."""

    def paint(place, size):
        first, second = (photo()[0, : size[1], 4 * place + step :][:, : size[0]].astype(np.uint8) for step in (0, 2))
        if order:
            first[order == "tff" :: 2] = second[order == "tff" :: 2]
        return av.VideoFrame.from_ndarray(first, "gray")

    return paint


def rgb(path):
    with av.open(path) as container:
        return np.stack([frame.to_ndarray(format="rgb48le") for frame in container.decode(video=0)]) / 257


def shape(path):
    with av.open(path) as container:
        return container.streams.video[0].cctx.width, container.streams.video[0].display_aspect_ratio


@pytest.mark.parametrize("order", ["tff", "bff", False])
@pytest.mark.parametrize(("name", "codec"), [("a.avi", "huffyuv"), ("a.ts", "mpeg2video")])
def test_the_picture_decides_the_order(tmp_path, order, name, codec):
    options = {"flags": "+ildct"} if codec == "mpeg2video" else None
    source = counter(
        tmp_path / name, range(12), codec, "yuv422p", (160, 120), options=options, sound=None, paint=moving(order)
    )
    assert described(copied(source))["order"] == order


@pytest.mark.parametrize("seed", range(4))
def test_progressive_graphics_stay_progressive(seed):
    """Edges between pairs of lines make one way of weaving two frames look smoother than the other."""
    random = np.random.default_rng(seed)
    bars = random.random((20, 8)).astype(np.float32).repeat(6, 0).repeat(20, 1)
    frames = [np.roll(bars, 2 * number, 0) for number in range(13)]
    for number, frame in enumerate(frames):
        frame[20:60, 8 * number :][:, :16] = 1
    assert decide([vote(*pair) for pair in pairwise(frames)], [PROGRESSIVE]) == PROGRESSIVE


def test_a_few_votes_do_not_make_flagged_video_progressive():
    assert decide([PROGRESSIVE] * 4 + [None] * 8, [TOP_FIRST]) == TOP_FIRST
    assert decide([PROGRESSIVE] * 8 + [None] * 4, [TOP_FIRST]) == PROGRESSIVE


def test_a_progressive_leader_does_not_decide(tmp_path):
    mpeg = {"codec": "mpeg2video", "size": (160, 120), "sound": "mp2"}
    parts = (
        counter(tmp_path / "1.ts", range(10), paint=moving(False), **mpeg),
        counter(tmp_path / "2.ts", paint=moving("tff"), options={"flags": "+ildct"}, **mpeg),
    )
    assert described(copied(joined(tmp_path / "a.ts", *parts)))["order"] == "tff"


@pytest.mark.parametrize(("given", "order"), [("bff", "bff"), ("progressive", False)])
def test_the_option_overrules_the_picture(tmp_path, given, order):
    source = counter(tmp_path / "a.mkv", range(8), size=(160, 120), paint=moving("tff"))
    assert described(copied(source, "out.mkv", "--field-order", given))["order"] == order


@pytest.mark.parametrize("order", FIELD_PICTURES)
def test_every_h264_frame_has_the_order(tmp_path, order):
    result = copied(counter(tmp_path / "a.mkv", range(60)), "out.mp4", "--field-order", order, "--chunk", 50)
    level = av.logging.get_level()
    av.logging.set_level(av.logging.INFO)
    try:
        with av.logging.Capture() as lines, av.open(result) as container:
            tracer = av.bitstream.BitStreamFilterContext("trace_headers", container.streams.video[0])
            for packet in container.demux(video=0):
                tracer.filter(packet)
    finally:
        av.logging.set_level(level)
    found = re.findall(r" pic_struct +\d+ = (\d+)", "".join(line[2] for line in lines))
    assert found == [str(FIELD_PICTURES[order])] * 60


@pytest.mark.parametrize("output", ["out.mkv", "out.mp4", "out.mov"])
@pytest.mark.parametrize("angle", [90, 180, -90])
def test_rotation_is_kept(tmp_path, output, angle):
    def shown(path):
        with av.open(path) as container:
            frame = next(container.decode(video=0))
            return np.rot90(frame.to_ndarray(format="gray").astype(float), frame.rotation // 90)

    plain = counter(tmp_path / "a.mp4", range(3), "libx264", sound=None, paint=moving(False))
    source = remuxed(plain, tmp_path / "b.mp4", lambda new: new.streams[0].set_display_rotation(angle))
    assert abs(shown(copied(source, output)) - shown(source)).mean() < 3


@pytest.mark.parametrize("first", [True, False])
def test_size_and_aspect_are_those_of_most_of_the_file(tmp_path, first):
    mpeg = {"codec": "mpeg2video", "sound": "mp2"}
    most = counter(tmp_path / "1.ts", range(40), size=(128, 96), aspect=Fraction(4, 3), **mpeg)
    other = counter(tmp_path / "2.ts", range(10), size=(64, 96), aspect=Fraction(2), **mpeg)
    result = copied(joined(tmp_path / "a.ts", *((most, other) if first else (other, most))))
    assert shape(result) == (128, Fraction(16, 9))
    # FFmpeg's decoder loses the last picture before a change of size.
    assert numbers(result) == ([*range(39), 38, *range(10)] if first else [*range(9), 8, *range(40)])


@pytest.mark.parametrize(
    ("output", "codec"), [("a.mov", "prores"), ("a.mp4", "x264"), ("a.mkv", "x265"), ("a.mkv", "ffv1")]
)
@pytest.mark.parametrize(("coded", "format"), [("mjpeg", "yuvj422p"), ("huffyuv", "yuv422p"), ("huffyuv", "rgb24")])
def test_levels_look_the_same_in_every_codec(tmp_path, output, codec, coded, format):
    def ramp(place, size):
        return av.VideoFrame.from_image(Image.linear_gradient("L").resize(size).convert("RGB"))

    source = counter(tmp_path / "a.avi", range(2), coded, format, sound=None, paint=ramp)
    assert abs(rgb(copied(source, output, "--codec", codec)) - rgb(source)).mean() < 2


@pytest.mark.parametrize("size", [(720, 486), (64, 48), (75, 51)])
def test_mp4_plays_anywhere_and_keeps_each_fields_colour(tmp_path, size):
    def two_colours(place, size):
        pixels = np.full((3, *size[::-1]), 128, np.uint8)
        pixels[1, 0::2], pixels[1, 1::2] = 80, 170
        return av.VideoFrame.from_ndarray(pixels, "yuv444p")

    source = counter(tmp_path / "a.mkv", range(2), format="yuv422p10le", size=size, paint=two_colours)
    result = copied(source, "out.mp4", "--field-order", "bff")
    with av.open(result) as container:
        frame = next(container.decode(video=0))
        assert (frame.format.name, container.streams.audio[0].cctx.name) == ("yuv420p", "aac")
    assert 0 <= frame.width - size[0] < 2
    assert 0 <= frame.height - size[1] < 4
    blue = np.frombuffer(frame.planes[1], np.uint8).reshape(frame.height // 2, -1)[:, 4].astype(int)
    assert abs(blue - np.resize([80, 170], len(blue))).max() < 5
    assert result.read_bytes().index(b"moov") < result.read_bytes().index(b"mdat")


def test_interlaced_410_and_alpha(tmp_path, caplog):
    result = copied(counter(tmp_path / "a.mkv", range(3), format="yuv410p"), "out.mp4", "--field-order", "bff")
    assert (numbers(result), described(result)["order"]) == ([0, 1, 2], "bff")
    assert "alpha" not in caplog.text
    copied(counter(tmp_path / "b.mkv", range(3), format="yuva420p"))
    assert "the alpha channel is dropped" in caplog.text


def test_mp4_can_keep_the_format(tmp_path):
    source = counter(tmp_path / "a.mkv", range(2), format="yuv422p10le")
    with av.open(copied(source, "out.mp4", "--keep-format")) as container:
        assert (container.streams[0].cctx.pix_fmt, container.streams[1].cctx.name) == ("yuv422p10le", "pcm_s16le")


@pytest.mark.parametrize(("format", "size"), [("yuv420p", (65, 49)), ("yuv420p", (64, 49)), ("yuv411p", (66, 48))])
def test_subsampled_video_of_odd_size_is_not_cropped(tmp_path, format, size):
    source = counter(tmp_path / "a.mkv", range(6), format=format, size=size, paint=moving(False))
    assert np.array_equal(pictures(copied(source, "out.mkv", "--chunk", 4)), pictures(source))


@pytest.mark.parametrize(("suffix", "first", "fps"), [("dpx", 86400, "18"), ("png", 0, "23.976"), ("tif", 7, "16")])
def test_numbered_pictures(tmp_path, suffix, first, fps):
    (folder := tmp_path / "100%d").mkdir()
    encoder = av.CodecContext.create({"tif": "tiff"}.get(suffix, suffix), "w")
    encoder.width, encoder.height, encoder.pix_fmt = 64, 48, "gbrp10le" if suffix == "dpx" else "rgb24"
    for number in range(6):
        (packet,) = encoder.encode(striped(number, (64, 48)).reformat(format=encoder.pix_fmt))
        (folder / f"scan_{first + number:08}.{suffix}").write_bytes(bytes(packet))
    result = copied(folder / f"scan_%08d.{suffix}", "out.mkv", "--fps", fps)
    assert abs(rgb(result)[..., 0] - [striped(number, (64, 48)).to_ndarray() for number in range(6)]).max() < 1.5
    assert float(rate_of(result)) == pytest.approx(float(fps), abs=1e-3)


def test_a_missing_picture_is_named(tmp_path, capsys):
    for number in (1, 2, 4):
        Image.new("RGB", (64, 48)).save(tmp_path / f"{number}.png")
    assert restore(tmp_path / "%d.png", tmp_path / "out.mkv", "--no-tape") == 1
    assert "picture 3 of" in capsys.readouterr().err


@pytest.mark.parametrize("name", [b"x" * 251, *[b"caf\xe9"] * (sys.platform == "linux")], ids=len)
@pytest.mark.parametrize("suffix", [".mkv", ".vpy"])
def test_long_names_and_names_that_are_not_utf8(tmp_path, name, suffix):
    source = counter(tmp_path / "a.mkv")
    if suffix == ".vpy":
        source = tmp_path / "a.vpy"
        source.write_text("import vapoursynth as vs\nvs.core.bs.VideoSource('a.mkv', cachemode=0).set_output()")
    source = source.rename(tmp_path / (os.fsdecode(name) + suffix))
    assert numbers(copied(source, os.fsdecode(name) + ".mov", "--chunk", 10)) == [*range(25)]
