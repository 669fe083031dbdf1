"""Where each line's picture meets the black at its ends. Those edges move with the line, and with nothing else."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.video.planes import clamp, median, vertex

DEPTH = 72
"""Pixels searched from each end."""
LEAD = 3
"""Samples of black imagined before the line."""
HIGHEST_BLACK = 0.2
ABOVE_BLACK = 0.06
PLAIN_STEP, NARROWEST = 0.1, 0.75
"""An edge is plain if it is this high, and this many pixels from the end."""
PLAIN_SHARE = 0.4
"""A picture has blanking if this share of its lines have a plain edge."""
WIDEST_STRETCH, LEAST_STRETCH = 6.0, 0.14
"""Pixels. Unless most lines vary by the least, their lengths are taken to be right."""
LASTING = 1.0
"""A line that is this many pixels short or long in most pictures, beyond what it varies by, ends in dark scenery."""
RESTLESS = 2.5
"""An edge that moves this many times as much as most on its side belongs to scenery."""
STRETCH_LINES, STRETCH_OUTLIER = 4, 0.8
"""A line's length is smoothed over this many to each side, leaving out those this many pixels from their median."""
CUES = "step", "depth", "slope", "change", "spread"
"""Each is given for the left and then the right."""

POSITION, STEP, SLOPE = range(3)


