"""Sound is copied, or converted without loss, and no channel goes missing."""

from fractions import Fraction

import av
import numpy as np
import pytest
from captures import beeps, copied, counter, in_step, joined, numbers, sound

DV = {"codec": "dvvideo", "size": (720, 576), "places": range(10), "beeps": (0.2,)}
DV_FRAME, DV_BLOCK = 144_000, 80


def samples(path):
    with av.open(path) as container:
        packed = av.AudioResampler("dbl")
        frames = (part for frame in container.decode(audio=0) for part in packed.resample(frame))
        return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def codecs(path):
    with av.open(path) as container:
        return [stream.cctx.codec.canonical_name for stream in container.streams.audio]


@pytest.mark.parametrize(
    ("codec", "output"), [("ac3", "out.mkv"), ("mp2", "out.mkv"), ("flac", "out.mkv"), ("pcm_s24be", "out.mov")]
)
def test_sound_is_copied_in_silence(tmp_path, codec, output, caplog):
    source = counter(tmp_path / "a.mkv", sound=codec)
    assert sound(copied(source, output)) == sound(source)
    assert not caplog.text


@pytest.mark.parametrize("output", ["out.mkv", "out.mov"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.vob", {"codec": "mpeg2video", "sound": "pcm_dvd", "size": (320, 240)}),
        ("a.m2ts", {"codec": "mpeg2video", "sound": "pcm_bluray"}),
        ("a.wmv", {"codec": "wmv2", "sound": "wmav2", "hertz": 44100}),
        ("a.avi", {"sound": "adpcm_ms"}),
    ],
)
def test_what_cannot_be_copied_is_converted_without_loss(tmp_path, name, settings, output, caplog):
    source = counter(tmp_path / name, **settings)
    result = copied(source, output)
    assert np.array_equal(samples(result), samples(source))
    assert beeps(result) == in_step(*beeps(source)[0])
    assert f"converted from {settings['sound']} to pcm" in caplog.text


@pytest.mark.parametrize("rates", [(48000, 32000), (32000, 48000, 44100)])
def test_dv_that_changes_its_sample_rate(tmp_path, rates, caplog):
    parts = [counter(tmp_path / f"{hertz}.dv", hertz=hertz, seconds=0.5, **DV) for hertz in rates]
    result = copied(joined(tmp_path / "a.dv", *parts))
    assert numbers(result) == [*range(10)] * len(rates)
    assert beeps(result) == in_step(*[0.2, 0.6, 1.0][: len(rates)])
    assert "changes its format midway" in caplog.text


def test_a_second_pair_of_dv_channels_that_begins_midway(tmp_path):
    part = counter(tmp_path / "part.dv", hertz=32000, seconds=0.5, **DV).read_bytes()
    blocks = np.frombuffer(part * 6, np.uint8).reshape(-1, DV_BLOCK).copy()
    late = blocks[5 * len(part) // DV_BLOCK :]
    # In the pack that describes the sound, 12-bit samples mean two pairs.
    late[(late[:, 0] >> 5 == 3) & (late[:, 3] == 0x50), 7] |= 1
    (tmp_path / "a.dv").write_bytes(blocks.tobytes())
    with av.open(copied(tmp_path / "a.dv")) as container:
        assert len(container.streams.audio) == 2
        loud = [frame.time for frame in container.decode(audio=1) if frame.to_ndarray().any()]
    assert loud[0] == pytest.approx(2.0, abs=0.03)


def test_stereo_that_becomes_surround(tmp_path):
    mpeg = {"codec": "mpeg2video", "sound": "ac3"}
    parts = counter(tmp_path / "1.ts", **mpeg), counter(tmp_path / "2.ts", layout="5.1(side)", channels=[4], **mpeg)
    found = beeps(copied(joined(tmp_path / "a.ts", *parts)))
    assert found == [*in_step(0.8), [], [], in_step(1.8)[0], []]


@pytest.mark.parametrize(("layout", "count"), [("mono", 1), ("4.0", 4), ("5.1", 6), ("7.1", 8)])
def test_mp4_loses_no_channel(tmp_path, layout, count):
    for channel in sorted({count - 1, min(3, count - 1)}):
        source = counter(tmp_path / "a.mkv", sound="pcm_s24le", layout=layout, channels=[channel])
        result = copied(source, "out.mp4", "--overwrite")
        assert set(codecs(result)) == {"aac"}
        assert beeps(result) == [in_step(0.8)[0] if each == channel else [] for each in range(count)]


@pytest.mark.parametrize("codec", ["pcm_s16le", "ac3", "aac"])
@pytest.mark.parametrize("output", ["out.mkv", "out.mp4"])
def test_a_range_stays_in_step(tmp_path, codec, output):
    source = counter(tmp_path / "a.mkv", range(90), rate=Fraction(30000, 1001), sound=codec, beeps=(0.3, 1.5, 2.8))
    result = copied(source, output, "--start", 30, "--end", 59)
    assert numbers(result) == [*range(30, 60)]
    assert beeps(result) == in_step(0.499)


@pytest.mark.parametrize("bits", [16, 24])
def test_a_scripts_samples_keep_their_sign_and_level(tmp_path, bits):
    source = counter(tmp_path / "a.mkv", sound=f"pcm_s{bits}le")
    lines = [
        f"vs.core.bs.{kind}Source('a.mkv', cachemode=0).set_output({at})" for at, kind in enumerate(["Video", "Audio"])
    ]
    (tmp_path / "a.vpy").write_text("\n".join(["import vapoursynth as vs", *lines]))
    assert np.array_equal(samples(copied(tmp_path / "a.vpy")), samples(source))
