"""The timing stage, frame by frame: the aligner's passes, the smoother, the steadier, and torn lines."""

from collections.abc import Callable
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from vstape.tape.picture import REFERENCES, Guide, Picture
from vstape.tape.stages import LARGE, NEAR, SMALL, Stages, kept
from vstape.tape.timing import blanking, drift, links, passes
from vstape.tape.timing.smoother import Run
from vstape.video.lines import Timing

RUN, MARGIN = 8, 5
"""Frames that are smoothed together, and those on each side that are seen with them."""


class TimeBase(Stages):
    @kept(SMALL)
    def blankings(self, frame: int) -> list[blanking.Blanking]:
        results = []
        for own, shot in zip(self.numbers(frame), self.shots(frame), strict=True):
            around, at = self.each(self.summaries, shot), own - shot.start
            first = max(at - NEAR * self.fields, 0)
            window = [summary.edges for summary in around[first : at + NEAR * self.fields + 1]]
            results.append(blanking.compare(window, at - first, np.array([summary.places for summary in around])))
        return results

    @kept(SMALL)
    def first_timings(self, frame: int) -> list[Timing]:
        guides = [self.guides(self.captured, numbers, own) for own, numbers in self.neighbours(frame).items()]
        jobs = list(map(passes.Job, self.captured(frame), self.blankings(frame), guides))
        return passes.aligned(self.shared.aligner, jobs, first=True)

    def _luma_straightened(self, frame: int, timings: list[Timing]) -> list[Picture]:
        return [raw.straightened(timing, False) for raw, timing in zip(self.captured(frame), timings, strict=True)]

    @kept(LARGE)
    def nearly_straight(self, frame: int) -> list[Picture]:
        return self._luma_straightened(frame, self.first_timings(frame))

    def _guides_for_timing(self, stage: Callable[[int], list[Picture]], own: int, bent: bool) -> list[list[Guide]]:
        """The neighbours as a stage leaves them, and references if the picture may be bent."""
        near = self.guides(stage, self.neighbours(own // self.fields)[own], own)
        return [near, self.guides(self.nearly_straight, self.references(own)[:REFERENCES] if bent else [], own)]

    @kept(SMALL)
    def aligned_timings(self, frame: int) -> list[Timing]:
        blankings, timings, guides = self.blankings(frame), list(self.first_timings(frame)), {}
        for place, own in reversed(list(enumerate(self.numbers(frame)))):
            beside = self.each(self.first_timings, () if blankings[place].plain else self.neighbours(frame)[own][:2])
            if not passes.is_final(timings[place], blankings[place], beside):
                bent = passes.may_be_bent(timings[place], blankings[place])
                guides[place] = self._guides_for_timing(self.nearly_straight, own, bent)
        if not guides:
            return timings
        raw, pictures = self.captured(frame), list(self.nearly_straight(frame))
        best = {place: passes.best_guides(pictures[place], *groups) for place, groups in guides.items()}
        rough = [place for place in guides if passes.roughness(timings[place]) > passes.ROUGH]
        for again, places in enumerate([list(guides), rough]):
            for place in places * again:
                pictures[place] = raw[place].straightened(timings[place], False)
            jobs = [passes.Job(pictures[place], blankings[place], best[place]) for place in places]
            for place, timing in zip(places, passes.aligned(self.shared.aligner, jobs), strict=True):
                timings[place] = timing
        return timings

    @kept(LARGE)
    def aligned(self, frame: int) -> list[Picture]:
        return self._luma_straightened(frame, self.aligned_timings(frame))

    @kept(2 * (RUN + MARGIN))
    def links(self, frame: int) -> list[NDArray]:
        """From the picture before."""
        return [
            links.measure(*self.each(self.aligned, [own - 1, own])) if own - 1 in shot else links.none(picture)
            for own, shot, picture in zip(self.numbers(frame), self.shots(frame), self.aligned(frame), strict=True)
        ]

    def _unsettled(self, frame: int) -> list[bool]:
        return list(map(passes.is_unsettled, self.aligned_timings(frame), self.blankings(frame)))

    def _seen_with(self, run: int) -> range:
        return range(self.shared.length)[max(run * RUN - MARGIN, 0) : (run + 1) * RUN + MARGIN]

    @kept(LARGE, ahead=False)
    def bends(self, run: int) -> dict[int, NDArray]:
        """For the pictures of a fixed run of frames, so that they do not depend on which is asked for first."""
        frames = self._seen_with(run)
        found = [zip(self.links(n), self.aligned_timings(n), self._unsettled(n), strict=True) for n in frames]
        cells, timings, movable = zip(*chain(*found), strict=True)
        seen = Run.of(cells, timings, movable, self.captured(run * RUN)[0])
        return dict(enumerate(self.shared.smoother.both_ways(seen).numpy(), frames.start * self.fields))

    @kept(SMALL)
    def smoothed_timings(self, frame: int) -> list[Timing]:
        timings, unsettled = self.aligned_timings(frame), self._unsettled(frame)
        if not any(unsettled):
            return timings
        # Threads share this work, which inside `bends` one would do while the rest waited.
        for other in self._seen_with(frame // RUN):
            self.links(other)
        bends = self.bends(frame // RUN)
        return [
            passes.unbent(timing, bends[own]) if moves else timing
            for own, timing, moves in zip(self.numbers(frame), timings, unsettled, strict=True)
        ]

    @kept(LARGE)
    def smoothed(self, frame: int) -> list[Picture]:
        return self._luma_straightened(frame, self.smoothed_timings(frame))

    @kept(SMALL)
    def timings(self, frame: int) -> list[Timing]:
        timings = list(self.smoothed_timings(frame))
        for place, (own, numbers) in enumerate(self.neighbours(frame).items()):
            if numbers and passes.may_be_bent(timings[place], self.blankings(frame)[place]):
                guides = self._guides_for_timing(self.smoothed, own, bent=True)
                picture = self.smoothed(frame)[place]
                [bend] = drift.by_line(
                    self.shared.steadier(*(part[None] for part in drift.gather(picture, *guides)))[-1]
                )
                job = passes.Job(picture, self.blankings(frame)[place], passes.best_guides(picture, *guides))
                change = bend.numpy() + passes.last_jitter(self.shared.aligner, job)
                timings[place] = timings[place]._replace(shifts=timings[place].shifts + change)
            if (tears := self.summaries(frame)[place].tears).any():
                timings[place] = timings[place]._replace(shifts=np.where(tears, tears, timings[place].shifts))
        return timings

    @kept(LARGE)
    def straight(self, frame: int) -> list[Picture]:
        """But for any hop, which flows make up for."""
        return list(map(Picture.straightened, self.captured(frame), self.timings(frame)))
