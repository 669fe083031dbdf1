"""Shifting scan lines sideways."""

import math

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel

LOBES = 3


@kernel
def _lanczos(distance: float) -> float:
    angle = math.pi * distance
    return LOBES * math.sin(angle) * math.sin(angle / LOBES) / (angle * angle) if angle else 1.0


@kernel
def _shift(planes: NDArray, shifts: NDArray, out: NDArray) -> None:
    width = planes.shape[2]
    padded, taps = np.empty(width + 2 * LOBES, np.float32), np.empty(2 * LOBES, np.float32)
    for y in range(planes.shape[1]):
        whole = math.floor(shifts[y])
        fraction = np.float64(shifts[y]) - whole
        for tap in range(2 * LOBES):
            taps[tap] = _lanczos(tap + 1 - LOBES - fraction) if fraction else tap + 1 == LOBES
        taps /= taps.sum()
        first = whole + 1 - LOBES
        start, stop = min(max(-first, 0), len(padded)), min(max(width - first, 0), len(padded))
        for plane in range(len(planes)):
            line, target = planes[plane, y], out[plane, y]
            padded[:start], padded[stop:] = line[0], line[-1]
            inside, source = padded[start:stop], line[start + first :]
            for x in range(len(inside)):
                inside[x] = source[x]
            for x in range(width):
                total = np.float32(0)
                for tap in range(2 * LOBES):
                    total += taps[tap] * padded[x + tap]
                target[x] = total


def shift_lines(planes: NDArray, shifts: NDArray) -> NDArray:
    """Resample each line of (channels, lines, width) at `x + shift` with a Lanczos kernel, repeating the edge pixels.

    A line whose shift is zero comes back bit for bit.
    """
    out = np.empty(planes.shape, np.float32)
    _shift(np.ascontiguousarray(planes, np.float32), np.ascontiguousarray(shifts, np.float32), out)
    return out


def inside_line(shifts: NDArray, width: int, step: int = 1) -> NDArray:
    """(lines, width / step): 1 where `shift_lines` read inside the line, falling to 0 where it read past an end."""
    x = np.arange(0, width, step, dtype=np.float32) + shifts[:, None]
    return np.minimum(x + 1, width - x).clip(0, 1)
