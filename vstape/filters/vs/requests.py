"""Filters that choose, for each frame, which other frames they need, and never block waiting for them."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import vapoursynth as vs

from vstape.filters.vs.boundary import guard

type Request = tuple[vs.VideoNode, int]
type Work = Callable[[list[vs.VideoFrame]], vs.VideoFrame]
type Plan = tuple[Sequence[Request], Work] | vs.VideoNode
"""The frames to fetch and what to make of them, or a clip whose frame serves as it is."""
type Step = tuple[Sequence[Request], Callable[[list[vs.VideoFrame]], Any]] | vs.VideoNode

RECORD_WIDTH = 4096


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


def record_clip(
    length: int,
    kept: int,
    plan: Callable[[int, list[vs.VideoFrame]], Step],
    hints: Sequence[vs.VideoNode] = (),
    uses: Sequence[vs.VideoNode] = (),
) -> vs.VideoNode:
    """Like `on_demand`, for work whose result is data. VapourSynth then shares it, and caches `kept` records."""
    blank = vs.core.std.BlankClip(width=1, height=1, format=vs.GRAY8, length=length, keep=True, varsize=True)

    def carry(n: int, hinted: list[vs.VideoFrame]) -> Plan:
        step = plan(n, hinted)
        if isinstance(step, vs.VideoNode):
            return step
        requests, work = step

        def store(frames: list[vs.VideoFrame]) -> vs.VideoFrame:
            # In a plane, because bytes pass through a frame property slowly.
            data = np.frombuffer(pickle.dumps(work(frames[1:])), np.uint8)
            frame = vs.core.create_video_frame(vs.GRAY8, RECORD_WIDTH, -(-len(data) // RECORD_WIDTH))
            np.asarray(frame[0]).reshape(-1)[: len(data)] = data
            return frame

        return [(blank, 0), *requests], store

    records = on_demand(blank, carry, hints, uses)
    records.std.SetVideoCache(mode=1, fixedsize=True, maxsize=kept)
    return records


def read_record(frame: vs.VideoFrame) -> Any:
    """The data in a frame of a `record_clip`. Only frames that this process made may come here."""
    return pickle.loads(np.asarray(frame[0]).data)


def forget_samples() -> None:
    """Call after reading frames from all through a clip.

    VapourSynth would see each asked for again much later, and grow a cache by gigabytes to span the distance.
    """
    vs.core.clear_cache()
