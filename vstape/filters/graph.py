"""Filters that choose, for each frame, which other frames they need, and never block waiting for them."""

from collections.abc import Callable, Sequence

import numpy as np
import vapoursynth as vs
from numpy.typing import DTypeLike, NDArray

from vstape.filters.boundary import guard

type Request = tuple[vs.VideoNode, int]
type Work = Callable[[list[vs.VideoFrame]], vs.VideoFrame]
type Plan = tuple[Sequence[Request], Work] | vs.VideoNode
"""The frames to fetch and what to make of them, or a clip whose frame serves as it is."""
type Step = tuple[Sequence[Request], Callable[[list[vs.VideoFrame]], NDArray]]


def on_demand(
    template: vs.VideoNode,
    plan: Callable[[int, list[vs.VideoFrame]], Plan],
    hints: Sequence[vs.VideoNode] = (),
    uses: Sequence[vs.VideoNode] = (),
) -> vs.VideoNode:
    """A clip shaped like `template`, whose frame n follows `plan(n, frame n of each of hints)`.

    `uses` lists the clips that plans fetch from, so that VapourSynth caches them.
    """
    guarded, single = guard(), template[0]

    @guarded
    def choose(n: int, f: vs.VideoFrame | list[vs.VideoFrame] = ()) -> vs.VideoNode:
        chosen = plan(n, [f] if isinstance(f, vs.VideoFrame) else list(f))
        if isinstance(chosen, vs.VideoNode):
            return chosen
        requests, work = chosen

        @guarded
        def run(n: int, f: vs.VideoFrame | list[vs.VideoFrame]) -> vs.VideoFrame:
            return work([f] if isinstance(f, vs.VideoFrame) else f)

        # A node runs one callback at a time. With a node for each frame, frames run in parallel.
        return single.std.ModifyFrame([clip[number] for clip, number in requests], run)

    return template.std.FrameEval(choose, list(hints) or None, list(uses) or None)


def shifted(clip: vs.VideoNode, offset: int) -> vs.VideoNode:
    """A clip whose frame n is frame n + offset, or the first or last frame where there is none."""
    offset = max(1 - clip.num_frames, min(offset, clip.num_frames - 1))
    if offset > 0:
        return clip[offset:] + clip[-1] * offset
    return clip[0] * -offset + clip[:offset] if offset else clip


def ledger(
    length: int,
    kept: int,
    plan: Callable[[int, list[vs.VideoFrame]], Step],
    hints: Sequence[vs.VideoNode] = (),
    uses: Sequence[vs.VideoNode] = (),
) -> vs.VideoNode:
    """Like `on_demand`, for work whose result is an array. VapourSynth then shares it, and caches `kept` of them."""
    blank = vs.core.std.BlankClip(width=1, height=1, format=vs.GRAY8, length=length, keep=True)

    def carry(n: int, hinted: list[vs.VideoFrame]) -> Plan:
        requests, work = plan(n, hinted)

        def store(frames: list[vs.VideoFrame]) -> vs.VideoFrame:
            frame = frames[0].copy()
            frame.props["Entry"] = work(frames[1:]).tobytes()
            return frame

        return [(blank, 0), *requests], store

    entries = on_demand(blank, carry, hints, uses)
    entries.std.SetVideoCache(mode=1, fixedsize=True, maxsize=kept)
    return entries


def entry(frame: vs.VideoFrame, dtype: DTypeLike) -> NDArray:
    """The flattened array in a frame of a `ledger`."""
    return np.frombuffer(bytearray(frame.props["Entry"]), dtype)
