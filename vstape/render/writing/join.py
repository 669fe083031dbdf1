"""Joining encoded pieces, and everything else that the source holds, into one file."""

import heapq
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer

from vstape.render.encoder import describe
from vstape.render.formats import ORIENTATION
from vstape.render.presets import Container
from vstape.render.reading.capture import Opened
from vstape.render.source import Source
from vstape.render.viewing.view import View
from vstape.render.writing import captions, matroska, sound, tags
from vstape.render.writing.excerpt import Excerpt
from vstape.render.writing.extras import Extras
from vstape.render.writing.verify import Expected, verify

REORDERING = 2
"""The most frames by which x264 and x265 store a frame ahead of its time."""


@dataclass
class Joiner:
    source: Source
    kind: Container
    properties: dict[str, int]
    """Of the frames in the pieces."""
    template: Path
    """A piece of one frame, encoded like the others."""
    reframed: bool
    """Whether the picture was cropped or turned, so that the source's clean aperture no longer fits."""
    audio: bool
    playable: bool
    view: View
    provenance: dict[str, Any]

    @property
    def _rate(self) -> Fraction:
        return self.source.clip.fps * self.view.ratio

    def _embeds_captions(self, codec: str) -> bool:
        """With fewer frames than the source, some captions would have none to go in."""
        return codec in captions.SEI_HEADERS and self.view.ratio >= 1

    @cached_property
    def _captions(self) -> dict[int, bytes]:
        return captions.read(self.source.file) if self.source.file else {}

    def _excerpt(self, frames: range) -> Excerpt:
        clip, opened = self.source.clip, self.source.file
        excerpt = Excerpt(frames, clip.num_frames, clip.fps)
        if not opened or not self.audio or frames.start:
            return excerpt
        starts = [when.starts[when.lengths > 0][0] for when in (sound.timing(opened, at) for at in opened.scan.sounds)]
        early = -min(starts, default=0) * clip.fps
        return excerpt._replace(lead=ceil(early * self.view.ratio) / self._rate if early > 1 else Fraction(0))

    def _aperture(self, original: InputContainer | None, notes: list[str]) -> bytes | None:
        if not original or not self.source.file:
            return None
        cropping = original.streams[self.source.file.scan.video].cctx.coded_side_data.get("frame_cropping")
        if not cropping or not any(cropping):
            return None
        if self.reframed:
            notes.append("the clean aperture is dropped, since the picture is cropped or turned")
            return None
        top, bottom, left, right = struct.unpack("<4I", cropping)
        with av.open(self.template) as piece:
            context, clip = piece.streams.video[0].cctx, self.source.clip
            return struct.pack(
                "<4I", top, bottom + context.height - clip.height, left, right + context.width - clip.width
            )

    def _add_video(self, output: OutputContainer, aperture: bytes | None) -> Any:
        rate = self._rate
        with av.open(matroska.cropped_template(self.template, aperture) if aperture else self.template) as piece:
            video = output.add_stream_from_template(piece.streams.video[0], opaque=True, time_base=1 / rate)
        video.cctx.framerate = rate
        describe(video.cctx, self.properties)
        if video.cctx.name == "hevc" and self.kind.name != "matroska":
            video.cctx.codec_tag = "hvc1"
        angle, flipped = (self.properties.get(name, 0) for name in ORIENTATION)
        if angle or flipped:
            # BestSource turns clockwise after flipping, and FFmpeg anticlockwise before.
            video.set_display_rotation(angle if flipped else -angle, vflip=bool(flipped))
        return video

    def _pictures(self, pieces: list[Path], stream: Any, excerpt: Excerpt, shown: range) -> Iterator[av.Packet]:
        codec, rate, count = stream.cctx.name, self._rate, 0
        embedded: dict[Any, bytes] = self._captions if self._embeds_captions(codec) else {}
        lead, delay = round(excerpt.lead * rate), REORDERING * (codec in captions.SEI_HEADERS)
        for piece in pieces:
            first = count
            with av.open(piece) as container:
                for packet in container.demux(video=0):
                    if not packet.size:
                        continue
                    number = first + round((packet.pts or 0) * packet.time_base * rate)
                    if data := embedded.get((shown.start + number) / self.view.ratio):
                        packet = captions.embedded(packet, codec, data)
                    packet.stream, packet.time_base, packet.duration = stream, 1 / rate, 1
                    packet.pts, packet.dts = lead + number, lead + count - delay
                    count += 1
                    yield packet

    def _open(self, path: Path, file_tags: dict[str, str]) -> OutputContainer:
        unusual = file_tags.keys() - tags.STANDARD.get(self.kind.name, ())
        flags = "+faststart" * (self.kind.name == "mp4") + "+use_metadata_tags" * bool(unusual)
        options = {"movflags": flags} if flags and self.kind.name != "matroska" else {}
        output = av.open(path, "w", self.kind.name, container_options=options)
        output.metadata.update(file_tags)
        return output

    def _add_extras(
        self, original: InputContainer, opened: Opened, output: OutputContainer, excerpt: Excerpt
    ) -> tuple[Extras, list[Iterator[av.Packet]]]:
        video, extras = output.streams.video[0], Extras(original, opened, output, self.kind, excerpt)
        video.metadata.update(tags.of_stream(original.streams[opened.scan.video]))
        if "_Alpha" in opened.clip.get_frame(0).props:
            extras.notes.append("the alpha channel is dropped")
        output.set_chapters(tags.chapters(original, opened, excerpt))
        if self.audio:
            extras.add_sound(self.playable)
        feeds = [extras.packets()]
        if self._captions and not self._embeds_captions(video.cctx.name):
            feeds.append(captions.as_subtitles(output, self._captions, self.kind.subtitles[0], excerpt))
            advice = "; x264 would keep all" * self._embeds_captions("h264")
            extras.notes.append(f"caption channel 1 becomes subtitles, and any other is dropped{advice}")
        extras.add_others()
        return extras, feeds

    def join(self, pieces: list[Path], frames: range, shown: range, path: Path) -> list[str]:
        """Write and check a file from the pieces, and return what was changed or dropped.

        `shown` are the frames in the pieces, and `frames` those of the source that they stand for.
        """
        excerpt, opened, notes = self._excerpt(frames), self.source.file, list[str]()
        with ExitStack() as stack:
            original = stack.enter_context(opened.scan.media.open()) if opened else None
            file_tags = tags.of_file(original, opened, excerpt) if opened else {}
            file_tags = tags.signed(file_tags, self.provenance, self.kind)
            output = stack.enter_context(self._open(path, file_tags))
            feeds = [self._pictures(pieces, self._add_video(output, self._aperture(original, notes)), excerpt, shown)]
            extras = None
            if opened:
                extras, more = self._add_extras(original, opened, output, excerpt)
                feeds += more
            elif self.audio:
                feeds += [sound.rendered(node, output, self.playable, excerpt) for node in self.source.sounds]
            output.start_encoding()
            for packet in heapq.merge(*feeds, key=lambda packet: packet.dts * float(packet.time_base)):
                output.mux(packet)
        ends = extras.sound_ends if extras else {}
        lost = verify(path, Expected(len(shown), self._rate, float(excerpt.lead), ends, file_tags))
        return notes + (extras.notes if extras else []) + [f"the tag {name} is dropped" for name in lost]
