"""What DV keeps inside its frames."""

import io
from contextlib import suppress
from datetime import datetime

import av

SAMPLE_RATES = 32000, 44100, 48000
BLOCK = 80
AUXILIARY_BLOCKS = range(3, 6)
"""Where a frame's first packs of video data are."""
PACK = 5
DATE, TIME = 0x62, 0x63
FIRST_YEAR = 1975
"""Years have two digits."""


def sample_rate(samples: int, duration: float) -> int:
    """The rate of a frame's sound. FFmpeg notices when it changes, but has no way to tell PyAV."""
    return min(SAMPLE_RATES, key=lambda rate: abs(rate * duration - samples))


def _decimal(pack: bytes, masks: tuple[int, ...]) -> list[int]:
    return [int(f"{byte & mask:x}") for byte, mask in zip(pack[2:], masks, strict=True)]


def tags(frame: bytes) -> dict[str, str]:
    """The timecode, and when the camera says that the frame was recorded."""
    found: dict[str, str] = {}
    with suppress(av.FFmpegError), av.open(io.BytesIO(frame), format="dv") as container:
        found |= container.metadata
    packs = {
        frame[at]: frame[at : at + PACK]
        for block in AUXILIARY_BLOCKS
        for at in range(block * BLOCK + 3, (block + 1) * BLOCK - PACK, PACK)
        if at < len(frame)
    }
    with suppress(KeyError, ValueError):
        day, month, year = _decimal(packs[DATE], (0x3F, 0x1F, 0xFF))
        second, minute, hour = _decimal(packs[TIME], (0x7F, 0x7F, 0x3F))
        recorded = datetime(FIRST_YEAR + (year - FIRST_YEAR) % 100, month, day, hour, minute, second)
        # FFmpeg writes 1970 where it has no date.
        if recorded.year != 2070:
            found["date"] = recorded.isoformat()
    return found
