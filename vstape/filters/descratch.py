"""The Descratch filter."""

from functools import partial
from itertools import batched

import numpy as np
import vapoursynth as vs

from vstape.film.scratches.bridging import bridge
from vstape.film.scratches.repair import REACH, Marked, repair
from vstape.filters.vs.checks import check_clip, check_mask
from vstape.filters.vs.frames import Frame, field_rows, read_mask
from vstape.filters.vs.requests import Plan, on_demand
from vstape.runtime.cache import SharedCache
from vstape.runtime.throttle import Throttle


def _fields(frame: vs.VideoFrame, mask: vs.VideoFrame, fields: list[slice]) -> list[Marked]:
    marked = read_mask(mask)
    pixels = Frame(frame).pixels("yuv", (marked, bridge))
    return [Marked(pixels[:, rows], marked[rows]) for rows in fields]


def descratched(clip: vs.VideoNode, mask: vs.VideoNode, temporal: bool) -> vs.VideoNode:
    check_clip(clip)
    check_mask(mask, clip)
    throttle, reach = Throttle(clip.width * clip.height), REACH * bool(temporal)
    prepared: SharedCache[list[Marked]] = SharedCache(2 * reach + 1 + throttle.count)

    def plan(n: int, hints: list[vs.VideoFrame]) -> Plan:
        marks = np.asarray(hints[0][0])
        if not marks.any() or marks.all():
            return clip
        numbers = range(max(n - reach, 0), min(n + reach + 1, clip.num_frames))

        def work(frames: list[vs.VideoFrame]) -> vs.VideoFrame:
            pairs, at = list(batched(frames, 2, strict=True)), n - numbers.start
            (frame, own_mask), filled = pairs[at], np.empty((3, clip.height, clip.width), np.float32)
            fields = field_rows(frame)
            with throttle.enter():
                reel = [
                    prepared.get((number, len(fields)), partial(_fields, *pair, fields))
                    for number, pair in zip(numbers, pairs, strict=True)
                ]
                for index, rows in enumerate(fields):
                    filled[:, rows] = repair([each[index] for each in reel], at)
                return Frame(frame).replaced(filled, "yuv", read_mask(own_mask))

        return [
            request for other in numbers for request in ((clip, other), (mask, min(other, mask.num_frames - 1)))
        ], work

    return on_demand(clip, plan, [mask], [clip, mask])
