"""The ScratchMask filter."""

from pathlib import Path

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.film.scratches.detection import NEAR, REACH, observe
from vstape.film.scratches.network import MULTIPLE, ScratchNet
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


def marked(clip: vs.VideoNode, sensitivity: float, model: str | Path | None, device: str) -> vs.VideoNode:
    check_clip(clip)
    check_range("sensitivity", sensitivity, 0.0, 1.0)
    devices = choose_devices(device)
    throttle = Throttle(clip.width * clip.height)
    run = Runner(weights.load(model or "scratches", ScratchNet), devices, choose_dtype("auto", devices[0]))
    lumas: SharedCache[NDArray] = SharedCache(2 * REACH + 1 + throttle.count)
    template, bar = mask_like(clip), BAR + (0.5 - sensitivity) * BAR_RANGE

    def plan(n: int, _: list[vs.VideoFrame]) -> Plan:
        numbers = range(max(n - REACH, 0), min(n + REACH + 1, clip.num_frames))

        def work(frames: list[vs.VideoFrame]) -> vs.VideoFrame:
            with throttle.enter():
                reel = [
                    lumas.get(number, lambda frame=frame: Frame(frame).luma())  # type: ignore[misc]
                    for number, frame in zip(numbers, frames[1:], strict=True)
                ]
                at, marks = n - numbers.start, np.zeros((clip.height, clip.width), bool)
                for rows in field_rows(frames[1 + at]):
                    field = [np.ascontiguousarray(luma[rows]) for luma in reel]
                    planes = observe(field[at], field[:at][::-1], field[at + 1 :])
                    height, sides = planes.shape[1], (at > 0) + (at < len(field) - 1)
                    padding = (0, 0), (0, -height % MULTIPLE), (0, -clip.width % MULTIPLE)
                    logits = run(n, np.pad(planes, padding, "edge")[None])[0, 0, :height, : clip.width]
                    marks[rows] = accepted(logits, bar, list(planes[NEAR][:sides]))
            return mask_frame(frames[0], marks)

        return [(template, n), *((clip, number) for number in numbers)], work

    return on_demand(template, plan, uses=[clip])
