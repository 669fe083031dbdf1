"""Line-21 captions, which travel inside the pictures."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.container import OutputContainer

from vstape.render.reading.capture import Opened
from vstape.render.reading.media import decoded, packets, seconds
from vstape.render.reading.timeline import frame_times, places_of
from vstape.render.writing.excerpt import Excerpt
from vstape.render.writing.subtitles import LINE_21, Converted

ENTRY = 3
"""Bytes: a marker and two characters."""
MOST_ENTRIES = 31
ERASE = b"\xfc\x94\x2c"
ATSC = b"\xb5\x00\x31GA94\x03"
REGISTERED_USER_DATA = 4
SEI_HEADERS = {"h264": b"\x06", "hevc": b"\x4e\x01"}
"""For the codecs that have a place for captions."""
LENGTH = 4
"""Bytes before each NAL unit."""


def read(opened: Opened) -> dict[int, bytes]:
    """The caption data of each frame of the clip that has any. Only a decoder can sort it out."""
    found, line, stamps, carried = opened.scan, opened.timeline, [], []
    if not found.captioned:
        return {}
    with opened.capture.media.open() as container:
        stream = container.streams[found.video]
        stream.cctx.thread_type = "AUTO"

        def take(packet: av.Packet | None) -> None:
            for frame in decoded(stream, packet):
                stamps.append(seconds(frame.pts, found.tick))
                carried.append(bytes(frame.side_data.get("A53_CC") or b""))

        for packet in packets(container):
            if packet.stream is stream:
                take(packet)
        take(None)
    places = places_of(frame_times(found, line.offsets[found.video], np.array(stamps)), line.origin, line.rate)
    result: dict[int, bytes] = {}
    for place, data in zip(places.tolist(), carried, strict=True):
        if data:
            result[place] = result.get(place, b"") + data
    return result


def _is_slice(codec: str, header: int) -> bool:
    return 1 <= header & 0x1F <= 5 if codec == "h264" else header >> 1 < 32


def embedded(packet: av.Packet, codec: str, data: bytes) -> av.Packet:
    """An H.264 or HEVC picture with captions, as ATSC A/53 has them. PyAV cannot hand them to the encoder."""
    data = data[: MOST_ENTRIES * ENTRY]
    payload = ATSC + bytes([0x40 | len(data) // ENTRY, 0xFF]) + data + b"\xff"
    message = bytes([REGISTERED_USER_DATA, len(payload)]) + payload + b"\x80"
    unit = SEI_HEADERS[codec] + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", message)
    picture, at = bytes(packet), 0
    while not _is_slice(codec, picture[at + LENGTH]):
        at += LENGTH + int.from_bytes(picture[at : at + LENGTH])
    result = av.Packet(picture[:at] + len(unit).to_bytes(LENGTH) + unit + picture[at:])
    result.is_keyframe = packet.is_keyframe
    return result


def as_subtitles(output: OutputContainer, captions: dict[int, bytes], codec: str, excerpt: Excerpt) -> Iterator[Any]:
    """Add a stream for the first caption channel as text, and return its packets."""
    # A caption is decoded when it leaves the screen.
    captions = captions | {max(excerpt.total, max(captions) + 1): ERASE}
    times = np.array([float(Fraction(place) / excerpt.rate) for place in captions])
    writer = Converted(output, av.CodecContext.create(LINE_21, "r"), codec, times, excerpt)
    return (cue for number, data in enumerate(captions.values()) for cue in writer.feed(av.Packet(data), number))
