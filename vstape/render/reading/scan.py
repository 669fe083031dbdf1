"""One pass over a file's packets: their times, the sound's formats, and the shape of the picture."""

from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from fractions import Fraction
from math import nan
from typing import Any, NamedTuple

import av
import numpy as np
import xxhash
from av.container import InputContainer
from numpy.typing import NDArray
from tqdm import tqdm

from vstape.errors import TapeError
from vstape.render.reading import dv
from vstape.render.reading.media import Media, decoded, has_joins, has_unseen_streams, is_cover, packets, seconds

PACKET = np.dtype([(name, "f8") for name in ("position", "pts", "dts", "duration", "hidden", "start", "length")])
"""`position` counts the packets of all streams, and `hidden` is 1 where an edit list leaves the packet out. The rest
are seconds, or NaN. `start` and `length` are those of the sound that the packet decodes to."""
SAMPLING = 32
"""A key frame is decoded after each such part of the packets so far, which makes a few hundred in a long tape."""
CAPTION_CODECS = ("mpeg2video", "h264", "hevc")
CAPTION_MARKS = (b"GA94\x03", b"\x01\xb2CC\x01\xf8", b"\x01\xb2\x03\x81", b"\x01\xb2\x03\x01")
"""How line-21 data begins in ATSC, on DVD and in SCTE 20."""
RIFF_HEADER = 8


class Shape(NamedTuple):
    width: int
    height: int
    format: str
    aspect: Fraction
    """Of a pixel, or 0 if it is not known."""


class SoundFormat(NamedTuple):
    rate: int
    layout: str
    samples: str
    bits: int


@dataclass
class Scan:
    media: Media
    container: str
    joinable: bool
    video: int = 0
    """The index of the stream."""
    streams: dict[int, NDArray] = field(default_factory=dict)
    sounds: dict[int, list[SoundFormat]] = field(default_factory=dict)
    shape: Shape | None = None
    """What most of the file has."""
    tick: Fraction = Fraction(0)
    rates: list[Fraction] = field(default_factory=list)
    """The frame rates that the file claims."""
    span: tuple[float, float] = nan, nan
    """When the picture begins and ends, where more is known of that than the packets show."""
    promised: float = 0
    """The length that the header gives."""
    tags: dict[str, str] = field(default_factory=dict)
    """Those that travel inside the pictures."""
    captioned: bool = False
    digest: str = ""


def is_dv_sound(container: InputContainer, stream: Any) -> bool:
    """Whether FFmpeg takes this sound out of DV frames."""
    inside = container.format.name in ("dv", "avi") and not stream.cctx.codec_tag.strip("\0")
    return inside and any(video.cctx and video.cctx.name == "dvvideo" for video in container.streams.video)


def _picture_stream(container: InputContainer, media: Media) -> Any:
    videos = [stream for stream in container.streams.video if stream.cctx and not is_cover(stream)]
    if not videos:
        raise TapeError(f"{media.path} has no video stream; give a video file or a .vpy script")
    best = container.streams.best("video")
    return best if best in videos else videos[0]


def _is_whole_avi(media: Media) -> bool:
    size, end = media.path.stat().st_size, 0
    with media.path.open("rb") as file:
        while (header := file.read(RIFF_HEADER)).startswith(b"RIFF"):
            end = file.seek(int.from_bytes(header[4:], "little"), 1)
    return 0 < end <= size


