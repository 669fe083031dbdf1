"""The ScratchMask filter."""

from functools import partial
from pathlib import Path

import numpy as np
import vapoursynth as vs

from vstape.film.scratches.detection import REACH, observe
from vstape.film.scratches.motion import Picture
from vstape.film.scratches.network import ScratchNet
from vstape.film.scratches.patches import accepted
from vstape.filters.vs.checks import check_clip, check_range
from vstape.filters.vs.frames import Frame, field_rows, mask_frame, mask_like
from vstape.filters.vs.requests import Plan, on_demand
from vstape.runtime import weights
from vstape.runtime.cache import SharedCache
from vstape.runtime.devices import choose_devices, choose_dtype
from vstape.runtime.runner import Runner
from vstape.runtime.throttle import Throttle

BAR = -2
BAR_RANGE = 4
"""The least logit of a plausible pixel at the usual sensitivity, and how far sensitivity moves it."""


def _picture(frame: vs.VideoFrame, rows: slice) -> Picture:
    return Picture(Frame(frame).luma()[rows])


def marked(clip: vs.VideoNode, sensitivity: float, model: str | Path | None, device: str) -> vs.VideoNode:
    check_clip(clip)
    check_range("sensitivity", sensitivity, 0.0, 1.0)
    devices = choose_devices(device)
    throttle = Throttle(clip.width * clip.height)
    dtype = choose_dtype("auto", devices[0], has_kernels=True)
    run = Runner(weights.load(model or "scratches", ScratchNet), devices, dtype)
    pictures: SharedCache[Picture] = SharedCache(2 * (2 * REACH + 1 + throttle.count))
    template, bar = mask_like(clip), BAR + (0.5 - sensitivity) * BAR_RANGE

    def plan(n: int, _: list[vs.VideoFrame]) -> Plan:
        numbers = range(max(n - REACH, 0), min(n + REACH + 1, clip.num_frames))

        def work(frames: list[vs.VideoFrame]) -> vs.VideoFrame:
            with throttle.enter():
                at, marks = n - numbers.start, np.zeros((clip.height, clip.width), bool)
                for rows in field_rows(frames[1 + at]):
                    reel = [
                        pictures.get((number, rows), partial(_picture, frame, rows))
                        for number, frame in zip(numbers, frames[1:], strict=True)
                    ]
                    seen, (height, width) = observe(reel, at), marks[rows].shape
                    marks[rows] = accepted(run(n, seen.planes[None])[0, 0], bar, seen)[:height, :width]
            return mask_frame(frames[0], marks)

        return [(template, n), *((clip, number) for number in numbers)], work

    return on_demand(template, plan, uses=[clip])
