"""Setting a Matroska file's aspect ratio, which PyAV cannot do and FFV1 does not carry itself."""

import zlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

PLACEHOLDER = "room for the display size, to be filled in"
"""Give the video track this title, so that its entry can be rewritten at the same length."""

SEGMENT, TRACKS, ENTRY, NAME, VIDEO, VOID, CRC = 0x18538067, 0x1654AE6B, 0xAE, 0x536E, 0xE0, 0xEC, 0xBF
DISPLAY_WIDTH, DISPLAY_HEIGHT, DISPLAY_UNIT = 0x54B0, 0x54BA, 0x54B2


def _children(data: bytes | bytearray, span: slice) -> Iterator[tuple[int, int, slice]]:
    """Each element's identifier, its start, and the span of its content."""
    start = span.start
    while start < span.stop:
        sized = start + 9 - data[start].bit_length()
        content = sized + 9 - data[sized].bit_length()
        size = int.from_bytes(data[sized:content]) - (1 << 7 * (content - sized))
        yield int.from_bytes(data[start:sized]), start, slice(content, content + size)
        start = content + size


def _find(data: bytes | bytearray, span: slice, wanted: int) -> slice:
    return next(content for name, _, content in _children(data, span) if name == wanted)


def _without(data: bytearray, span: slice, *unwanted: int) -> bytes:
    return b"".join(
        data[start : content.stop] for name, start, content in _children(data, span) if name not in unwanted
    )


def _element(name: int, content: bytes) -> bytes:
    return name.to_bytes((name.bit_length() + 7) // 8) + (0x4000 + len(content)).to_bytes(2) + content


def set_display_shape(path: Path, shape: Fraction) -> None:
    """Set the width over height at which the first track is shown."""
    with path.open("rb+") as file:
        data = bytearray(file.read(1 << 20))
        tracks = _find(data, _find(data, slice(0, len(data)), SEGMENT), TRACKS)
        entry = _find(data, tracks, ENTRY)
        video = _without(data, _find(data, entry, VIDEO), DISPLAY_WIDTH, DISPLAY_HEIGHT, DISPLAY_UNIT)
        # Unit 3 means that the two numbers are a ratio.
        for name, value in ((DISPLAY_WIDTH, shape.numerator), (DISPLAY_HEIGHT, shape.denominator), (DISPLAY_UNIT, 3)):
            video += _element(name, value.to_bytes(4))
        content = _without(data, entry, NAME, VIDEO) + _element(VIDEO, video)
        data[entry] = content + _element(VOID, bytes(entry.stop - entry.start - len(content) - 3))
        checksum = _find(data, tracks, CRC)
        data[checksum] = zlib.crc32(data[checksum.stop : tracks.stop]).to_bytes(4, "little")
        file.seek(0)
        file.write(data[: tracks.stop])
