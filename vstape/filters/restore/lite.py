"""Feeds the default model. Each frame's lines are aligned once, for all the windows that hold it."""

from functools import partial

import vapoursynth as vs
from numpy.typing import NDArray

from vstape.filters.analyze import Verdict, read_verdict
from vstape.filters.restore.backend import Proposal, Settings
from vstape.filters.vs.frames import Frame
from vstape.filters.vs.requests import Step, read_record, record_clip
from vstape.tape.engine import Engine, Window
from vstape.tape.fill.fusion import NEIGHBOURS
from vstape.tape.lite import Lite, nearest
from vstape.video.pixel_format import Space


class LiteBackend:
    space: Space = "yuv"
    reach = 0

    def __init__(self, network: Lite, clip: vs.VideoNode, analysis: vs.VideoNode, settings: Settings) -> None:
        references, _, self.tile, devices, dtype = settings
        self.clip, self.references = clip, references
        self.engine = engine = Engine(network, (clip.height, clip.width), references, devices, dtype)
        self.throttle = engine.throttle

        # This closure must not hold `self`: VapourSynth would keep the cycle alive for ever.
        def align(n: int, hints: list[vs.VideoFrame]) -> Step:
            verdict = read_verdict(hints[0], n, clip.num_frames)
            neighbours = nearest(n, verdict.shot, 2, verdict.step)
            numbers = [n, *neighbours, *verdict.references[: min(references, 2)]]

            def work(frames: list[vs.VideoFrame]) -> NDArray:
                with engine.throttle.enter():
                    pictures = [partial(Frame(frame).pixels, "yuv") for frame in frames]
                    return engine.shifts(Window(numbers, pictures, len(neighbours), verdict.fields(frames[0])))

            return [(clip, number) for number in numbers], work

        self.shifts = record_clip(clip.num_frames, 128, align, [analysis], [clip])
        self.uses = [self.shifts]

    def plan(self, number: int, verdicts: dict[int, Verdict]) -> Proposal:
        verdict = verdicts[number]
        aligned = [number, *nearest(number, verdict.shot, NEIGHBOURS, verdict.step)]
        numbers = aligned + verdict.references[: self.references]

        def propose(frames: list[vs.VideoFrame], mask: NDArray | None) -> NDArray:
            pictures = [partial(Frame(frame).pixels, "yuv") for frame in frames[: len(numbers)]]
            window = Window(numbers, pictures, len(aligned) - 1, verdict.fields(frames[0]))
            shifts = [read_record(frame) for frame in frames[len(numbers) :]]
            return self.engine.change(window, shifts, mask, self.tile)

        return [*((self.clip, other) for other in numbers), *((self.shifts, other) for other in aligned)], propose
