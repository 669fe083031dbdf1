"""What an archive wants kept beside picture and sound."""

import io
import re
import shutil
import struct
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest
from captures import copied, counter, numbers, remuxed, rewritten
from PIL import Image

from vstape.render.writing.timecode import moved

NTSC = Fraction(30000, 1001)
OUTPUTS = ["out.mkv", "out.mov", "out.mp4"]
MILLISECOND = Fraction(1, 1000)


def tags(path):
    with av.open(path) as container:
        holders = container.streams.video[0], container
        return {key.lower(): value for holder in holders for key, value in holder.metadata.items()}


def cues(path):
    with av.open(path) as container:
        packets = [packet for packet in container.demux(subtitles=0) if packet.size > 2]
        return [(round(float(packet.pts * packet.time_base), 2), bytes(packet)) for packet in packets]


@pytest.mark.parametrize("output", OUTPUTS)
def test_timecode_date_tags_and_languages(tmp_path, output):
    def label(container):
        container.metadata.update(timecode="00:59:59;20", creation_time="1994-03-05T08:00:00Z", title="Été 94")
        container.streams.audio[0].metadata["language"] = "fin"
        return ()

    source = counter(tmp_path / "a.mov", codec="v210", format="yuv422p10le", rate=NTSC, prepare=label)
    result = copied(source, output, "--start", 15)
    found = tags(result)
    assert (found["timecode"], found["creation_time"][:10], found["title"]) == ("01:00:00;05", "1994-03-05", "Été 94")
    with av.open(result) as container:
        assert container.streams.audio[0].language == "fin"


@pytest.mark.parametrize("seed", range(6))
def test_timecodes_count_every_frame_once(seed):
    rate, mark = [(Fraction(25), ":"), (NTSC, ";"), (2 * NTSC, ";")][seed % 3]
    zero = f"00:00:00{mark}00"
    for first, second in np.random.default_rng(seed).integers(0, 10**6, (200, 2)).tolist():
        assert moved(moved(zero, first, rate), second, rate) == moved(zero, first + second, rate)
    assert moved("00:00:59;29", 1, NTSC) == "00:01:00;02"
    assert moved("00:09:59;29", 1, NTSC) == "00:10:00;00"


@pytest.mark.parametrize("output", OUTPUTS)
def test_other_tags_are_kept_as_valid_utf8(tmp_path, output):
    def label(container):
        container.metadata.update(title="caf# tape", shelf="B12")
        return ()

    source = counter(tmp_path / "a.mkv", prepare=label)
    source.write_bytes(source.read_bytes().replace(b"caf#", b"caf\xe9"))
    found = tags(copied(source, output))
    assert (found["title"], found["shelf"]) == ("caf\N{REPLACEMENT CHARACTER} tape", "B12")


@pytest.mark.parametrize("output", OUTPUTS)
def test_chapters_and_subtitles_move_with_the_start(tmp_path, output):
    def add(container):
        chapters = [(0, 300, "gone"), (300, 700, "one"), (700, 1000, "two")]
        container.set_chapters(
            [
                {"id": start + 1, "start": start, "end": end, "time_base": MILLISECOND, "metadata": {"title": title}}
                for start, end, title in chapters
            ]
        )
        stream = container.add_mux_stream("subrip", time_base=MILLISECOND)
        for start, text in ((100, b"gone"), (600, b"hello")):
            packet = av.Packet(text)
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, MILLISECOND, start, start
            packet.duration = 200
            yield packet

    result = copied(counter(tmp_path / "a.mkv", prepare=add), output, "--start", 10)
    [(start, text)] = cues(result)
    assert (start, text[-5:]) == (0.2, b"hello")
    with av.open(result) as container:
        found = [(float(each["start"] * each["time_base"]), each["metadata"]["title"]) for each in container.chapters()]
    assert found == [(0, "one"), (0.3, "two")]


