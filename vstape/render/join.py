"""Joining encoded chunks, and the source's audio, into one file without encoding again."""

import heapq
import io
from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import OutputContainer

from vstape.errors import TapeError
from vstape.render import matroska, sound
from vstape.render.source import Source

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


def _add_sound(stack: ExitStack, output: OutputContainer, source: Source, frames: range) -> list[Iterator[av.Packet]]:
    rate, start = source.clip.fps, source.start or Fraction(0)
    origin = start + frames.start / rate
    span = (
        origin if frames.start else None,
        start + frames.stop / rate if frames.stop < source.clip.num_frames else None,
    )
    if source.start is None:
        return [sound.rendered(node, sound.add_rendering(node, output), span) for node in source.sounds]
    original = stack.enter_context(av.open(source.path))
    return [sound.copied(original, sound.add_copies(original, output), span, origin)]


def check_sound(source: Source, container: str) -> None:
    """Find out before hours of work, not after, whether the audio fits the container."""
    try:
        with ExitStack() as stack:
            output = stack.enter_context(av.open(io.BytesIO(), "w", container))
            _add_sound(stack, output, source, range(source.clip.num_frames))
            if output.streams:
                output.start_encoding()
    except (ValueError, av.FFmpegError) as error:
        raise TapeError(
            f"{container} cannot hold the source's audio unchanged ({error}); "
            "choose another kind of file, or leave the sound out with --no-audio"
        ) from error


def join(
    chunks: list[Path], source: Source, frames: range, aspect: Fraction | None, path: Path, container: str, audio: bool
) -> None:
    """Write the chunks, which hold these frames of the source, with pixels of this aspect ratio."""
    rate, reshaped = source.clip.fps, container == "matroska" and aspect
    with ExitStack() as stack:
        output = stack.enter_context(av.open(path, "w", container))
        template = stack.enter_context(av.open(chunks[0])).streams.video[0]
        codec, shape = (
            template.codec_context.name,
            Fraction(template.codec_context.width, template.codec_context.height),
        )
        video = output.add_stream_from_template(template, time_base=1 / rate)
        if aspect:
            video.codec_context.sample_aspect_ratio = aspect
        if reshaped:
            video.metadata["title"] = matroska.PLACEHOLDER
        if codec == "hevc" and container != "matroska":
            video.codec_context.codec_tag = "hvc1"
        if source.start is not None:
            with av.open(source.path) as original:
                output.metadata.update(
                    {key: value for key, value in original.metadata.items() if key.lower() not in STALE}
                )
        feeds = [_pictures(chunks, video, rate, REORDERING if codec in ("h264", "hevc") else 0)]
        feeds += _add_sound(stack, output, source, frames) if audio else []
        for packet in heapq.merge(*feeds, key=lambda packet: packet.dts * Fraction(packet.time_base)):
            output.mux(packet)
    if reshaped:
        matroska.set_display_shape(path, (shape * reshaped).limit_denominator(100_000))
