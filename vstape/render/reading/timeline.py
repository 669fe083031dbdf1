"""When each decoded frame is shown, and which one fills each place at a constant rate."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vstape.render.reading import clock
from vstape.render.reading.scan import Scan

USUAL_RATE = Fraction(25)
"""FFmpeg's, for pictures that have none."""
STANDARD_RATES = [
    *map(Fraction, (5, 6, 8, 10, 12, 12.5, 15, 16, 18, 20, 24, 25, 30, 48, 50, 60, 100, 120)),
    *(Fraction(1000 * rate, 1001) for rate in (15, 24, 30, 48, 60, 120)),
]
SHORTEST = 0.004
"""Seconds. Frames closer than this came in a burst."""
FASTEST_SHARE = 0.02
"""The rate is that of the fastest part that has this share of the frames."""
WINDOW = 8
"""Frames over which an uneven rate is averaged. It is a multiple of the telecine cycle."""
PATIENCE = 0.75
"""How far off its time, in frames, a frame may be shown before one is repeated or left out."""


class Timeline(NamedTuple):
    rate: Fraction
    origin: float
    """When the first place begins, on the clock."""
    order: NDArray
    """The decoded frame at each place."""
    undecodable: list[int]
    """The places whose own frame could not be decoded."""
    offsets: dict[int, NDArray]
    """See `clock.offsets`."""


def _matched(stamps: NDArray, packets: NDArray, offsets: NDArray) -> NDArray:
    """Each frame's timestamp on the clock. After a restart, the same one occurs again."""
    holders = defaultdict(list)
    for number, pts in enumerate(packets["pts"].tolist()):
        holders[pts].append(number)
    times, reached = np.full(len(stamps), np.nan), 0
    for frame, stamp in enumerate(stamps.tolist()):
        numbers = holders.get(stamp, [])
        if (at := bisect_left(numbers, reached - clock.REORDERING)) < len(numbers):
            # The first may be left over from before a restart, if it could not be decoded.
            at += at + 1 < len(numbers) and numbers[at + 1] - reached < reached - numbers[at]
            reached = numbers.pop(at)
            times[frame] = stamp + offsets[reached]
    return times


def _filled(times: NDArray, usual: float) -> NDArray:
    """With a time for the frames that have none, as most of a still picture's in MPEG."""
    if not len(known := np.flatnonzero(np.isfinite(times))):
        return np.arange(len(times)) * usual
    steps = np.diff(times[known]) / np.diff(known)
    period = float(np.median(steps[steps > 0])) if (steps > 0).any() else usual
    times = times.copy()
    times[: known[0]] = times[known[0]] - period * np.arange(known[0], 0, -1)
    for step, (first, following) in zip([*steps, period], pairwise([*known, len(times)]), strict=True):
        if following > first + 1:
            # A longer step holds dropped frames.
            times[first:following] = times[first] + np.arange(following - first) * min(step, period)
    return times


def frame_times(found: Scan, offsets: NDArray, stamps: NDArray) -> NDArray:
    """The times of the frames that a decoder gave with these timestamps."""
    packets = clock.without_strays(found.streams[found.video])
    times, visible = _matched(stamps, packets, offsets), packets["hidden"] == 0
    # AVI has only an order of decoding, from which FFmpeg guesses the rest.
    if (found.container == "avi" and len(stamps) == visible.sum()) or np.isnan(times).all():
        stored = (packets["dts"] + offsets)[visible][: len(stamps)]
        times = np.pad(stored, (0, len(stamps) - len(stored)), constant_values=np.nan)
    return np.sort(_filled(times, float(1 / (found.rates or [USUAL_RATE])[0])))


def _period(steps: NDArray) -> float:
    shortest = np.quantile(steps, FASTEST_SHARE, method="lower")
    single = steps[steps < 1.2 * shortest].mean()
    counts = steps / single
    if np.mean(abs(counts - counts.round()) < 0.15) > 0.9:
        return float(steps[counts < 1.5].mean())
    window = min(WINDOW, len(steps))
    means = np.convolve(steps, np.full(window, 1 / window), "valid")
    fastest = np.quantile(means, FASTEST_SHARE, method="lower")
    means = means[means < fastest * (1 + 1 / window)]
    # Where most agree, as in telecine, the others are no jitter that averages out.
    agreeing = abs(means / np.median(means) - 1) < 0.01
    return float(means[agreeing].mean() if agreeing.mean() > 0.8 else means.mean())


def nominal_rate(times: NDArray, claimed: Sequence[Fraction], tick: Fraction) -> Fraction:
    """The rate at which frames were meant to come, however many are missing or late."""
    steps = np.diff(times)
    if not len(steps := steps[steps > SHORTEST]):
        return next(iter(claimed), USUAL_RATE)
    measured = 1 / _period(steps)

    def error(rate: Fraction) -> float:
        return abs(rate / measured - 1)

    def is_exact(rate: Fraction) -> bool:
        places = (times - times[0]) * float(rate)
        return error(rate) < 0.1 and np.ptp(places - places.round()) < min(float(tick * rate), 0.1) + 1e-4

    rates = sorted(
        {*STANDARD_RATES, *claimed, 1 / tick},
        key=lambda rate: (rate not in STANDARD_RATES, rate not in claimed, error(rate)),
    )
    nearest = min(STANDARD_RATES, key=error)
    inexact = nearest if error(nearest) < 0.01 else Fraction(measured).limit_denominator(1001)
    return next(filter(is_exact, rates), inexact)


def places_of(times: NDArray, origin: float, rate: Fraction) -> NDArray:
    """Each frame's place. One that comes too soon gets that of the frame before."""
    places, last = [], -1
    for exact in ((times - origin) * float(rate)).tolist():
        last = last + 1 if abs(exact - last - 1) < PATIENCE else max(round(exact), last)
        places.append(last)
    return np.maximum(places, 0)


def timeline(found: Scan, stamps: NDArray, rate: Fraction | None) -> Timeline:
    offsets, video = clock.offsets(found), clock.without_strays(found.streams[found.video])
    times = frame_times(found, offsets[found.video], stamps)
    rate = rate or nominal_rate(times, found.rates, found.tick)
    visible = video["hidden"] == 0
    stored = ((video["dts"] if found.container == "avi" else video["pts"]) + offsets[found.video])[visible]
    # A cut into an MPEG file begins with pictures that were never meant to be shown.
    origin = float(np.nanmin([times[0], found.span[0], np.nan if found.joinable else stored[0]]))
    places = places_of(times, origin, rate)
    ends = stored + np.fmax(video["duration"][visible], float(1 / rate))
    length = max(places[-1] + 1, int((np.nanmax([origin, found.span[1], *ends]) - origin) * rate + 1 - PATIENCE))
    filled, firsts = np.unique(places, return_index=True)
    order = firsts[np.maximum(np.searchsorted(filled, np.arange(length), "right") - 1, 0)]
    wanted = ((stored[np.isfinite(stored)] - origin) * float(rate)).round().clip(0, length - 1).astype(int)
    undecodable = np.setdiff1d(wanted, filled).tolist() if len(stamps) < visible.sum() else []
    return Timeline(rate, origin, order, undecodable, offsets)
