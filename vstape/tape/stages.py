"""What every stage starts from. Each result depends on the clip alone, and is kept for the frames around it.

Pictures are numbered in order of time: frame n holds those from n * fields.
"""

from collections.abc import Callable, Iterable
from functools import partial, wraps
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from vstape.runtime.cache import SharedCache
from vstape.runtime.runner import Runner, ready
from vstape.tape import data_lines
from vstape.tape.analysis import shots
from vstape.tape.lite import Lite
from vstape.tape.picture import Compensated, Guide, Picture, nearest
from vstape.tape.recording import Recording
from vstape.tape.timing import blanking, head_switch

NEAR, AROUND = 4, 12
"""Frames to each side that a picture's blanking is compared with: line by line, and as a whole."""
SMALL, MEDIUM, LARGE = 400, 24, 8
"""How many frames' results are kept, by their size, beside two for each frame in flight."""


class Source(Protocol):
    """A clip. To fetch something it may raise an exception, and have the work started again."""

    def planes(self, number: int) -> tuple[NDArray, NDArray]:
        """Luma, and chroma at half its width."""

    def is_lower(self, number: int) -> bool:
        """Whether the frame is a separated bottom field."""

    def references(self, number: int) -> list[int]:
        """Clean frames of the same shot, best first. This may run CLIP."""


class Shared:
    """The networks and the kept results for one clip."""

    def __init__(
        self, network: Lite, length: int, devices: list[torch.device], dtype: torch.dtype, in_flight: int
    ) -> None:
        self.length, self.in_flight = length, in_flight
        self.aligner, self.smoother = ready(network.aligner), ready(network.smoother)
        self.steadier = ready(network.steadier)
        self.inspector, self.fusion = (Runner(part, devices, dtype) for part in (network.inspector, network.fusion))
        self.caches: dict[str, SharedCache] = {}
        self.compensated: SharedCache[Compensated] = SharedCache(2 * (NEAR + in_flight))
        """What inspecting a picture moved onto it, which saves filling it most of that work."""


def kept[S: Stages, T](count: int, ahead: bool = True) -> Callable[[Callable[[S, int], T]], Callable[[S, int], T]]:
    """Keep so many frames' results. With `ahead`, a thread that would wait for one works on later frames meanwhile."""

    def decorate(method: Callable[[S, int], T]) -> Callable[[S, int], T]:
        @wraps(method)
        def cached(self: S, number: int) -> T:
            caches, name = self.shared.caches, method.__name__
            cache = caches.get(name) or caches.setdefault(name, SharedCache(count + 2 * self.shared.in_flight))
            if (result := cache.ready(number)) is not None:
                return result
            for later in range(
                number + 1, min(number + 1 + (self.shared.in_flight + NEAR) * ahead, self.shared.length)
            ):
                if not cache.is_being_made(number):
                    break
                if later not in cache:
                    cache.get(later, partial(method, self, later))
            return cache.get(number, partial(method, self, number))

        return cached

    return decorate


class Summary(NamedTuple):
    signature: NDArray
    edges: NDArray
    places: NDArray
    tears: NDArray
    is_data: NDArray
    is_lower: bool


class Stages:
    """Methods that take a frame's number give a list, with an item for each of its pictures."""

    def __init__(self, shared: Shared, recording: Recording, source: Source) -> None:
        self.shared, self.recording, self.source, self.fields = shared, recording, source, recording.fields

    def numbers(self, frame: int) -> range:
        return range(frame * self.fields, (frame + 1) * self.fields)

    def each[T](self, stage: Callable[[int], list[T]], numbers: Iterable[int]) -> list[T]:
        """A stage's items for some pictures."""
        numbers = list(numbers)
        # The latest is the least likely to be in another thread's hands.
        frames = {frame: stage(frame) for frame in sorted({n // self.fields for n in numbers}, reverse=True)}
        return [frames[number // self.fields][number % self.fields] for number in numbers]

    def guides(self, stage: Callable[[int], list[Picture]], numbers: list[int], own: int) -> list[Guide]:
        return [
            Guide(picture, number - own) for picture, number in zip(self.each(stage, numbers), numbers, strict=True)
        ]

    def references(self, number: int) -> list[int]:
        frame, place = divmod(number, self.fields)
        return [other * self.fields + place for other in self.source.references(frame)]

    @kept(LARGE + NEAR)
    def captured(self, frame: int) -> list[Picture]:
        """With its data lines hidden."""
        pictures = self.recording.pictures(*self.source.planes(frame))
        for picture, summary in zip(pictures, self.summaries(frame), strict=True):
            data_lines.hide(picture.luma, summary.is_data)
            data_lines.hide(picture.chroma, summary.is_data)
        return pictures

    @kept(SMALL)
    def summaries(self, frame: int) -> list[Summary]:
        # This runs far ahead of the other stages, so the pictures are not kept.
        (luma, chroma), lower, results = self.source.planes(frame), self.source.is_lower(frame), []
        pictures, data = self.recording.pictures(luma, chroma), self.recording.rows(data_lines.find(luma))
        for picture, rows, parity in zip(pictures, data, self.recording.parities, strict=True):
            signature, edges = shots.signature(picture.luma, picture.chroma), blanking.find_edges(picture.luma)
            places = blanking.places(edges)
            results.append(
                Summary(signature, edges, places, head_switch.tears(picture.luma, places), rows, lower or parity > 0)
            )
        return results

    @kept(SMALL)
    def cuts(self, frame: int) -> list[bool]:
        """Whether a shot begins."""
        everything, flash = range(self.shared.length * self.fields), shots.FLASH * (1 + self.recording.is_field)

        def signatures(numbers: range) -> NDArray:
            return np.array([summary.signature for summary in self.each(self.summaries, numbers)])

        def begins(number: int) -> bool:
            if not number or shots.distance(*signatures(everything[number - 1 : number + 1])) <= shots.CUT:
                return False
            near = everything[max(number - flash - 1, 0) : number + flash]
            return number - near.start in shots.cuts(signatures(near), np.zeros(len(near)), flash)

        return list(map(begins, self.numbers(frame)))

    @kept(SMALL)
    def shots(self, frame: int) -> list[range]:
        """The shot, as far as `AROUND`."""
        near = range(max(frame - AROUND, 0) * self.fields, min(frame + AROUND + 1, self.shared.length) * self.fields)
        starts = [
            near.start,
            *(n for n, cut in zip(near[1:], self.each(self.cuts, near[1:]), strict=True) if cut),
            near.stop,
        ]
        return [
            range(max(n for n in starts if n <= own), min(n for n in starts if n > own)) for own in self.numbers(frame)
        ]

    def neighbours(self, frame: int) -> dict[int, list[int]]:
        return {own: nearest(own, shot) for own, shot in zip(self.numbers(frame), self.shots(frame), strict=True)}
