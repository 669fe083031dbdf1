"""Carrying a source's audio into the output, bit for bit."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import av
import numpy as np
import vapoursynth as vs
from av.container import InputContainer, OutputContainer

type Span = tuple[Fraction | None, Fraction | None]
"""The times to keep. None keeps everything on that side."""


def add_copies(source: InputContainer, output: OutputContainer) -> dict[int, Any]:
    """A stream in the output for each audio stream of the source, by index."""
    copies = {}
    for stream in source.streams.audio:
        copies[stream.index] = copy = output.add_stream_from_template(stream)
        if usual := {"1 channels": "mono", "2 channels": "stereo"}.get(stream.codec_context.layout.name):
            # Matroska and AVI give PCM only a count of channels, and MP4 demands their names.
            copy.codec_context.layout = usual
        copy.metadata.update(stream.metadata)
        copy.disposition = stream.disposition
    return copies


def _trimmed(packet: av.Packet, span: Span) -> av.Packet | None:
    """PCM is cut to the sample. A compressed packet is kept or dropped whole."""
    context, tick = packet.stream.codec_context, Fraction(packet.time_base or 0)
    start, (low, high) = (packet.pts or 0) * tick, span
    if not context.name.startswith(("pcm_s", "pcm_u", "pcm_f")) or span == (None, None):
        return packet if (low is None or start >= low) and (high is None or start < high) else None
    rate = context.sample_rate
    width = context.layout.nb_channels * int("".join(filter(str.isdigit, context.name))) // 8
    first = 0 if low is None else max(round((low - start) * rate), 0)
    data = bytes(packet)[first * width : None if high is None else max(round((high - start) * rate), 0) * width]
    if not data:
        return None
    part = av.Packet(data)
    part.time_base, part.pts, part.duration = Fraction(1, rate), round(start * rate) + first, len(data) // width
    return part


def copied(source: InputContainer, copies: dict[int, Any], span: Span, origin: Fraction) -> Iterator[av.Packet]:
    """The source's audio packets, with `origin` as time zero."""
    # A file that was cut short ends in a broken packet.
    with suppress(av.InvalidDataError, av.EOFError):
        for whole in source.demux(source.streams.audio) if copies else ():
            stream = copies[whole.stream.index]
            if whole.size and (packet := _trimmed(whole, span)):
                packet.pts = packet.dts = (packet.pts or 0) - round(origin / Fraction(packet.time_base or 1))
                packet.stream = stream
                yield packet


def add_rendering(sound: vs.AudioNode, output: OutputContainer) -> Any:
    """A PCM stream for a script's audio."""
    kind = "f32" if sound.sample_type == vs.FLOAT else "s16" if sound.bits_per_sample == 16 else "s32"
    return output.add_stream(f"pcm_{kind}le", sound.sample_rate, layout=hex(sound.channel_layout))


def rendered(sound: vs.AudioNode, stream: Any, span: Span) -> Iterator[av.Packet]:
    first, last = (None if time is None else round(time * sound.sample_rate) for time in span)
    if (first or 0) >= sound.num_samples:
        return
    position = 0
    for frame in sound[first : last and min(last, sound.num_samples)].frames(close=True):
        samples = np.stack([np.asarray(channel) for channel in frame], 1)
        if sound.sample_type == vs.INTEGER:
            samples <<= 8 * samples.itemsize - sound.bits_per_sample
        packet = av.Packet(samples.tobytes())
        packet.stream, packet.time_base = stream, Fraction(1, sound.sample_rate)
        packet.pts = packet.dts = position
        packet.duration = len(samples)
        position += len(samples)
        yield packet
