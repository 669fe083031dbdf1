"""Picture and sound keep their places, whatever the timestamps do."""

import re
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from captures import beeps, copied, counter, described, in_step, joined, numbers, rate_of, remuxed, restore, rewritten

from vstape.render.reading.timeline import nominal_rate, places_of

NTSC, FILM = Fraction(30000, 1001), Fraction(24000, 1001)
MPEG = {"codec": "mpeg2video", "sound": "mp2", "options": {"bf": "2", "g": "12"}}
KINDS = {
    "avi": {"codec": "huffyuv", "format": "yuv422p"},
    "mkv": {},
    "mp4": {"codec": "libx264", "sound": "aac"},
    "ts": MPEG,
    "mpg": MPEG | {"size": (320, 240), "options": {}},
}


def held(places, length):
    """Each place shows the last frame that came."""
    return [max(place for place in places if place <= now) for now in range(length)]


@pytest.mark.parametrize("suffix", ["avi", "mkv", "mp4", "ts"])
@pytest.mark.parametrize("rate", [25, NTSC])
def test_many_dropped_frames(tmp_path, suffix, rate):
    places = [0, *sorted(np.random.default_rng(1).choice(range(1, 89), 50, replace=False).tolist()), 89]
    result = copied(counter(tmp_path / f"a.{suffix}", places, rate=rate, beeps=(0.2, 2.7), **KINDS[suffix]))
    assert rate_of(result) == rate
    assert numbers(result) == held(places, 90)
    assert beeps(result) == in_step(0.2, 2.7)


def test_empty_frames_at_the_end_of_an_avi(tmp_path):
    source = counter(tmp_path / "a.avi", [*range(10), 24], **KINDS["avi"])
    data = bytearray(source.read_bytes())
    index = data.rindex(b"idx1")
    chunk, entry = data.rindex(b"00dc", 0, index), data.rindex(b"00dc")
    (size,) = struct.unpack_from("<I", data, chunk + 4)
    data[chunk + 4 : chunk + 16] = struct.pack("<I4sI", 0, b"JUNK", size - 8)
    data[entry + 12 : entry + 16] = bytes(4)
    source.write_bytes(data)
    assert numbers(copied(source)) == held(range(10), 25)


def test_a_variable_rate_keeps_every_frame(tmp_path):
    places = [*range(0, 100, 2), *range(100, 150)]
    result = copied(counter(tmp_path / "a.mp4", places, rate=50, beeps=(1.9, 2.8), **KINDS["mp4"]))
    assert (rate_of(result), numbers(result)) == (50, held(places, 150))
    assert beeps(result) == in_step(1.9, 2.8)


@pytest.mark.parametrize("suffix", ["ts", "mpg"])
@pytest.mark.parametrize("offsets", [(0, 0, 0), (500, 3, 9000)])
def test_joined_recordings_follow_each_other(tmp_path, suffix, offsets):
    parts = [counter(tmp_path / f"{i}.{suffix}", offset=offset, **KINDS[suffix]) for i, offset in enumerate(offsets)]
    result = copied(joined(tmp_path / f"all.{suffix}", *parts))
    assert numbers(result) == [*range(25)] * 3
    assert beeps(result) == in_step(0.8, 1.8, 2.8)


def test_a_long_drop_under_running_sound_is_no_join(tmp_path):
    places = [*range(15), *range(60, 75)]
    result = copied(counter(tmp_path / "a.ts", places, beeps=(2.6,), **MPEG))
    assert numbers(result) == held(places, 75)
    assert beeps(result) == in_step(2.6)


def test_one_damaged_timestamp_moves_nothing(tmp_path):
    def damaged(packet):
        if packet.stream.type == "video" and packet.dts == 10 * 3600:
            packet.pts += 3000 * 90_000
        return packet

    whole = counter(tmp_path / "a.ts", codec="mpeg2video", sound="mp2")
    assert numbers(copied(remuxed(whole, tmp_path / "b.ts", change=damaged))) == [*range(25)]


