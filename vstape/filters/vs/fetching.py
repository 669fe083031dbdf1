"""Filters that learn which frames they need as they work. The work starts again when those have come."""

import threading
from collections.abc import Callable, Iterable, Sequence

import vapoursynth as vs
from cachetools import LRUCache

from vstape.filters.vs.boundary import guard

type Key = tuple[int, int]
"""A clip's place in the list, and a frame's number."""


class Missing(Exception):
    def __init__(self, keys: Iterable[Key]) -> None:
        self.keys = list(keys)


class Frames:
    """What one request has at hand. It only grows, so the work must come to an end."""

    def __init__(self, recent: LRUCache[Key, vs.VideoFrame], lock: threading.Lock) -> None:
        self._held: dict[Key, vs.VideoFrame] = {}
        self._recent, self._lock = recent, lock

    def add(self, keys: list[Key], frames: list[vs.VideoFrame]) -> None:
        with self._lock:
            for key, frame in zip(keys, frames, strict=True):
                self._held[key] = self._recent[key] = frame

    def lacking(self, keys: Iterable[Key]) -> list[Key]:
        keys = [key for key in keys if key not in self._held]
        with self._lock:
            self._held |= {key: self._recent[key] for key in keys if key in self._recent}
        return [key for key in keys if key not in self._held]

    def get(self, key: Key, likely: Iterable[Key] = ()) -> vs.VideoFrame:
        """If the frame must be fetched, the `likely` ones come with it."""
        if self.lacking([key]):
            raise Missing(self.lacking(sorted({key, *likely})))
        return self._held[key]


def fetching(
    template: vs.VideoNode,
    clips: Sequence[vs.VideoNode],
    usual: Callable[[int], Iterable[Key]],
    work: Callable[[int, Frames], vs.VideoFrame],
    kept: int,
) -> vs.VideoNode:
    """A clip shaped like `template`, whose frame n is `work(n, frames)`.

    Args:
        usual: What to fetch before the first try.
        kept: How many fetched frames are kept. VapourSynth's own cache would be too slow to grow to a wide window.
    """
    guarded, single = guard(), template[0]
    recent: LRUCache[Key, vs.VideoFrame] = LRUCache(kept)
    lock = threading.Lock()

    @guarded
    def begin(n: int) -> vs.VideoNode:
        frames = Frames(recent, lock)
        return _round(single, clips, guarded, lambda: work(n, frames), frames, frames.lacking(usual(n)))

    return template.std.FrameEval(begin, clip_src=list(clips))


def _round(
    single: vs.VideoNode,
    clips: Sequence[vs.VideoNode],
    guarded: Callable,
    work: Callable[[], vs.VideoFrame],
    frames: Frames,
    keys: list[Key],
) -> vs.VideoNode:
    # A node runs one callback at a time. With nodes for each frame, frames run in parallel.
    @guarded
    def attempt(n: int, f: vs.VideoFrame | list[vs.VideoFrame] = ()) -> vs.VideoNode:
        frames.add(keys, [f] if isinstance(f, vs.VideoFrame) else list(f))
        try:
            result = work()
        except Missing as missing:
            return _round(single, clips, guarded, work, frames, missing.keys)
        return single.std.ModifyFrame(single, lambda n, f: result)

    return single.std.FrameEval(attempt, [clips[clip][number] for clip, number in keys] or None)
