"""Writing small captures with PyAV, and reading back what matters about them."""

import time
from fractions import Fraction

import av
import numpy as np
import pytest
from support import damage, pan

from vstape.cli.main import run

BITS = 16
"""Stripes that spell a frame's number."""
PITCH = 1500
BEEP = 0.1
"""Seconds."""


def restore(*words):
    return run(["restore", *map(str, words)])


def copied(source, name="out.mkv", *options):
    """The result of the command with no repair, beside the source."""
    assert restore(source, source.with_name(name), "--no-tape", *options) == 0
    return source.with_name(name)


def wait_for(condition):
    for _ in range(12_000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


def striped(number, size):
    bits = number >> np.arange(size[0]) * BITS // size[0] & 1
    return av.VideoFrame.from_ndarray(np.tile(40 + 170 * bits, (size[1], 1)).astype(np.uint8), "gray")


def _beeps(track, seconds, beeps, channels):
    """Frames of sound, with a beep on these channels at each of these times."""
    hertz, count = track.cctx.sample_rate, track.cctx.layout.nb_channels
    times = np.arange(round(seconds * hertz)) / hertz
    samples = np.zeros((len(times), count), np.int16)
    for start in beeps:
        on = (times >= start) & (times < start + BEEP)
        samples[np.ix_(on, channels or range(count))] = 20000 * np.sin(2 * np.pi * PITCH * times[on, None])
    for first in range(0, len(samples), step := hertz // 25):
        frame = av.AudioFrame.from_ndarray(samples[first : first + step].reshape(1, -1), "s16", track.cctx.layout)
        frame.sample_rate, frame.time_base, frame.pts = hertz, Fraction(1, hertz), first
        yield frame


def counter(
    path,
    places=range(25),
    codec="ffv1",
    format="yuv420p",
    size=(64, 48),
    rate=25,
    aspect=None,
    options=None,
    sound="pcm_s16le",
    hertz=48000,
    layout="stereo",
    channels=None,
    beeps=(0.8,),
    seconds=None,
    delay=0,
    offset=0,
    muxer=None,
    prepare=lambda container: (),
    paint=striped,
):
    """A capture whose frames show the number of their place, and whose sound beeps at known times.

    The sound begins `delay` seconds late, and `offset` moves all timestamps. `prepare` may add tags and streams, and
    returns the packets of those.
    """
    with av.open(path, "w", muxer) as container:
        video = container.add_stream(codec, rate, options)
        video.cctx.width, video.cctx.height, video.cctx.pix_fmt = *size, format
        video.cctx.bit_rate = 4_000_000
        if aspect:
            video.cctx.sample_aspect_ratio = aspect
        track = sound and container.add_stream(sound, hertz, layout=layout, bit_rate=128_000)
        packets = list(prepare(container))
        for place in places:
            frame = paint(place, size).reformat(format=format)
            frame.pts, frame.time_base = place + round(offset * rate), 1 / Fraction(rate)
            packets += video.encode(frame)
        packets += video.encode(None)
        if track:
            length = (seconds or (max(places) + 1) / rate) - delay
            for frame in _beeps(track, length, [beep - delay for beep in beeps], channels):
                frame.pts += round((offset + delay) * hertz)
                packets += track.encode(frame)
            packets += track.encode(None)
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def joined(path, *parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


def remuxed(source, path, prepare=lambda container: None, change=lambda packet: packet):
    """The same packets in another file. `change` gives each one's stand-in, or None to leave it out."""
    with av.open(source) as old, av.open(path, "w") as new:
        streams = [new.add_stream_from_template(stream) for stream in old.streams]
        prepare(new)
        for packet in old.demux():
            stream = streams[packet.stream.index]
            if packet.size and (packet := change(packet)):
                packet.stream = stream
                new.mux(packet)
    return path


def rewritten(packet, data):
    new = av.Packet(data)
    for name in ("pts", "dts", "duration", "time_base", "is_keyframe"):
        setattr(new, name, getattr(packet, name))
    return new


def numbers(path):
    """What the frames of a `counter` show."""
    found = []
    for picture in pictures(path):
        row = picture[len(picture) // 2, (2 * np.arange(BITS) + 1) * picture.shape[1] // (2 * BITS)]
        found.append(int((row > (512 if row.itemsize > 1 else 128)) @ (1 << np.arange(BITS))))
    return found


def beeps(path):
    """For each channel of each track, when it beeps after the first frame. The pitch must be right."""
    with av.open(path) as container:
        start, tracks = next(container.decode(video=0)).time, len(container.streams.audio)
    found = []
    for track in range(tracks):
        with av.open(path) as container:
            planar = av.AudioResampler("fltp")
            frames = [part for frame in container.decode(audio=track) for part in planar.resample(frame)]
        hertz = frames[0].sample_rate
        # As a player does: one sample after the other.
        for channel in np.concatenate([frame.to_ndarray() for frame in frames], 1):
            loud = np.flatnonzero(abs(channel) > 0.2)
            onsets = loud[np.diff(loud, prepend=-hertz) > BEEP * hertz / 2]
            for onset in onsets:
                assert abs(abs(np.fft.rfft(channel[onset : onset + hertz // 10], hertz)).argmax() - PITCH) < 10
            found.append((frames[0].time - start + onsets / hertz).tolist())
    return found


def in_step(*times, within=0.03):
    """What `beeps` gives for one stereo track."""
    return [pytest.approx(list(times), abs=within)] * 2


def rate_of(path):
    with av.open(path) as container:
        return container.streams.video[0].guessed_rate


def woven(count, order, left=0):
    """A pan, with each field from a moment of its own unless the order is "prog"."""
    if order == "prog":
        return pan(count, left + 128, 96)[..., left:]
    moments, later = pan(2 * count, left + 128, 96)[..., left:], slice(int(order == "tff"), None, 2)
    moments[0::2, :, later] = moments[1::2, :, later]
    return moments[0::2]


def capture(
    path,
    codec="ffv1",
    format="yuv422p",
    size=(128, 96),
    rate=25,
    order="tff",
    aspect=Fraction(16, 15),
    audio=("pcm_s16le",),
    count=12,
    dropped=(),
    delay=0,
    hit=(2, 5, 6, 9),
    combed=False,
    left=0,
):
    with av.open(path, "w") as container:
        video = container.add_stream(
            codec, rate, {"flags": "+ildct+ilme"} if order != "prog" and codec not in ("ffv1", "huffyuv") else {}
        )
        context = video.cctx
        context.width, context.height, context.pix_fmt = *size, format
        context.sample_aspect_ratio = aspect
        context.field_order = {"prog": 1, "tff": 2, "bff": 3}[order]
        if format != "bgr0":
            context.colorspace, context.color_primaries, context.color_trc, context.color_range = 5, 5, 1, 1
        tracks = [container.add_stream(name, 48000, layout="stereo") for name in audio]

        graph = av.filter.Graph()
        entrance = graph.add("buffer", video_size="128x96", pix_fmt="yuv444p", time_base=str(1 / Fraction(rate)))
        steps = (
            graph.add("scale", f"{size[0]}:{size[1]}:interl={int(combed)}"),
            graph.add("setfield", order),
            graph.add("setsar", str(aspect)),
        )
        graph.link_nodes(entrance, *steps, graph.add("buffersink")).configure()
        samples, random = round(48000 / rate), np.random.default_rng(0)
        for number, pixels in enumerate(damage(woven(count, order if combed else "prog", left), hit)):
            if number not in dropped:
                frame = av.VideoFrame.from_ndarray(pixels.round().clip(0, 255).astype(np.uint8), "yuv444p")
                frame.pts = number
                graph.vpush(frame)
                container.mux(video.encode(graph.vpull()))
            for track in tracks:
                noise = av.AudioFrame.from_ndarray(
                    random.integers(-9000, 9000, (1, 2 * samples), np.int16), "s16", "stereo"
                )
                noise.sample_rate, noise.pts = 48000, delay + number * samples
                container.mux(track.encode(noise))
        for stream in container.streams:
            container.mux(stream.encode(None))
    return path


def pictures(path):
    """The first plane of each frame."""
    with av.open(path) as container:
        return np.stack(
            [
                np.frombuffer(frame.planes[0], "u2" if frame.format.components[0].bits > 8 else "u1")
                .reshape(frame.height, -1)[:, : frame.width]
                .copy()
                for frame in container.decode(video=0)
            ]
        )


def described(path):
    with av.open(path) as container:
        stream, frame = container.streams.video[0], next(container.decode(video=0))
        graph = av.filter.Graph()
        graph.link_nodes(graph.add_buffer(stream), graph.add("separatefields"), graph.add("buffersink")).configure()
        # PyAV does not show a frame's field order, but separating the fields does.
        graph.vpush(frame)
        graph.vpush(None)
        field, rows = graph.vpull().to_ndarray(format="gray"), frame.to_ndarray(format="gray")
        top, bottom = (abs(rows[first::2].astype(int) - field).sum() for first in (0, 1))
        return {
            "format": frame.format.name,
            "rate": stream.guessed_rate,
            "aspect": stream.sample_aspect_ratio,
            "colours": (frame.colorspace, frame.color_primaries, frame.color_trc),
            "order": frame.interlaced_frame and ("tff" if top < bottom else "bff"),
        }


def sound(path):
    """For each track: when it starts after the picture, to the nearest 10 ms, and its bytes."""
    with av.open(path) as container:
        packets = [packet for packet in container.demux() if packet.size]
        start = min(
            packet.pts * packet.time_base
            for packet in packets
            if packet.stream.type == "video" and packet.pts is not None
        )
        tracks = [[packet for packet in packets if packet.stream is stream] for stream in container.streams.audio]
        return [
            (round(float(track[0].pts * track[0].time_base - start), 2), b"".join(map(bytes, track)))
            for track in tracks
        ]