def test_a_drop_after_a_blank_leader_whose_frames_share_a_timestamp(tmp_path):
    def paint(place, size):
        noise = np.random.default_rng(place).integers(0, 90, size[::-1], np.uint8)
        return av.VideoFrame.from_ndarray(noise * (place >= 40) + np.uint8(160 * (place >= 70)), "gray")

    places = [*range(50), *range(58, 80)]
    result = copied(
        counter(tmp_path / "a.mpg", places, paint=paint, beeps=(2.8,), **KINDS["mpg"] | {"size": (128, 96)})
    )
    assert [number > 0 for number in numbers(result)] == [False] * 70 + [True] * 10
    assert beeps(result) == in_step(2.8)


@pytest.mark.parametrize(
    ("suffix", "output"),
    [
        pytest.param(suffix, output, marks=[pytest.mark.long] * (row != column))
        for row, suffix in enumerate(["mkv", "ts", "mp4"])
        for column, output in enumerate(["out.mkv", "out.mp4", "out.mov"])
    ],
)
def test_streams_that_start_at_different_times(tmp_path, suffix, output):
    late_sound = counter(tmp_path / f"a.{suffix}", delay=0.4, **KINDS[suffix])
    assert beeps(copied(late_sound, output)) == in_step(0.8)
    late_picture = counter(tmp_path / f"b.{suffix}", range(10, 25), beeps=(0.1, 0.8), **KINDS[suffix])
    result = copied(late_picture, output, "--overwrite")
    assert numbers(result) == [*range(10, 25)]
    assert beeps(result) == in_step(-0.3, 0.4)


def edit(path, spans):
    """Give each track of a movie an edit list of these (start, length) spans in seconds."""

    def rebuilt(data):
        result = b""
        while data:
            size, name = struct.unpack_from(">I4s", data)
            body, data = data[8:size], data[size:]
            if name == b"trak":
                (scale,) = struct.unpack_from(">I", body, body.index(b"mdhd") + 16)
                (shift,) = struct.unpack_from(">I", body, body.index(b"elst") + 16)
                entries[:] = [(round(1000 * length), round(scale * start) + shift, 1 << 16) for start, length in spans]
            if name in (b"moov", b"trak", b"edts"):
                body = rebuilt(body)
            elif name == b"mvhd":
                body = body[:12] + struct.pack(">I", 1000) + body[16:]
            elif name == b"elst":
                body = struct.pack(">2I", 0, len(entries)) + b"".join(struct.pack(">3I", *each) for each in entries)
            result += struct.pack(">I4s", len(body) + 8, name) + body
        return result

    entries = []
    path.write_bytes(rebuilt(path.read_bytes()))
    return path


@pytest.mark.parametrize("kind", [{"codec": "mjpeg", "format": "yuvj420p"}, KINDS["mp4"] | {"options": {"g": "15"}}])
def test_an_edit_list_decides_what_is_played(tmp_path, kind):
    source = edit(counter(tmp_path / "a.mov", range(100), beeps=(0.8, 1.6, 3.2), **kind), [(0.4, 0.8), (2.8, 0.8)])
    result = copied(source)
    assert numbers(result) == [*range(10, 30), *range(70, 90)]
    assert beeps(result) == in_step(0.4, 1.2)


