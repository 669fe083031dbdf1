"""What the inspector is shown: a picture, and how it differs from its neighbours, in cells of 2x4 pixels."""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import inlined, kernel
from vstape.tape.picture import NEIGHBOURS, Compensated, Guide, Picture
from vstape.video.motion import BLOCK
from vstape.video.planes import clamp, median, median_of_five

CELL = TALL, WIDE = 2, 4
LUMA, TEMPORAL_SPIKE, VERTICAL_SPIKE, DIFFERENCES = range(4)
PLANES = DIFFERENCES + NEIGHBOURS
"""Each has a channel for every pixel of a cell. A spike is a pixel less the median of five, in time or height."""
COLOUR = PLANES * TALL * WIDE
"""Then come U, V and their temporal spikes, and whether each neighbour has this part of the picture."""
SEEN = COLOUR + 4
CHANNELS = SEEN + NEIGHBOURS
STATE = NEIGHBOURS + 4
ODDITIES = 2 * TALL + NEIGHBOURS
ROW_CUES = STATE + TALL * PLANES * 2 + ODDITIES
"""After a row's state come each plane's mean and mean size along its lines. A crease spans more than a network sees."""
SAMPLED = 4
"""Blocks between those that give a row's motion."""
SIDE, BLACKEST, LIT = 3, 0.18, 0.3
"""Blanking is this many pixels at a side that are mostly darker than this. So much more light in it is a full cue."""
UNLIT = 0.25
"""Sets black blanking apart from none."""
PEAK, TYPICAL = 127, 32
"""Features are bytes. Differences are stored as square roots, which keeps both noise and creases in range."""


@inlined
def _byte(value: np.float32) -> np.int8:
    return np.int8(np.int32(clamp(value, np.float32(-1), np.float32(1)) * np.float32(PEAK)))


@inlined
def _root(value: np.float32) -> np.int8:
    return _byte(np.copysign(np.sqrt(abs(value)), value))


@inlined
def _guide_line(own: NDArray, guides: NDArray, slot: int, y: int) -> NDArray:
    """A missing guide is taken to agree."""
    return guides[slot, y] if slot < len(guides) else own[y]


@kernel
def _cells(
    luma: NDArray, chroma: NDArray, guides: NDArray, guide_chroma: NDArray, lost: NDArray, means: NDArray
) -> NDArray:
    height, width = luma.shape
    cells = np.zeros((height // TALL, width // WIDE, CHANNELS), np.int8)
    lines, words = np.empty((PLANES, width), np.int8), cells.view(np.uint32)
    line_words, colour = lines.view(np.uint32), np.empty((4, width // 2), np.int8)
    for y in range(height):
        own, row = luma[y], y // TALL
        for slot in range(NEIGHBOURS):
            other, target = _guide_line(luma, guides, slot, y), lines[DIFFERENCES + slot]
            for x in range(width):
                target[x] = _root(own[x] - other[x])
        a, b, c, d, target = (
            lines[DIFFERENCES],
            lines[DIFFERENCES + 1],
            lines[DIFFERENCES + 2],
            lines[DIFFERENCES + 3],
            lines[TEMPORAL_SPIKE],
        )
        for x in range(width):
            target[x] = median_of_five(a[x], b[x], c[x], d[x], np.int8(0))
        p, q, r, s = (
            luma[abs(y - 2)],
            luma[abs(y - 1)],
            luma[height - 1 - abs(height - 2 - y)],
            luma[height - 1 - abs(height - 3 - y)],
        )
        target = lines[VERTICAL_SPIKE]
        for x in range(width):
            target[x] = _root(own[x] - median_of_five(p[x], q[x], r[x], s[x], own[x]))
        target = lines[LUMA]
        for x in range(width):
            target[x] = _byte(own[x] - np.float32(0.5))
        for plane in range(PLANES):
            target, total, size = lines[plane], np.int32(0), np.int32(0)
            for x in range(width):
                total, size = np.int32(total + target[x]), np.int32(size + abs(target[x]))
            means[y, plane, 0], means[y, plane, 1] = total / (TYPICAL * width), size / (TYPICAL * width)
        for column in range(width // WIDE):
            for plane in range(PLANES):
                words[row, column, plane * TALL + y % TALL] = line_words[plane, column]
        if y % TALL:
            continue
        for plane in range(2):
            own, level, spike = chroma[plane, y], colour[plane], colour[2 + plane]
            p, q = (guide_chroma[0, plane, y], guide_chroma[1, plane, y]) if len(guides) > 1 else (own, own)
            r, s = (guide_chroma[2, plane, y], guide_chroma[3, plane, y]) if len(guides) > 3 else (p, q)
            for x in range(width // 2):
                level[x], spike[x] = (
                    _byte(own[x] + own[x]),
                    _root(own[x] - median_of_five(p[x], q[x], r[x], s[x], own[x])),
                )
        for column in range(width // WIDE):
            for index in range(4):
                cells[row, column, COLOUR + index] = colour[index, 2 * column]
            for slot in range(len(guides)):
                cells[row, column, SEEN + slot] = PEAK // 4 if lost[slot, y, WIDE * column + 1] == 0 else -PEAK // 4
    return cells


@kernel
def _oddities(luma: NDArray, downs: NDArray) -> NDArray:
    """For each row: the light in each side's blanking, and how it moves against the rest of the picture.

    A flow may follow a crease as it rolls, which hides it from the differences. These still show it.
    """
    height, width = luma.shape
    cues, light = np.zeros((height // TALL, ODDITIES), np.float32), np.empty(height, np.float32)
    for side, start in enumerate((0, width - SIDE)):
        for y in range(height):
            light[y] = luma[y, start : start + SIDE].mean()
        black = median(light)
        if black < BLACKEST:
            for y in range(height):
                cues[y // TALL, side * TALL + y % TALL] = 2 * clamp((light[y] - black) / LIT, 0.0, 1.0) - UNLIT
    moves = np.empty(downs.shape[1], np.float32)
    for slot in range(len(downs)):
        for block in range(len(moves)):
            moves[block] = median(downs[slot, block])
        common = median(moves)
        for row in range(len(cues)):
            cues[row, 2 * TALL + slot] = np.log1p(abs(moves[row * TALL // BLOCK] - common))
    return cues


def observe(
    picture: Picture, neighbours: list[Guide], flows: list[NDArray], moved: Compensated
) -> tuple[NDArray, NDArray]:
    """(rows, columns, `CHANNELS`) bytes, and (rows, `ROW_CUES`): the guides' times, and what the whole row shows."""
    shifts = picture.timing.shifts
    cues = np.zeros((len(shifts) // TALL, STATE), np.float32)
    cues[:, : len(neighbours)] = [guide.offset / 2 for guide in neighbours]
    cues[:, -4] = picture.is_field
    cues[:, -3], cues[:, -2] = np.log1p(np.abs([shifts[::TALL], shifts[::TALL] - shifts[1::TALL]]))
    cues[:, -1] = np.exp(np.arange(1 - len(cues), 1) / 4).round(3)
    means = np.empty((len(shifts), PLANES, 2), np.float32)
    cells = _cells(picture.luma, picture.chroma, *moved, means)
    downs = np.array([flow[1, :, ::SAMPLED] for flow in flows], np.float32, ndmin=3)[: len(flows)]
    return cells, np.hstack([cues, means.reshape(len(cues), -1), _oddities(picture.luma, downs)])
