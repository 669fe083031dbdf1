"""The Overscan filter."""

from pathlib import Path

import cv2
import numpy as np
import torch
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.errors import TapeError
from vstape.film.holes import Hole, painted
from vstape.film.registration import followed, survey
from vstape.filters.graph import Plan, Step, entry, ledger, on_demand
from vstape.filters.pictures import Picture
from vstape.filters.sprockets import Finder
from vstape.networks.devices import CPU
from vstape.networks.lanes import Lanes

SAMPLES = 15
REACH = 8
"""How many frames away a frame with torn holes looks for its place."""
MULTIPLE = 4


def _luma(frame: vs.VideoFrame) -> NDArray:
    return Picture(frame, CPU).luma().numpy()


def _fitted(window: NDArray, clip: vs.VideoNode) -> NDArray:
    """The nearest window of whole chroma samples that lies inside the scan, with the same shape."""
    whole = np.array([clip.width, clip.height])
    size = np.maximum(window[2:] * min(1, (whole / window[2:]).min()) / MULTIPLE, 1).round() * MULTIPLE
    size = np.minimum(size, whole // MULTIPLE * MULTIPLE)
    cell = 1 << np.array([clip.format.subsampling_w, clip.format.subsampling_h])
    corner = ((window[:2] + (window[2:] - size) / 2) / cell).round() * cell
    return np.concatenate([corner.clip(0, whole - size), size]).astype(int)


def _drawn(frame: vs.VideoFrame, holes: list[Hole], window: list[float]) -> vs.VideoFrame:
    """The holes in red, and the window's outline in green."""
    inside = painted(holes, (frame.height, frame.width))
    outline = np.zeros(inside.shape, np.uint8)
    cv2.rectangle(outline, [round(value) for value in window], 1, max(2, frame.height // 240))
    colours = np.stack([inside & ~outline.view(bool), outline, np.zeros_like(outline)]).astype(np.float32)
    return Picture(frame, CPU).replaced(torch.from_numpy(colours), "rgb", torch.from_numpy(inside | outline.view(bool)))


def cropped(clip: vs.VideoNode, steady: bool, show: bool, model: str | Path | None, device: str) -> vs.VideoNode:
    find = Finder(clip, model, device)
    numbers = sorted({(2 * i + 1) * clip.num_frames // (2 * SAMPLES) for i in range(SAMPLES)})
    samples = {number: find(clip.get_frame(number), 0) for number in numbers}
    template = survey(samples, lambda number: _luma(clip.get_frame(number)), clip.height, clip.width)
    if template is None:
        raise TapeError(
            f"found no sprocket holes of 16 mm, 9.5 mm, 8 mm or Super 8 film in {len(numbers)} frames across the clip; "
            "give it the uncropped scan, with the film running up or down"
        )
    gauge, lanes = template.layout.gauge, Lanes([CPU], clip.width * clip.height // 16 + 1)
    left, top, width, height = _fitted(template.layout.window, clip).tolist()
    fixed = clip.std.CropAbs(width, height, left, top)
    # Film has no fields, whatever the scan's flag says.
    progressive = clip.std.SetFieldBased(0)

    def framed(n: int, right: float, down: float) -> vs.VideoNode:
        window = [float(left + right), float(top + down), float(width), float(height)]
        if show:
            result = drawn(n, window)
        elif right or down:
            area = dict(zip(("src_left", "src_top", "src_width", "src_height"), window, strict=True))
            result = progressive[n].resize.Spline36(width, height, **area).std.CopyFrameProps(clip[n])
        else:
            result = fixed
        return result.std.SetFrameProps(TapeGauge=gauge, TapeCrop=window)

    def drawn(n: int, window: list[float]) -> vs.VideoNode:
        return on_demand(
            clip[n], lambda *_: ([(clip, n)], lambda frames: _drawn(frames[0], find(frames[0], n), window))
        )

    def measure(n: int, _: list[vs.VideoFrame]) -> Step:
        def work(frames: list[vs.VideoFrame]) -> NDArray:
            with lanes.enter(n):
                return template.offset(_luma(frames[0]))

        return [(clip, n)], work

    shape = clip if show else fixed
    if not steady:
        return on_demand(shape, lambda n, _: framed(n, 0, 0), uses=[clip])
    measured = ledger(clip.num_frames, 128, measure, uses=[clip])

    def settle(n: int, hints: list[vs.VideoFrame]) -> Step:
        torn = bool(np.isnan(entry(hints[0], float)).any())
        run = range(clip.num_frames)[max(n - REACH * torn, 0) : n + REACH * torn + 1]
        return [(measured, other) for other in run], lambda frames: followed(
            np.array([entry(f, float) for f in frames]), n - run.start
        )

    def plan(n: int, hints: list[vs.VideoFrame]) -> Plan:
        return framed(n, *entry(hints[0], float).tolist())

    return on_demand(shape, plan, [ledger(clip.num_frames, 1, settle, [measured], [measured])], [clip])
