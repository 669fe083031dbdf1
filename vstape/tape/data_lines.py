"""Finding the rows that hold captions, timecode, teletext or the widescreen flag."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel

SEARCHED = 16
"""Rows below the top, or below the vertical blanking."""
BLANKING_ROWS = {512: 32, 608: 32, 256: 16, 304: 16}
"""By height, for frames and for fields: rows that are all data in a capture of this many lines."""
CAPTURE_WIDTHS = range(702, 769)
BLACK, BLACK_SHARE = 0.22, 0.15
"""Data keeps coming back to black."""
FAINTEST = 0.07
"""The least spread of a row of data."""
FEWEST_EDGES = 6
ALIKE, REACH = 0.7, 40
"""Picture correlates this well with the next line of its field, within this many pixels."""
REPEATS = 3
"""Timecode is often repeated on the lines above."""
HALF_LINE = 3
"""At least one part in this many of a half line is black."""
ENDS = 40
"""One part in this many at each end is blanking."""


@kernel
def _could_be_bits(row: NDArray) -> bool:
    mean, spread, dark, edges, high = row.sum() / len(row), 0.0, 0, 0, False
    for x in range(len(row)):
        spread, dark = spread + (row[x] - mean) ** 2, dark + (row[x] < BLACK)
        if row[x] < mean - FAINTEST / 2 if high else row[x] > mean + FAINTEST:
            high, edges = not high, edges + 1
    return spread > FAINTEST**2 * len(row) and dark > BLACK_SHARE * len(row) and edges >= FEWEST_EDGES


def _is_unlike(row: NDArray, below: NDArray) -> bool:
    """However far either is displaced."""
    reach = min(REACH, len(row) // 8)
    return cv2.matchTemplate(below[None], row[None, reach : len(row) - reach], cv2.TM_CCOEFF_NORMED).max() < ALIKE


def _is_half(row: NDArray, other: NDArray) -> bool:
    """Whether a row is blanked from its start, as the top line of one field is, while the picture goes on."""
    start = slice(len(row) // HALF_LINE)
    return bool(row[start].max() < BLACK < other[start].mean() - row[start].mean())


def holds_anything(luma: NDArray, flags: NDArray) -> bool:
    """Whether the flagged rows are more than a few black ones."""
    return bool(luma[flags].max() > BLACK or flags.sum() > SEARCHED // 2)


def hide(planes: NDArray, flags: NDArray) -> None:
    """In place: put the picture below each flagged row in its place, so that no stage draws on data."""
    for y in np.flatnonzero(flags[:-1])[::-1]:
        planes[..., y, :] = planes[..., y + 1, :]


def find(luma: NDArray) -> NDArray:
    """A flag for each row of a frame. In doubt a row is data, which costs only its repair."""
    height, width = luma.shape
    flags, repeats = np.zeros(height, bool), [0, 0]
    blanking = BLANKING_ROWS.get(height, 0) * (width in CAPTURE_WIDTHS)
    inside = slice(width // ENDS, width - width // ENDS)
    for y in reversed(range(blanking, min(blanking + SEARCHED, height // 8))):
        bits = _could_be_bits(luma[y, inside])
        unlike = bits and _is_unlike(luma[y, inside], luma[y + 2, inside])
        repeats[y % 2] = (REPEATS + 1 if unlike else max(repeats[y % 2] - 1, 0)) * bits
        half = y < blanking + 2 and _is_half(luma[y, inside], luma[y + 2, inside])
        flags[y] = repeats[y % 2] or half
    flags[:blanking] = True
    return flags
