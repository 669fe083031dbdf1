"""Everything in a capture beside its picture: sound, subtitles, cover art and attachments."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from av.container import InputContainer, OutputContainer

from vstape.render.presets import Container
from vstape.render.reading.capture import Opened
from vstape.render.reading.clock import shown
from vstape.render.reading.media import is_cover, packets
from vstape.render.writing import sound, subtitles, tags
from vstape.render.writing.excerpt import Excerpt

COVERS = {"mjpeg": ("jpg", "image/jpeg"), "png": ("png", "image/png")}
REBUILT = ("bin_data", "dvd_nav_packet")
"""Data streams that only serve the source's own container, such as its chapter titles."""
MARGIN = 1.0
"""Seconds of packets that are read beyond an excerpt."""


class Extras:
    """Adds the streams to an output, and notes what is changed or dropped."""

    def __init__(
        self, source: InputContainer, opened: Opened, output: OutputContainer, kind: Container, excerpt: Excerpt
    ) -> None:
        self._source, self._opened, self._output, self._kind, self._excerpt = source, opened, output, kind, excerpt
        self._writers: dict[int, Any] = {}
        self._covers: list[av.Packet] = []
        self.sound_ends: dict[int, float | None] = {}
        """For each stream of sound in the output."""
        self.notes: list[str] = []

    def _times(self, index: int) -> Any:
        line = self._opened.timeline
        return shown(self._opened.scan.streams[index]) + line.offsets[index] - line.origin

    def _keep(self, stream: Any, writer: Any) -> None:
        self._writers[stream.index] = writer
        for number, copy in enumerate(writer.streams):
            copy.metadata.update(tags.of_stream(stream))
            copy.disposition = av.stream.Disposition(0) if number else stream.disposition

    def _drop(self, stream: Any, why: str) -> None:
        self.notes.append(f"{stream.type} stream {stream.index} ({stream.name or 'unknown'}) is dropped, since {why}")

    def add_sound(self, playable: bool) -> None:
        found = self._opened.scan
        for number, stream in enumerate(self._source.streams.audio, 1):
            if stream.index in found.sounds:
                copyable = [] if playable else self._kind.sounds
                writer, changes = sound.track(
                    self._source, stream.index, self._opened, self._output, copyable, self._excerpt
                )
                self._keep(stream, writer)
                end = sound.end_of(self._opened, stream.index, self._excerpt)
                self.sound_ends |= {copy.index: end for copy in writer.streams}
                self.notes += [f"sound track {number} {change}" for change in changes]
            elif stream.index in found.streams:
                self._drop(stream, "it cannot be decoded")

    def _add_subtitles(self, stream: Any) -> None:
        codec, times = stream.cctx.codec.canonical_name, self._times(stream.index)
        if codec in self._kind.subtitles:
            self._keep(stream, subtitles.Copied(self._output, stream, times, self._excerpt))
        else:
            target = self._kind.subtitles[0]
            self._keep(stream, subtitles.Converted(self._output, stream.cctx, target, times, self._excerpt))
            self.notes.append(f"subtitle stream {stream.index} is converted from {codec} to {target}")

    def _add_cover(self, stream: Any) -> None:
        with self._opened.capture.media.open() as again:
            picture = av.Packet(bytes(next(again.demux(again.streams[stream.index]))))
        if self._kind.name == "matroska":
            suffix, mimetype = COVERS[stream.cctx.name]
            name = tags.of_stream(stream).get("filename", f"cover.{suffix}")
            self._output.add_attachment(name, mimetype, bytes(picture))
        else:
            picture.stream = self._output.add_stream_from_template(stream, opaque=True)
            picture.pts = picture.dts = 0
            picture.time_base = stream.time_base
            self._covers.append(picture)

    def _holds(self, stream: Any) -> bool:
        if stream.type == "subtitle" and stream.cctx:
            return stream.cctx.codec.canonical_name in self._kind.subtitles or subtitles.is_text(stream)
        if is_cover(stream) and stream.cctx and stream.cctx.name in COVERS:
            # FFmpeg writes it only among MP4's standard tags.
            plain = self._kind.name == "mp4" and self._output.metadata.keys() <= tags.STANDARD["mp4"]
            return plain or self._kind.name == "matroska"
        return stream.type == "attachment" and self._kind.name == "matroska"

    def add_others(self) -> None:
        found = self._opened.scan
        # Matroska wants attachments last.
        for stream in sorted(self._source.streams, key=lambda stream: stream.type != "subtitle"):
            empty = stream.index not in found.streams and stream.type != "attachment"
            rebuilt = stream.type == "data" and (stream.name in REBUILT or "timecode" in stream.metadata)
            if stream.type == "audio" or stream.index == found.video or empty or rebuilt:
                continue
            if not self._holds(stream):
                second = stream.type == "video" and not is_cover(stream)
                self._drop(stream, "only one video is restored" if second else f"{self._kind.name} cannot hold it here")
            elif stream.type == "subtitle":
                self._add_subtitles(stream)
            elif stream.type == "attachment":
                self._output.add_stream_from_template(stream).metadata.update(tags.of_stream(stream))
            else:
                self._add_cover(stream)

    def packets(self) -> Iterator[av.Packet]:
        """What the streams hold, from one pass over the source."""
        yield from self._covers
        last, counts = -1, Counter[int]()
        for index in self._writers:
            wanted = ~(self._times(index) > self._excerpt.high + MARGIN)
            # The first packet after a gap brings the silence that fills it.
            wanted[1:] |= wanted[:-1].copy()
            last = max(last, np.max(self._opened.scan.streams[index]["position"][wanted], initial=-1))
        for _, packet in zip(range(int(last) + 1), packets(self._source), strict=False):
            if writer := self._writers.get(index := packet.stream.index):
                yield from writer.feed(packet, counts[index])
                counts[index] += 1
        for writer in self._writers.values():
            yield from writer.drain()