def test_soft_telecine_comes_out_as_film(tmp_path):
    settings = {"rate": FILM, "options": {"flags": "+ildct"}, "beeps": (1.8,), "sound": "ac3"}
    film, shown = counter(tmp_path / "a.mkv", range(48), "mpeg2video", **settings), iter(range(48))

    def pulled_down(packet):
        if packet.stream.type != "video":
            return packet
        number, data = next(shown), bytearray(bytes(packet))
        if (sequence := data.find(b"\0\0\1\xb3")) >= 0:
            data[sequence + 7] += 3  # From the code for 23.976 to that for 29.97.
        flags = re.search(rb"\0\0\x01\xb5[\x80-\x8f]", data).end() + 2
        top_first, repeats = number % 4 in (0, 3), number % 2 == 0
        data[flags] = data[flags] & 0b01111101 | top_first << 7 | repeats << 1
        data[flags + 1] |= 0x80
        packet = rewritten(packet, bytes(data))
        packet.time_base, packet.duration = 1 / (2 * NTSC), 2 + repeats
        packet.pts = packet.dts = (5 * number + 1) // 2
        return packet

    result = copied(remuxed(film, tmp_path / "a.ts", change=pulled_down))
    assert (rate_of(result), numbers(result)) == (FILM, [*range(48)])
    assert not described(result)["order"]
    assert beeps(result) == in_step(1.8)


@pytest.mark.long
def test_sound_with_a_clock_of_its_own_stays_in_step(tmp_path):
    def slowed(packet):
        if packet.stream.type == "audio":
            packet.pts = packet.dts = round(packet.pts * 1.0005)
        return packet

    settings = {"size": (16, 16), "rate": 5, "hertz": 8000, "beeps": (1, 398)}
    result = copied(remuxed(counter(tmp_path / "a.mkv", range(2000), **settings), tmp_path / "b.mkv", change=slowed))
    assert beeps(result) == in_step(1, 398 * 1.0005, within=0.015)


@pytest.mark.parametrize("codec", ["pcm_s16le", "ac3", "aac"])
def test_a_gap_in_the_sound_becomes_silence(tmp_path, codec, caplog):
    def holed(packet):
        return None if packet.stream.type == "audio" and 0.5 < packet.pts * packet.time_base < 1.2 else packet

    whole = counter(tmp_path / "a.mkv", range(50), sound=codec, beeps=(0.2, 1.7))
    assert beeps(copied(remuxed(whole, tmp_path / "b.mkv", change=holed))) == in_step(0.2, 1.7)
    assert "gaps" in caplog.text


@pytest.mark.parametrize("seed", range(12))
def test_two_hours_of_uneven_timestamps_stay_within_a_frame(seed):
    random, rate = np.random.default_rng(seed), [Fraction(25), NTSC, FILM, Fraction(50)][seed % 4]
    true = np.flatnonzero(random.random(round(7200 * rate)) > random.choice([0, 0.01, 0.4]))
    clock = float(1 / rate) * (1 + random.choice([0, 1e-4, -1e-4]))
    times = (true * clock + random.uniform(-0.001, 0.001, len(true))).round(3)
    assert nominal_rate(times, [Fraction(len(true), 7200)], Fraction(1, 1000)) == rate
    assert abs(places_of(times, times[0], rate) - (times - times[0]) * float(rate)).max() < 1


def test_a_frame_that_cannot_be_decoded_is_dropped_and_named(tmp_path, caplog):
    def broken(packet):
        hit = packet.stream.type == "video" and round(packet.pts * packet.time_base * 25) in (7, 8)
        return rewritten(packet, bytes(packet.size)) if hit else packet

    whole = counter(tmp_path / "a.avi", codec="mjpeg", format="yuvj420p")
    result = copied(remuxed(whole, tmp_path / "b.avi", change=broken))
    assert numbers(result) == held({*range(25)} - {7, 8}, 25)
    assert beeps(result) == in_step(0.8)
    assert "2 frame(s) cannot be decoded, and count as dropped (7, 8)" in caplog.text


def test_a_result_with_a_frame_missing_is_not_kept(tmp_path, monkeypatch, capsys):
    from vstape.render.writing.join import Joiner

    source, pictures = counter(tmp_path / "a.mkv"), Joiner._pictures
    monkeypatch.setattr(Joiner, "_pictures", lambda *given: (each for each in pictures(*given) if each.pts != 9))
    assert restore(source, tmp_path / "out.mkv", "--no-tape") == 1
    assert "has 24 frames and should have 25" in capsys.readouterr().err
    assert not (tmp_path / "out.mkv").exists()
