"""Putting all streams on one clock, where timestamps restart or jump."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vstape.render.reading.scan import Scan

JOIN_STEPS = -0.05, 1.0
"""Seconds. A step in MPEG timestamps beyond these is a join, and one within them is jitter or dropped frames."""
OTHER_STEPS = -1.0, 600.0
"""Other containers are written in one go, so their gaps are real unless they are absurd."""
STRAY = 1.0
"""A timestamp this far from its neighbours is damaged."""
REORDERING = 32
"""The most packets by which a frame is stored away from its place."""
INTERLEAVING = 10.0
"""The most by which sound is stored apart from its picture."""
OVERLAP = 0.25
"""How much sound may be lost at a join before the picture waits for it."""


class Run(NamedTuple):
    """Packets whose timestamps follow on."""

    packets: slice
    first: float
    last: float
    """The positions of its first and last packet."""
    start: float
    end: float
    decoded: tuple[float, float]
    """When its first and last packet are decoded. A picture may be shown on the far side of a gap."""


def running_median(values: NDArray, reach: int) -> NDArray:
    return np.median(sliding_window_view(np.pad(values, reach, "reflect"), 2 * reach + 1), 1)


def without_strays(packets: NDArray) -> NDArray:
    packets = packets.copy()
    packets["pts"][packets["pts"] < packets["dts"] - STRAY] = np.nan
    for name in ("dts", "pts"):
        if len(known := np.flatnonzero(np.isfinite(times := packets[name]))):
            steps = np.abs(np.diff(times[known]))
            limit = STRAY + 8 * (np.median(steps) if len(steps) else 0)
            # One that lies between its neighbours is a frame in the middle of a gap.
            around = np.pad(times[known], 1, "edge")
            astray = np.minimum(abs(around[:-2] - times[known]), abs(around[2:] - times[known])) > limit
            for at in known[astray & (abs(around[2:] - around[:-2]) < limit)]:
                # A picture may be stored before a gap and shown after it.
                if not (abs(packets["dts"][at + 1 : at + REORDERING] - times[at]) < STRAY).any():
                    times[at] = np.nan
    return packets


def shown(packets: NDArray) -> NDArray:
    """When each packet is shown, or failing that decoded."""
    return np.where(np.isnan(packets["pts"]), packets["dts"], packets["pts"])


def _runs(packets: NDArray, steps: tuple[float, float]) -> list[Run]:
    times = packets["dts"] if np.isfinite(packets["dts"]).any() else packets["pts"]
    if not len(known := np.flatnonzero(np.isfinite(times) & (packets["hidden"] == 0))):
        return []
    step, durations = np.diff(times[known]), np.nan_to_num(packets["duration"])
    jumps = known[1:][(step < steps[0]) | (step - durations[known[:-1]] > steps[1])]
    runs = []
    for part in (slice(*ends) for ends in pairwise([0, *jumps, len(packets)])):
        starts, positions = shown(packets[part]), packets["position"][part]
        decoded = np.nanmin(times[part]), np.nanmax(times[part])
        start, own = np.nanmin(starts), starts <= decoded[1] + steps[1]
        end = np.max(starts + durations[part], initial=start + durations[part].sum(), where=own)
        runs.append(Run(part, positions[0], positions[-1], start, end, decoded))
    return runs


def _recordings(pictures: list[Run], sounds: list[Run]) -> list[Run]:
    """Runs of video, with those united between which the sound carries on."""
    united = pictures[:1]
    for run in pictures[1:]:
        last = united[-1]
        ended, resumed = last.decoded[1], run.decoded[0]
        if resumed > ended and any(
            sound.first < run.first and sound.last > last.last and sound.start < ended and sound.end > resumed
            for sound in sounds
        ):
            packets, decoded = slice(last.packets.start, run.packets.stop), (last.decoded[0], run.decoded[1])
            united[-1] = Run(packets, last.first, run.last, last.start, run.end, decoded)
        else:
            united.append(run)
    return united


def offsets(found: Scan) -> dict[int, NDArray]:
    """What to add to the times of each packet of each stream, or NaN where those mean nothing."""
    steps = JOIN_STEPS if found.joinable else OTHER_STEPS
    video = without_strays(found.streams[found.video])
    sounds = {index: _runs(without_strays(found.streams[index]), steps) for index in found.sounds}
    all_sounds = [run for runs in sounds.values() for run in runs]
    if not (recordings := _recordings(_runs(video, steps), all_sounds)):
        return {index: np.zeros(len(packets)) for index, packets in found.streams.items()}
    firsts = np.array([recording.first for recording in recordings])

    def recording_at(position: float | NDArray) -> NDArray:
        return np.maximum(np.searchsorted(firsts, position, "right") - 1, 0)

    def owner(run: Run) -> int:
        """The recording that a run of sound is stored in, or a neighbour if its times fit only there."""
        at = int(recording_at((run.first + run.last) / 2))
        near = [number for number in (at, at + 1, at - 1) if 0 <= number < len(recordings)]
        fitting = (n for n in near if run.start < recordings[n].end and run.end > recordings[n].start)
        return next(fitting, at)

    early, late = np.zeros((2, len(recordings)))
    for run in all_sounds:
        recording = recordings[number := owner(run)]
        if run.start < recording.end + INTERLEAVING and run.end > recording.start - INTERLEAVING:
            early[number] = max(early[number], recording.start - run.start)
            late[number] = max(late[number], run.end - recording.end)
    shifts = np.zeros(len(recordings))
    for number, (before, after) in enumerate(pairwise(recordings)):
        wait = late[number] + early[number + 1]
        shifts[number + 1] = shifts[number] + before.end - after.start + wait * (wait > OVERLAP)

    result = {index: shifts[recording_at(packets["position"])] for index, packets in found.streams.items()}
    for recording in recordings:
        # FFmpeg guesses a missing timestamp from later packets, even across a join.
        guessed = video["pts"][recording.packets] > recording.decoded[1] + steps[1]
        result[found.video][recording.packets][guessed] = np.nan
    picture_times = np.fmax.accumulate(shown(video) + result[found.video])
    for index, runs in sounds.items():
        end = None
        for run in runs:
            shift = shifts[owner(run)]
            following = np.searchsorted(video["position"], run.first)
            low, high = picture_times[np.clip([following - 1, following], 0, len(video) - 1)]
            # Where only the sound's clock jumps, the sound carries on.
            if end is not None and not low - INTERLEAVING < run.start + shift < high + INTERLEAVING:
                shift = end - run.start
            result[index][run.packets], end = shift, run.end + shift
    return result
