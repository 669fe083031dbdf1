"""The inspect stage, frame by frame."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vstape.tape.fill.mending import mended
from vstape.tape.fill.repair import holes_in
from vstape.tape.inspect import features, marks
from vstape.tape.picture import Compensated, Picture, nearest
from vstape.tape.stages import AROUND, LARGE, MEDIUM, SMALL, kept
from vstape.tape.time_base import TimeBase
from vstape.tape.timing import hop
from vstape.video import motion


class Inspection(NamedTuple):
    marks: NDArray
    patches: int
    flows: list[NDArray]
    """To the neighbours."""
    falls: dict[int, NDArray]
    holed_lines: NDArray
    """Which have marks or lost ends."""


class Inspecting(TimeBase):
    @kept(MEDIUM)
    def inspections(self, frame: int) -> list[Inspection]:
        neighbours = self.neighbours(frame)
        guides = [self.guides(self.straight, numbers, own) for own, numbers in reversed(neighbours.items())][::-1]
        results = []
        for picture, near, (number, numbers), own in zip(
            self.straight(frame), guides, neighbours.items(), self.summaries(frame), strict=True
        ):
            flows, offsets = picture.flows(near, motion.HALF), [guide.offset for guide in near]
            moved = Compensated.of(picture, near, flows)
            seen = features.observe(picture, near, flows, moved)
            [logits] = self.shared.inspector(frame, *(part[None] for part in seen))
            others = self.each(self.summaries, numbers)
            # A line that a guide has hidden as data is no evidence against this one.
            logits[np.any([each.is_data for each in (own, *others)], 0)] = marks.NEVER
            sags = [(own.is_lower - other.is_lower) / 2 for other in others]
            falls = hop.falls(flows, offsets, sags) if picture.is_field else {}
            # A flow may follow a small thing for part of its way, so the guides are also searched as they are.
            worthwhile = near and logits.max() > marks.CERTAIN
            views = [moved.luma, np.array([guide.picture.luma for guide in near])] if worthwhile else []
            mask, patches = marks.accepted(logits, picture, views, offsets)
            results.append(Inspection(mask, patches, flows, falls, holes_in(picture, mask).max(1)))
            self.shared.compensated.put(number, moved)
        return results

    def groundwork(self, frame: int) -> Iterator[tuple[Callable[[int], object], Iterable[int]]]:
        """After a seek: each stage in turn, with the frames that this one needs of it."""

        def around(frames: set[int]) -> set[int]:
            return frames | {n // self.fields for each in frames for n in chain(*self.neighbours(each).values())}

        if frame not in self.shared.caches.get("inspections", ()):
            yield self.summaries, range(self.shared.length)[max(frame - AROUND, 0) : frame + AROUND + 1]
            yield self.straight, sorted(around(near := around({frame})))
            yield self.inspections, sorted(near)

    @kept(SMALL)
    def hops(self, frame: int) -> list[int]:
        def find(own: int, shot: range, found: Inspection) -> int:
            if not hop.is_likely(found.falls):
                return 0
            run = sorted([own, *nearest(own, shot, 2 * hop.REACH)])
            return hop.find([other.falls for other in self.each(self.inspections, run)], run.index(own))

        return list(map(find, self.numbers(frame), self.shots(frame), self.inspections(frame)))

    @kept(LARGE)
    def mended(self, frame: int) -> list[Picture]:
        return [
            mended(picture, holes_in(picture, found.marks))
            for picture, found in zip(self.straight(frame), self.inspections(frame), strict=True)
        ]
