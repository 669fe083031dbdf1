"""Telling a streak that lasts from a sharp line of the scenery, which may also be in only one field of each frame."""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import inlined, kernel
from vstape.tape.inspect.scenery import FAINTEST
from vstape.video.planes import clamp

STEADY = 0.25
"""A guide holds a line if it differs from it by under this share of how far the line stands out."""
SHORTEST, PLAIN = 64, 0.2
"""Only a line this many pixels long, which stands out by this much, has its ends looked at."""
FLIPPED, QUIET = 0.5, 3
"""An end has passed a pixel that changes by this share of that, and by this many times what the lines beside it do."""
LEAP = 2
"""A streak's end goes both out and in by this many pixels from one picture to the next."""


@inlined
def _jut(luma: NDArray, y: int, x: int) -> np.float32:
    """How far a pixel stands out from the lines around it."""
    own, most = luma[y, x], np.float32(0)
    for lag in (1, 2):
        above, below = luma[max(y - lag, 0), x], luma[min(y + lag, len(luma) - 1), x]
        most = max(most, abs(own - clamp(own, min(above, below), max(above, below))))
    return most


@kernel
def steady_lines(plausible: NDArray, luma: NDArray, moved: NDArray, unmoved: NDArray, needed: int) -> NDArray:
    """Which lines so many guides hold as they are."""
    height, width = luma.shape
    steady, misses = np.empty(height, np.bool_), np.empty((3, len(moved)), np.float32)
    for y in range(height):
        misses[:], jutting, thin, beside = 0, np.float32(0), 0, abs(y - 2)
        for x in range(width):
            if plausible[y, x]:
                own, jutting = luma[y, x], jutting + _jut(luma, y, x)
                thin += not (plausible[beside, x] or plausible[min(y + 2, height - 1), x])
                for slot in range(len(moved)):
                    change = own - unmoved[slot, y, x]
                    misses[0, slot] += abs(own - moved[slot, y, x])
                    misses[1, slot] += abs(change)
                    # A flash changes the lines around it too.
                    flash = (luma[beside, x] - unmoved[slot, beside, x]) * (not plausible[beside, x])
                    misses[2, slot] += abs(change - flash)
        witnesses = 0
        for slot in range(len(moved)):
            # A flow may follow a crease as it rolls, so a moved guide counts only if it agrees almost exactly.
            exact = misses[0, slot] < STEADY * FAINTEST * thin
            witnesses += exact or min(misses[1, slot], misses[2, slot]) < STEADY * jutting
        steady[y] = witnesses >= needed
    return steady


@kernel
def _growth(luma: NDArray, guide: NDArray, y: int, start: int, stop: int, least: float) -> int:
    """How many more pixels of a stretch of line are bright than in a guide, where nothing else has changed."""
    above, below, total = abs(y - 2), min(y + 2, len(luma) - 1), 0
    for x in range(start, stop):
        change = luma[y, x] - guide[y, x]
        beside = min(abs(luma[above, x] - guide[above, x]), abs(luma[below, x] - guide[below, x]))
        total += (1 if change > 0 else -1) * (abs(change) > max(least, QUIET * beside))
    return total


@kernel
def restless_lines(plausible: NDArray, luma: NDArray, unmoved: NDArray, offsets: NDArray) -> NDArray:
    """Which lines the guides hold with ends that leap about. Those of a drawn line rest, slide or grow steadily."""
    restless, order = np.zeros(len(luma), np.bool_), np.argsort(np.append(offsets, 0))
    for y in range(len(luma)):
        if plausible[y].sum() < SHORTEST:
            continue
        places, jutting = np.flatnonzero(plausible[y]), 0.0
        for x in places:
            jutting += float(_jut(luma, y, int(x))) / len(places)
        middle, least, leaps, before = places[len(places) // 2], FLIPPED * jutting, np.zeros((2, 2), np.bool_), luma[:0]
        for slot in order if jutting > PLAIN else order[:0]:
            after = unmoved[slot] if slot < len(unmoved) else luma
            if np.abs(luma[y][places] - after[y][places]).mean() >= least:
                continue
            for side, (start, stop) in enumerate(((0, middle), (middle, luma.shape[1]))):
                # A busy background hides part of a movement, so only its direction is sure.
                growth = _growth(after, before, y, start, stop, least) if len(before) else 0
                leaps[side, int(growth > 0)] |= abs(growth) > LEAP
            before = after
        restless[y] = leaps[0].all() or leaps[1].all()
    return restless
