"""The damage simulator as a filter."""

import torch
import vapoursynth as vs

from vstape.filters.vs.boundary import public
from vstape.filters.vs.checks import check_clip
from vstape.filters.vs.frames import Frame, fields_in
from vstape.filters.vs.requests import Plan, on_demand
from vstape.runtime.throttle import Throttle
from vstape.simulate.tape.playback import FAULTS, Shares, Tape


@public
def degrade(clip: vs.VideoNode, seed: int, faults: Shares = FAULTS) -> vs.VideoNode:
    """Play a clean clip off a simulated tape."""
    check_clip(clip)
    throttle = Throttle(clip.width * clip.height)

    def plan(n: int, _: list[vs.VideoFrame]) -> Plan:
        def work(frames: list[vs.VideoFrame]) -> vs.VideoFrame:
            with throttle.enter():
                picture, tape = Frame(frames[0]), Tape(seed, fields_in(frames[0]) == 2, faults)
                return picture.replaced(tape.play(torch.from_numpy(picture.pixels("yuv")), n).picture.numpy(), "yuv")

        return [(clip, n)], work

    return on_demand(clip, plan, uses=[clip])
