"""The damage simulator as a filter."""

import vapoursynth as vs

from vstape.filters.boundary import public
from vstape.filters.checks import check_clip
from vstape.filters.graph import Plan, on_demand
from vstape.filters.pictures import Picture, fields_in
from vstape.networks.devices import CPU
from vstape.networks.lanes import Lanes
from vstape.training.damage import Tape


@public
def degrade(clip: vs.VideoNode, seed: int) -> vs.VideoNode:
    """Play a clean clip off a simulated tape."""
    check_clip(clip)
    lanes = Lanes([CPU], clip.width * clip.height)

    def plan(n: int, _: list[vs.VideoFrame]) -> Plan:
        def work(frames: list[vs.VideoFrame]) -> vs.VideoFrame:
            with lanes.enter(n):
                picture, tape = Picture(frames[0], CPU), Tape(seed, fields_in(frames[0]) == 2)
                return picture.replaced(tape.play(picture.pixels("yuv"), n).picture, "yuv")

        return [(clip, n)], work

    return on_demand(clip, plan, uses=[clip])
