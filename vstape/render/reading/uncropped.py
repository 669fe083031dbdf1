"""Pictures whose size is no multiple of their chroma subsampling, which BestSource crops."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice

import av
import numpy as np
import vapoursynth as vs

from vstape.render.reading.media import Media, decoded, packets
from vstape.render.reading.scan import Shape

NEAR = 50
"""Frames that are quicker to decode than to seek past."""


class _Reader:
    def __init__(self, media: Media, track: int, stamps: list[int]) -> None:
        self._media, self._track, self._stamps = media, track, stamps
        self._seekable = stamps == sorted(set(stamps))
        self._file, self._lock = ExitStack(), threading.Lock()
        self._frames: Iterator[av.VideoFrame] = iter(())
        self._next: int | None = None

    def _decode(self, stamp: int | None) -> Iterator[av.VideoFrame]:
        self._file.close()
        container = self._file.enter_context(self._media.open())
        stream = container.streams[self._track]
        if stamp is not None:
            container.seek(stamp, stream=stream)
        for packet in packets(container):
            if packet.stream is stream:
                yield from decoded(stream, packet)
        yield from decoded(stream, None)

    def _sought(self, number: int) -> av.VideoFrame | None:
        self._frames, stamp = self._decode(self._stamps[number]), self._stamps[number]
        frame = next((frame for frame in self._frames if frame.pts is None or frame.pts >= stamp), None)
        return frame if frame and frame.pts == stamp else None

    def frame(self, number: int) -> av.VideoFrame:
        with self._lock:
            ahead = -1 if self._next is None else number - self._next
            self._next = number + 1
            if self._seekable and not 0 <= ahead <= NEAR:
                if frame := self._sought(number):
                    return frame
                ahead = -1
            if ahead < 0:
                self._frames, ahead = self._decode(None), number
            return next(islice(self._frames, ahead, None))


def uncropped(cropped: vs.VideoNode, media: Media, track: int, stamps: list[int], shape: Shape) -> vs.VideoNode:
    """The whole pictures as 4:4:4, with each chroma sample repeated."""
    reader, form = _Reader(media, track, stamps), cropped.format
    blank = cropped.std.BlankClip(shape.width, shape.height, form.replace(subsampling_w=0, subsampling_h=0), keep=True)

    def fill(n: int, f: vs.VideoFrame) -> vs.VideoFrame:
        frame, picture = f.copy(), reader.frame(n)
        for index, plane in enumerate(picture.planes[:3]):
            target = np.asarray(frame[index])
            samples = np.frombuffer(plane, target.dtype).reshape(plane.height, -1)
            if index:
                samples = samples.repeat(1 << form.subsampling_h, 0).repeat(1 << form.subsampling_w, 1)
            target[:] = samples[: shape.height, : shape.width]
        return frame

    return blank.std.ModifyFrame(blank, fill).std.CopyFrameProps(cropped)
