"""Carrying subtitles into the output: copied, or as text of the kind that it holds."""

from collections.abc import Iterator
from fractions import Fraction
from math import isnan
from typing import Any

import av
import numpy as np
from av.container import OutputContainer
from av.subtitles.subtitle import SubtitleSet
from numpy.typing import NDArray

from vstape.render.writing.excerpt import Excerpt

MILLISECOND = Fraction(1, 1000)
LINE_21 = "eia_608"


def is_text(stream: Any) -> bool:
    return bool(stream.cctx.codec.text_sub or stream.cctx.codec.canonical_name == LINE_21)


class Copied:
    def __init__(self, output: OutputContainer, stream: Any, times: NDArray, excerpt: Excerpt) -> None:
        self.streams, self._times, self._excerpt = [output.add_stream_from_template(stream)], times, excerpt
        self._last = 0

    def feed(self, packet: av.Packet, number: int) -> Iterator[av.Packet]:
        start, length = self._times[number], float((packet.duration or 0) * packet.time_base)
        if not isnan(start) and (span := self._excerpt.clipped(start, start + length)):
            yield _placed(packet, self.streams[0], max(span[0], self._last / 1000), span[1])
            self._last = packet.pts + 1

    def drain(self) -> Iterator[av.Packet]:
        yield from ()


def _placed(packet: av.Packet, stream: Any, start: float, end: float) -> av.Packet:
    packet.stream, packet.time_base = stream, MILLISECOND
    packet.pts = packet.dts = round(start * 1000)
    packet.duration = max(round(end * 1000) - packet.pts, 0)
    return packet


class Converted:
    """Text that is decoded and encoded again."""

    def __init__(self, output: OutputContainer, decoder: Any, codec: str, times: NDArray, excerpt: Excerpt) -> None:
        self._decoder, self._times, self._excerpt = decoder, np.nan_to_num(times), excerpt
        decoder.pkt_timebase = MILLISECOND
        decoder.open(strict=False)
        stream = output.add_stream(codec, time_base=MILLISECOND)
        stream.cctx.time_base, stream.cctx.subtitle_header = MILLISECOND, decoder.subtitle_header
        self.streams, self._last = [stream], 0

    def _encoded(self, packet: av.Packet) -> Iterator[av.Packet]:
        try:
            cue = self._decoder.decode2(packet)
        except av.FFmpegError:
            return
        if not cue:
            return
        start, end = (cue.pts / av.time_base + time / 1000 for time in (cue.start_display_time, cue.end_display_time))
        if span := self._excerpt.clipped(start, end):
            for part in cue:
                text = self.streams[0].cctx.encode_subtitle(SubtitleSet.create(part.ass, 0, 0))
                yield _placed(text, self.streams[0], max(span[0], self._last / 1000), span[1])
                self._last = text.pts + 1

    def feed(self, packet: av.Packet, number: int) -> Iterator[av.Packet]:
        length = float((packet.duration or 0) * (packet.time_base or 0))
        yield from self._encoded(
            _placed(av.Packet(bytes(packet)), None, self._times[number], self._times[number] + length)
        )

    def drain(self) -> Iterator[av.Packet]:
        yield from ()
