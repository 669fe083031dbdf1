"""The SprocketMask filter."""

from pathlib import Path

import cv2
import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.film.sprockets.holes import find_holes, painted
from vstape.film.sprockets.layout import Found, recognised
from vstape.film.sprockets.network import SIZE, SprocketNet
from vstape.filters.vs.checks import check_clip
from vstape.filters.vs.frames import Frame, mask_frame, mask_like
from vstape.filters.vs.requests import Plan, on_demand
from vstape.runtime import weights
from vstape.runtime.devices import choose_devices, choose_dtype
from vstape.runtime.runner import Runner
from vstape.runtime.throttle import Throttle

DOUBTFUL = 4
"""Added to the logits away from sure holes, to find a partner."""
PIXELS_PER_COST = 16
"""A scan takes as much memory as a frame of tape with this many times fewer pixels."""


class Finder:
    """Finds the holes in a clip's frames."""

    def __init__(self, clip: vs.VideoNode, model: str | Path | None, device: str) -> None:
        check_clip(clip)
        devices = choose_devices(device)
        self.throttle = Throttle(clip.width * clip.height // PIXELS_PER_COST + 1)
        self._run = Runner(weights.load(model or "sprockets", SprocketNet), devices, choose_dtype("auto", devices[0]))

    def __call__(self, frame: vs.VideoFrame, number: int, mixture: bool = True) -> Found:
        with self.throttle.enter():
            return self.within(Frame(frame).luma(), number, mixture=mixture)

    def within(self, luma: NDArray, number: int, gauge: str | None = None, mixture: bool = True) -> Found:
        small = cv2.resize(luma, SIZE[::-1], interpolation=cv2.INTER_AREA)
        logits, (height, width) = np.ascontiguousarray(self._run(number, small[None, None])[0, 0]), luma.shape
        holes = find_holes(luma, logits, mixture)
        layout = recognised(holes, height, width, None)
        if not layout and (gauge or any(hole.plain for hole in holes)):
            # One sure hole makes a doubtful partner likely, and so does being told that this is film.
            near = cv2.dilate((logits > 0).view(np.uint8), None, iterations=4)
            holes = find_holes(luma, np.where(near, logits, logits + DOUBTFUL), mixture)
            layout = recognised(holes, height, width, None)
        return Found(holes, recognised(holes, height, width, gauge) if gauge else layout)


def marked(clip: vs.VideoNode, model: str | Path | None, device: str) -> vs.VideoNode:
    find, template = Finder(clip, model, device), mask_like(clip)

    def plan(n: int, _: list[vs.VideoFrame]) -> Plan:
        def work(frames: list[vs.VideoFrame]) -> vs.VideoFrame:
            layout, kept = find(frames[1], n).recognised or (None, [])
            frame = mask_frame(frames[0], painted(kept, (clip.height, clip.width)))
            frame.props["TapeGauge"] = layout.gauge if layout else "none"
            return frame

        return [(template, n), (clip, n)], work

    return on_demand(template, plan, uses=[clip])