def captioned(folder):
    """A recording whose pictures carry the line-21 caption OK."""
    pairs = [b"\x94\x20", b"\x94\x70", b"\x4f\xcb", b"\x94\x2f", *[b"\x80\x80"] * 15, b"\x94\x2c", *[b"\x80\x80"] * 5]
    waiting = iter(pairs)

    def carrying(packet):
        user_data = b"\0\0\1\xb2GA94\x03\x41\xff\xfc" + next(waiting) + b"\xff"
        return rewritten(packet, bytes(packet).replace(b"\0\0\1\1", user_data + b"\0\0\1\1", 1))

    plain = counter(folder / "plain.ts", codec="mpeg2video", rate=NTSC, sound=None)
    return remuxed(plain, folder / "a.ts", change=carrying), pairs


@pytest.mark.parametrize("codec", ["x264", "x265"])
def test_captions_stay_in_their_pictures(tmp_path, codec):
    source, pairs = captioned(tmp_path)
    with av.open(copied(source, "out.mp4", "--codec", codec, "--chunk", 10)) as container:
        assert [bytes(frame.side_data["A53_CC"])[1:] for frame in container.decode(video=0)] == pairs


@pytest.mark.parametrize("output", ["out.mkv", "out.mov"])
def test_captions_become_subtitles_where_pictures_cannot_hold_them(tmp_path, output, caplog):
    [(start, text)] = cues(copied(captioned(tmp_path)[0], output))
    assert start == pytest.approx(0.1, abs=0.04)
    assert b"OK" in text
    assert "becomes subtitles" in caplog.text


def test_cover_art_is_not_the_video_and_is_kept_or_named(tmp_path, caplog):
    Image.new("RGB", (320, 320), "red").save(cover := io.BytesIO(), "png")

    def attach(container):
        container.add_attachment("cover.png", "image/png", cover.getvalue())
        return ()

    source = copied(counter(tmp_path / "a.mkv", prepare=attach), "b.mp4")
    data = source.read_bytes()
    # Tags before the tracks make the cover the first stream.
    tracks, labels = data.index(b"trak") - 4, data.rindex(b"udta", 0, data.index(b"mdat")) - 4
    end = labels + int.from_bytes(data[labels : labels + 4])
    source.write_bytes(data[:tracks] + data[labels:end] + data[tracks:labels] + data[end:])
    with av.open(source) as container:
        assert container.streams[0].cctx.name == "png"
    result = copied(source)
    assert numbers(result) == [*range(25)]
    assert cover.getvalue() in result.read_bytes()
    assert "dropped" not in caplog.text
    copied(source, "out.mov")
    assert "(png) is dropped" in caplog.text


@pytest.mark.parametrize("output", OUTPUTS)
def test_the_clean_aperture_is_kept(tmp_path, output):
    source = counter(tmp_path / "a.mov", range(3), "v210", "yuv422p10le", (96, 48))
    source.write_bytes(
        re.sub(b"clap.{16}", lambda _: b"clap" + struct.pack(">4I", 88, 1, 44, 1), source.read_bytes(), flags=re.S)
    )
    with av.open(copied(source, output)) as container:
        assert struct.unpack("<4I", container.streams.video[0].cctx.coded_side_data["frame_cropping"]) == (2, 2, 4, 4)


@pytest.mark.parametrize(("order", "value"), [("tff", 9), ("bff", 14)])
def test_matroska_says_that_fields_are_interleaved(tmp_path, order, value):
    header = copied(counter(tmp_path / "a.mkv", range(2)), "out.mkv", "--field-order", order).read_bytes()
    assert bytes([0x9A, 0x81, 1, 0x9D, 0x81, value]) in header


@pytest.mark.skipif(not shutil.which("mediaconch"), reason="MediaConch is not installed")
@pytest.mark.parametrize("order", ["bff", "progressive"])
def test_ffv1_passes_mediaconch(tmp_path, monkeypatch, order):
    monkeypatch.setenv("HOME", str(tmp_path))
    source = counter(tmp_path / "a.mov", range(3), "v210", "yuv422p10le", (720, 486), NTSC, Fraction(10, 11))
    result = copied(source, "out.mkv", "--field-order", order)
    assert subprocess.check_output(["mediaconch", "--force", result]).startswith(b"pass")
