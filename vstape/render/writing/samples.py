"""Encoding samples as PCM, or as AAC for any player."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import batched
from typing import Any

import av
import numpy as np
from av.container import OutputContainer
from numpy.typing import NDArray

from vstape.render.reading.scan import SoundFormat
from vstape.render.writing.excerpt import Excerpt

TYPES = {"s16": np.int16, "s32": np.int32, "flt": np.float32, "dbl": np.float64}
"""FFmpeg's packed sample formats, from the narrowest."""
AAC_RATES = 32000, 44100, 48000
AAC_BITS = 96_000
"""A second, for each channel."""
SURROUND = ("5.1", "5.1(side)")
PLAIN_LAYOUTS = {1: "mono", 2: "stereo"}


def channels(layout: str) -> list[str]:
    return [channel.name for channel in av.AudioLayout(layout).channels]


def named(layout: str) -> str:
    """Matroska and AVI give PCM only a count of channels, and MP4 demands their names."""
    return PLAIN_LAYOUTS.get(len(channels(layout)), layout)


def pcm_for(form: SoundFormat) -> str:
    """The codec that holds these samples exactly."""
    kinds = {"s16": "s16", "s32": "s24" if form.bits <= 24 else "s32", "flt": "f32", "dbl": "f64"}
    return f"pcm_{kinds[form.samples]}le"


class Samples:
    """One track of the source, as one or more streams of the output."""

    def __init__(self, output: OutputContainer, codec: str, form: SoundFormat, excerpt: Excerpt) -> None:
        self.form, self._excerpt, self._count = form, excerpt, len(channels(form.layout))
        groups = [(tuple(range(self._count)), named(form.layout))]
        # Channels that are not surround sound would be mixed down by players, and the one taken for LFE muffled.
        if codec == "aac" and form.layout not in SURROUND:
            groups = [(pair, PLAIN_LAYOUTS[len(pair)]) for pair in batched(range(self._count), 2, strict=False)]
        self.streams: dict[Any, tuple[int, ...]] = {}
        for columns, layout in groups:
            if codec == "aac":
                rate = form.rate if form.rate in AAC_RATES else AAC_RATES[-1]
                layout = layout.removesuffix("(side)")
                stream = output.add_stream(codec, rate, layout=layout, bit_rate=AAC_BITS * len(columns))
            else:
                stream = output.add_stream(codec, form.rate, layout=layout)
            self.streams[stream] = columns
        self._from_zero = codec == "aac"
        self.position: int | None = None
        """The next sample's number, from the source's first frame."""

    def begin(self, position: int) -> Iterator[av.Packet]:
        """Start at this sample. Not every player waits for a track that starts late, so AAC gets silence before."""
        self.position = min(position, round(self._excerpt.zero * self.form.rate)) if self._from_zero else position
        yield from self.silence(position - self.position)

    def silence(self, count: int) -> Iterator[av.Packet]:
        for first in range(0, count, self.form.rate):
            yield from self.write(np.zeros((min(self.form.rate, count - first), self._count), TYPES[self.form.samples]))

    def write(self, samples: NDArray) -> Iterator[av.Packet]:
        """Take the next (count, channels) samples, and encode those that are in the excerpt."""
        assert self.position is not None
        rate, start, excerpt = self.form.rate, self.position, self._excerpt
        self.position += len(samples)
        low = excerpt.zero if self._from_zero else excerpt.low
        first, stop = (round(np.clip(time * rate, start, self.position)) for time in (low, excerpt.high))
        if stop <= first:
            return
        for stream, columns in self.streams.items():
            part = np.ascontiguousarray(samples[first - start : stop - start, columns]).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(part, self.form.samples, stream.cctx.layout.name)
            frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), first - round(excerpt.zero * rate)
            yield from stream.encode(frame)

    def drain(self) -> Iterator[av.Packet]:
        for stream in self.streams:
            yield from stream.drain()