class _Pictures:
    """Looks at some of the key frames."""

    def __init__(self, stream: Any, found: Scan) -> None:
        self._stream, self._found, self._count, self._due = stream, found, 0, 0
        self._declared = Fraction(stream.sample_aspect_ratio or 0)
        self._shapes: Counter[Shape] = Counter()
        self._latest: Shape | None = None

    def see(self, packet: av.Packet) -> None:
        context, found = self._stream.cctx, self._found
        if context.name in CAPTION_CODECS and not found.captioned:
            found.captioned = any(map(bytes(packet).__contains__, CAPTION_MARKS))
        if context.name == "dvvideo" and not self._count:
            found.tags = dv.tags(bytes(packet))
        if (packet.is_keyframe or not self._count) and self._count >= self._due:
            self._due = self._count + self._count // SAMPLING
            packet = av.Packet(packet) if packet.is_discard else packet
            for frame in decoded(self._stream, packet) + decoded(self._stream, None):
                # Encoders count from zero unless they are told otherwise.
                if not self._count and frame.metadata.get("timecode", "").strip("0:;"):
                    found.tags["timecode"] = frame.metadata["timecode"]
                aspect = Fraction(context.sample_aspect_ratio or 0)
                self._latest = Shape(frame.width, frame.height, frame.format.name, aspect)
            context.flush_buffers()
        self._count += 1
        if self._latest:
            self._shapes[self._latest] += 1

    def commonest(self) -> Shape | None:
        for shape, _ in self._shapes.most_common(1):
            # The container overrules the codec, but speaks only of the start.
            constant = len({other.aspect for other in self._shapes}) == 1
            return shape._replace(aspect=self._declared) if constant and self._declared else shape
        return None


def _read(container: InputContainer, media: Media) -> Scan:
    video = _picture_stream(container, media)
    found = Scan(media, container.format.name, has_joins(container), video.index, tick=Fraction(video.time_base))
    claims = video.guessed_rate, video.cctx.framerate, video.average_rate
    found.rates = [Fraction(rate) for rate in claims if rate]
    found.promised = (container.duration or 0) / av.time_base
    if found.container == "avi" and _is_whole_avi(media):
        # FFmpeg passes over empty frames, but the header counts them.
        found.span = 0, seconds(video.frames, found.tick)
    heard = {stream.index: is_dv_sound(container, stream) for stream in container.streams.audio if stream.cctx}
    rows: dict[int, array] = defaultdict(lambda: array("d"))
    pictures, digest, frame_time = _Pictures(video, found), xxhash.xxh3_128(), (nan, nan)
    progress = tqdm(packets(container), f"reading {media.path.name}", unit=" packets", delay=3, leave=False)
    for position, packet in enumerate(progress):
        index, tick = packet.stream.index, packet.time_base
        pts, dts, duration = (seconds(stamp, tick) for stamp in (packet.pts, packet.dts, packet.duration or None))
        start, length = nan, 0.0
        if index == video.index:
            digest.update(packet)
            digest.update(repr((packet.pts, packet.dts, packet.is_discard)).encode())
            frame_time = pts, duration
            pictures.see(packet)
        elif index in heard:
            for frame in decoded(packet.stream, packet):
                rate = frame.sample_rate
                if not length:
                    start = seconds(frame.pts, tick)
                if heard[index]:
                    # It belongs to the frame that it came in, whatever the frames before held.
                    start = pts = dts = frame_time[0]
                    rate = dv.sample_rate(frame.samples, frame_time[1])
                length += frame.samples / rate
                bits = packet.stream.cctx.bits_per_raw_sample or frame.format.bits
                form = SoundFormat(rate, frame.layout.name, frame.format.packed.name, bits)
                if form not in found.sounds.setdefault(index, []):
                    found.sounds[index].append(form)
        rows[index].extend((position, pts, dts, length or duration, packet.is_discard, start, length))
    found.streams = {index: np.frombuffer(row, PACKET) for index, row in rows.items()}
    found.shape = pictures.commonest()
    digest.update(repr((found.shape, video.cctx.extradata)).encode())
    found.digest = digest.hexdigest()
    return found


def scan(media: Media) -> Scan:
    with media.open() as container:
        unknown = {stream.index for stream in container.streams.audio if stream.cctx and not stream.cctx.sample_rate}
        found = _read(container, media)
        if not (has_unseen_streams(container) or unknown & found.streams.keys()):
            return found
    media = replace(media, late_streams=True)
    with media.open() as container:
        return _read(container, media)
