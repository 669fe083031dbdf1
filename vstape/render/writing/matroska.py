"""Giving a stream a clean aperture. PyAV cannot set one, but it copies that of a template."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path

SEGMENT, TRACKS, ENTRY, VIDEO, CRC = 0x18538067, 0x1654AE6B, 0xAE, 0xE0, 0xBF
CROPS = 0x54BB, 0x54AA, 0x54CC, 0x54DD
"""Top, bottom, left and right, in the order of FFmpeg's side data."""


def _children(data: bytes) -> Iterator[tuple[int, bytes]]:
    start = 0
    while start < len(data):
        sized = start + 9 - data[start].bit_length()
        content = sized + 9 - data[sized].bit_length()
        size = int.from_bytes(data[sized:content]) - (1 << 7 * (content - sized))
        yield int.from_bytes(data[start:sized]), data[content : content + size]
        start = content + size


def _element(name: int, content: bytes) -> bytes:
    return name.to_bytes((name.bit_length() + 7) // 8) + b"\x01" + len(content).to_bytes(7) + content


def _extended(data: bytes, path: tuple[int, ...], extra: bytes) -> bytes:
    if not path:
        return data + extra
    return b"".join(
        _element(name, _extended(content, path[1:], extra) if name == path[0] else content)
        for name, content in _children(data)
        if name != CRC
    )


def cropped_template(piece: Path, cropping: bytes) -> io.BytesIO:
    """A copy in memory of a short Matroska file, with this `frame_cropping` side data."""
    crops = zip(CROPS, struct.unpack("<4I", cropping), strict=True)
    extra = b"".join(_element(name, pixels.to_bytes(4)) for name, pixels in crops)
    return io.BytesIO(_extended(piece.read_bytes(), (SEGMENT, TRACKS, ENTRY, VIDEO), extra))
