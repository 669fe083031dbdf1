"""Moving scan lines: sideways, to another length, and up or down."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.runtime.simd import LANES, load, store, zeros
from vstape.video.planes import clamp, copy_line, pad_line

LOBES = 4
PHASES = 256
MARGIN = LANES + 2 * LOBES


def _lanczos() -> NDArray:
    distance = np.arange(1 - LOBES, LOBES + 1) - np.arange(PHASES)[:, None] / PHASES
    taps = (np.sinc(distance) * np.sinc(distance / LOBES)).round(12)
    return (taps / taps.sum(1, keepdims=True)).astype(np.float32)


_TAPS = _lanczos()


@kernel
def _move(planes: NDArray, shifts: NDArray, stretch: NDArray, hop: int, gain: float) -> NDArray:
    count, height, width = planes.shape
    out = np.empty((count, height, width), np.float32)
    padded, moved = np.empty(width + 2 * MARGIN, np.float32), np.empty(width + LANES, np.float32)
    for plane in range(count):
        for y in range(height):
            line = planes[plane, clamp(y + hop, 0, height - 1)]
            if shifts[y] == 0 and stretch[y] == 0:
                copy_line(line, out[plane, y])
                continue
            pad_line(line, padded, MARGIN)
            for x in range(0, width, LANES):
                place = x + gain * (shifts[y] + stretch[y] * ((2 * x + LANES) / width - 1))
                steps = math.floor(place * PHASES + 0.5)
                first, phase = clamp(steps // PHASES + MARGIN + 1 - LOBES, 0, width + MARGIN), steps % PHASES
                sums = zeros()
                for tap in range(2 * LOBES):
                    sums += load(padded, first + tap) * _TAPS[phase, tap]
                store(moved, x, sums)
            copy_line(moved, out[plane, y])
    return out


@kernel
def _uncovered(shifts: NDArray, stretch: NDArray, hop: int, width: int, least: float) -> NDArray:
    mask = np.zeros((len(shifts), width), np.uint8)
    for y in range(len(shifts)):
        left, right = stretch[y] - shifts[y], stretch[y] + shifts[y]
        if not 0 <= y + hop < len(shifts):
            mask[y] = 1
        if left > least:
            mask[y, : math.ceil(left)] = 1
        if right > least:
            mask[y, max(width - math.ceil(right), 0) :] = 1
    return mask


class Timing(NamedTuple):
    """Where each line of a straight picture lies in the captured one."""

    shifts: NDArray
    """Pixels to the right."""
    stretch: NDArray
    """Pixels that the line's ends lie further from its middle."""
    hop: int = 0
    """Lines down."""

    @staticmethod
    def of(shifts: NDArray) -> Timing:
        return Timing(np.ascontiguousarray(shifts, np.float32), np.zeros(len(shifts), np.float32))

    def __bool__(self) -> bool:
        return bool(self.hop or np.count_nonzero(self.shifts) or np.count_nonzero(self.stretch))

    def straighten(self, planes: NDArray, gain: float = 1.0) -> NDArray:
        """Resample (n, lines, width) with a Lanczos kernel, repeating the edges. Unmoved lines stay bit for bit.

        Args:
            gain: The planes' samples to a pixel.
        """
        return _move(np.ascontiguousarray(planes, np.float32), self.shifts, self.stretch, self.hop, gain)

    def uncovered(self, width: int, least: float = 0.5) -> NDArray:
        """A mask of what `straighten` reads from beyond the edges, on lines that lack over `least` pixels."""
        return _uncovered(self.shifts, self.stretch, self.hop, width, least)

    def hopped(self, lines: int) -> Timing:
        """The same lines, found to lie so many lower."""
        rows = (np.arange(len(self.shifts)) + lines).clip(0, len(self.shifts) - 1)
        return Timing(self.shifts[rows], self.stretch[rows], self.hop + lines)

    def inverse(self) -> Timing:
        return Timing(-self.shifts, -self.stretch).hopped(-self.hop)


def shift_lines(planes: NDArray, shifts: NDArray) -> NDArray:
    """Read each line of (n, lines, width) at `x + shift`."""
    return Timing.of(shifts).straighten(planes)
