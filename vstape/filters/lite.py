"""Feeds the default model. Each frame's lines are aligned once, for all the windows that hold it."""

import numpy as np
import torch
import vapoursynth as vs
from numpy.typing import NDArray
from torch import Tensor

from vstape.filters.analysis import Verdict, read_verdict
from vstape.filters.graph import Step, entry, ledger
from vstape.filters.pictures import Picture
from vstape.filters.runner import Proposal, Settings
from vstape.networks.lite.engine import Engine, Window
from vstape.networks.lite.fusion import NEIGHBOURS
from vstape.networks.lite.model import Lite, nearest
from vstape.networks.planes import Space


class LiteRunner:
    space: Space = "yuv"
    reach = 0

    def __init__(self, network: Lite, clip: vs.VideoNode, analysis: vs.VideoNode, settings: Settings) -> None:
        references, _, self.tile, devices, dtype = settings
        self.clip, self.references = clip, references
        self.engine = engine = Engine(network, (clip.height, clip.width), references, devices, dtype)
        self.lanes = engine.lanes

        # This closure must not hold `self`: VapourSynth would keep the cycle alive for ever.
        def align(n: int, hints: list[vs.VideoFrame]) -> Step:
            verdict = read_verdict(hints[0], n, clip.num_frames)
            neighbours = nearest(n, verdict.shot, 2, verdict.step)
            numbers = [n, *neighbours, *verdict.references[: min(references, 2)]]

            def work(frames: list[vs.VideoFrame]) -> NDArray:
                with engine.lanes.enter(n) as device:
                    pictures = [Picture(frame, device) for frame in frames]
                    return engine.shifts(Window(numbers, pictures, len(neighbours), verdict.fields(frames[0])), device)

            return [(clip, number) for number in numbers], work

        self.shifts = ledger(clip.num_frames, 128, align, [analysis], [clip])
        self.uses = [self.shifts]

    def plan(self, number: int, verdicts: dict[int, Verdict]) -> Proposal:
        verdict = verdicts[number]
        aligned = [number, *nearest(number, verdict.shot, NEIGHBOURS, verdict.step)]
        numbers = aligned + verdict.references[: self.references]

        def propose(frames: list[vs.VideoFrame], device: torch.device, mask: Tensor | None) -> Tensor:
            pictures = [Picture(frame, device) for frame in frames[: len(numbers)]]
            window = Window(numbers, pictures, len(aligned) - 1, verdict.fields(frames[0]))
            shifts = [entry(frame, np.float32) for frame in frames[len(numbers) :]]
            return self.engine.change(window, shifts, device, mask, self.tile)

        return [*((self.clip, other) for other in numbers), *((self.shifts, other) for other in aligned)], propose
