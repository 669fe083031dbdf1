"""The Descratch filter."""

import numpy as np
import vapoursynth as vs

from vstape.film.scratches.bridging import bridge
from vstape.film.scratches.repair import Marked, repair
from vstape.filters.vs.checks import check_clip, check_mask
from vstape.filters.vs.frames import Frame, field_rows, read_mask
from vstape.filters.vs.requests import Plan, on_demand
from vstape.runtime.cache import SharedCache
from vstape.runtime.throttle import Throttle


def descratched(clip: vs.VideoNode, mask: vs.VideoNode, temporal: bool) -> vs.VideoNode:
    check_clip(clip)
    check_mask(mask, clip)
    throttle = Throttle(clip.width * clip.height)
    prepared: SharedCache = SharedCache(3 + throttle.count)

    def plan(n: int, hints: list[vs.VideoFrame]) -> Plan:
        marks = np.asarray(hints[0][0])
        if not marks.any() or marks.all():
            return clip
        numbers = [n, *(other for other in (n - 1, n + 1) if temporal and 0 <= other < clip.num_frames)]

        def work(frames: list[vs.VideoFrame]) -> vs.VideoFrame:
            def read(position: int) -> Marked:
                def make() -> Marked:
                    marked = read_mask(frames[2 * position + 1])
                    pixels = Frame(frames[2 * position]).pixels("yuv", (marked, bridge))
                    return Marked(pixels, marked)

                return prepared.get(numbers[position], make)

            with throttle.enter():
                reel = [read(position) for position in range(len(numbers))]
                filled = np.empty_like(reel[0].pixels)
                for rows in field_rows(frames[0]):
                    own, *neighbours = (
                        Marked(np.ascontiguousarray(pixels[:, rows]), np.ascontiguousarray(marked[rows]))
                        for pixels, marked in reel
                    )
                    filled[:, rows] = repair(own, neighbours)
                return Frame(frames[0]).replaced(filled, "yuv", reel[0].mask)

        return [
            request for other in numbers for request in ((clip, other), (mask, min(other, mask.num_frames - 1)))
        ], work

    return on_demand(clip, plan, [mask], [clip, mask])
