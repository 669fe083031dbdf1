"""Writing small captures with PyAV, and reading back what matters about them."""

from fractions import Fraction

import av
import numpy as np
from support import damage, pan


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
            graph.add("scale", "{}:{}".format(*size)),
            graph.add("setfield", order),
            graph.add("setsar", str(aspect)),
        )
        graph.link_nodes(entrance, *steps, graph.add("buffersink")).configure()
        samples, random = round(48000 / rate), np.random.default_rng(0)
        for number, pixels in enumerate(damage(pan(count, 128, 96), hit)):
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
        return {
            "format": frame.format.name,
            "rate": stream.guessed_rate,
            "aspect": stream.sample_aspect_ratio,
            "colours": (frame.colorspace, frame.color_primaries, frame.color_trc),
            "order": frame.interlaced_frame and ("tff" if np.array_equal(field, rows[0::2]) else "bff"),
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