@kernel
def find_edges(luma: NDArray) -> NDArray:
    """(side, 3, line): an edge's `POSITION` from its end of the line, and the height and slope of its step."""
    height, width = luma.shape
    depth = min(DEPTH, width // 2)
    found, ends = np.zeros((2, 3, height), np.float32), np.empty(height, np.float32)
    line, smooth = np.empty(LEAD + depth, np.float32), np.empty(LEAD + depth, np.float32)
    for side in range(2):
        start, step = (0, 1) if side == 0 else (width - 1, -1)
        for y in range(height):
            ends[y] = (luma[y, start] + luma[y, start + step]) / 2
        black = median(ends)
        black = black if black < HIGHEST_BLACK else 0.0
        line[:LEAD] = smooth[0] = black
        for y in range(height):
            for x in range(depth):
                line[LEAD + x] = luma[y, start + step * x]
            for x in range(1, len(line) - 1):
                smooth[x] = (line[x - 1] + line[x + 1]) / 4 + line[x] / 2
            x, last = 2, len(line) - 5
            while x < last and smooth[x + 1] < black + ABOVE_BLACK:
                x += 1
            while x < last and smooth[x + 2] - smooth[x] > smooth[x + 1] - smooth[x - 1]:
                x += 1
            if x < last:
                # A blurred step's gradient is a Gaussian, whose logarithm is a parabola.
                before, slope = max(smooth[x] - smooth[x - 2], 1e-3), max(smooth[x + 1] - smooth[x - 1], 1e-3)
                after = max(smooth[x + 2] - smooth[x], 1e-3)
                fraction, _ = vertex(math.log(before), math.log(slope), math.log(after))
                found[side, POSITION, y] = max(x + fraction + 0.5 - LEAD, 0)
                found[side, STEP, y], found[side, SLOPE, y] = clamp(line[x + 2] - black, 0.0, 1.0), slope
    return found


class Blanking(NamedTuple):
    tracks: NDArray
    """(side, line): how far right each edge lies of its usual place, once the line has its right length."""
    cues: NDArray
    stretch: NDArray
    plain: bool
    """Whether either side has an edge to go by."""


@kernel
def _stretch(lengths: NDArray, changes: NDArray, weights: NDArray) -> NDArray:
    """Half of each line's excess length, smoothed. `changes` leave out what every picture has, such as a matte."""
    stretch, sound = np.zeros(len(lengths), np.float32), np.flatnonzero(weights)
    if len(sound) < PLAIN_SHARE * len(lengths) or median(np.abs(changes[sound])) < LEAST_STRETCH:
        return stretch
    for y in range(len(lengths)):
        near = sound[np.searchsorted(sound, y - STRETCH_LINES) : np.searchsorted(sound, y + STRETCH_LINES + 1)]
        middle, sums, count = median(lengths[near]), 0.0, 0.01
        for other in near:
            if abs(lengths[other] - middle) < STRETCH_OUTLIER:
                weight = weights[other] * (1 - abs(other - y) / (STRETCH_LINES + 1))
                sums, count = sums + weight * lengths[other], count + weight
        stretch[y] = sums / count
    return stretch


@kernel
def _compare(window: NDArray, own: int, usual: NDArray) -> tuple[NDArray, NDArray, NDArray, bool]:
    count, _, _, height = window.shape
    tracks, cues = np.empty((2, height), np.float32), np.empty((len(CUES), 2, height), np.float32)
    plain, weights, values = False, np.ones(height, np.float32), np.empty(count, np.float32)
    for side in range(2):
        edges, lines, spreads = window[own, side], 0, np.empty(height, np.float32)
        for y in range(height):
            for index in range(count):
                values[index] = window[index, side, POSITION, y]
            position, typical = edges[POSITION, y], median(values)
            for index in range(count):
                values[index] = abs(values[index] - typical)
            tracks[side, y] = (1 - 2 * side) * (position - usual[side])
            cues[0, side, y], cues[1, side, y] = 2 * math.sqrt(edges[STEP, y]), min(position, 3) / 2
            cues[2, side, y] = math.log(edges[SLOPE, y] + 0.01) / 2 + 1
            cues[3, side, y] = math.log(abs(position - typical) + 0.03) / 2
            spreads[y] = median(values)
            cues[4, side, y] = math.log(spreads[y] + 0.03) / 2
            sound = edges[STEP, y] > PLAIN_STEP and min(position, usual[side]) > NARROWEST
            lines += sound and abs(position - usual[side]) < DEPTH / 4
            weights[y] = min(weights[y], edges[STEP, y]) if sound else 0
        weights *= spreads < RESTLESS * median(spreads) + LEAST_STRETCH
        plain |= lines > PLAIN_SHARE * height
    lengths, varied = np.empty(height, np.float32), np.empty(height, np.float32)
    for y in range(height):
        for index in range(count):
            values[index] = (usual[0] + usual[1] - window[index, 0, POSITION, y] - window[index, 1, POSITION, y]) / 2
        lengths[y], lasting = values[own], median(values)
        varied[y] = lengths[y] - lasting
        for index in range(count):
            values[index] = abs(values[index] - lasting)
        weights[y] *= abs(lengths[y]) < WIDEST_STRETCH and abs(lasting) < LASTING + median(values)
    stretch = _stretch(lengths, varied, weights)
    for y in range(height):
        tracks[0, y] += stretch[y]
        tracks[1, y] -= stretch[y]
    return tracks, cues.reshape(-1, height), stretch, plain


@kernel
def places(edges: NDArray) -> NDArray:
    """Where most lines have each side's edge, given `find_edges`. Those where it is plain count first."""
    found = np.empty(2, np.float32)
    for side in range(2):
        positions = edges[side, POSITION]
        plain = positions[edges[side, STEP] > PLAIN_STEP]
        found[side] = median(plain if len(plain) > PLAIN_SHARE * len(positions) else positions)
    return found


@kernel
def _middles(places: NDArray) -> NDArray:
    """The median of each side's, halfway between two if need be."""
    middles = np.empty(2, np.float32)
    for side in range(2):
        middles[side] = (median(places[:, side].copy()) - median(-places[:, side])) / 2
    return middles


def compare(window: list[NDArray], own: int, usual: NDArray) -> Blanking:
    """Set one picture's edges against those of the pictures around it.

    Args:
        window: `find_edges` of each of the nearest.
        usual: `places` of each of many more, because an error in their middle moves the whole picture.
    """
    return Blanking(*_compare(np.array(window), own, _middles(usual)))
