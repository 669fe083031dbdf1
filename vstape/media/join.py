"""Joining encoded chunks, and the source's audio, into one file without encoding again."""

import heapq
from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from vstape.media import sound
from vstape.media.source import Source

REORDERING = 2
"""The most frames by which x264 and x265 store a frame ahead of its time."""
STALE = ("encoder", "major_brand", "minor_version", "compatible_brands")
"""Tags that describe the source file and not its content."""


def _pictures(chunks: list[Path], stream: Any, rate: Fraction, delay: int) -> Iterator[av.Packet]:
    count = 0
    for chunk in chunks:
        first = count
        with av.open(chunk) as container:
            for packet in container.demux(video=0):
                if packet.size:
                    number = first + round((packet.pts or 0) * Fraction(packet.time_base or 0) * rate)
                    packet.time_base, packet.pts, packet.dts, packet.duration = 1 / rate, number, count - delay, 1
                    packet.stream = stream
                    count += 1
                    yield packet


def join(chunks: list[Path], source: Source, frames: range, path: Path, container: str, audio: bool) -> None:
    """Write the chunks, which hold these frames of the source. With no chunks, only check that the audio fits."""
    rate, start = source.clip.fps, source.start or Fraction(0)
    origin = start + frames.start / rate
    span = origin if frames.start else None, start + frames.stop / rate if frames.stop < source.clip.num_frames else None
    with ExitStack() as stack:
        output = stack.enter_context(av.open(path, "w", container))
        feeds = []
        for chunk in chunks[:1]:
            template = stack.enter_context(av.open(chunk)).streams.video[0]
            video = output.add_stream_from_template(template, time_base=1 / rate)
            video.average_rate = rate
            if template.sample_aspect_ratio:
                video.sample_aspect_ratio = template.sample_aspect_ratio
            if template.codec_context.name == "hevc" and container != "matroska":
                video.codec_context.codec_tag = "hvc1"
            feeds.append(_pictures(chunks, video, rate, REORDERING * (not template.codec_context.codec.intra_only and template.codec_context.name != "ffv1")))
        if source.start is not None:
            original = stack.enter_context(av.open(source.path))
            output.metadata.update({key: value for key, value in original.metadata.items() if key.lower() not in STALE})
            if audio:
                feeds.append(sound.copied(original, sound.add_copies(original, output), span, origin))
        feeds += [sound.rendered(node, sound.add_rendering(node, output), span) for node in source.sounds if audio]
        if chunks:
            for packet in heapq.merge(*feeds, key=lambda packet: packet.dts * packet.time_base):  # type: ignore[operator]
                output.mux(packet)
