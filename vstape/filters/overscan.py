"""The Overscan filter."""

from pathlib import Path

import cv2
import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.errors import TapeError
from vstape.film.sprockets.holes import Hole, painted
from vstape.film.sprockets.registration import followed, survey
from vstape.filters.sprocket_mask import Finder
from vstape.filters.vs.frames import Frame
from vstape.filters.vs.requests import Plan, Step, on_demand, read_record, record_clip

SAMPLES = 15
REACH = 8
"""How many frames away a frame with torn holes looks for its place."""
MULTIPLE = 4
KEPT = 128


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
    return Frame(frame).replaced(colours, "rgb", inside | outline.view(bool))


def cropped(clip: vs.VideoNode, steady: bool, show: bool, model: str | Path | None, device: str) -> vs.VideoNode:
    find = Finder(clip, model, device)
    numbers = sorted({(2 * i + 1) * clip.num_frames // (2 * SAMPLES) for i in range(SAMPLES)})
    sampled = {number: clip.get_frame(number) for number in numbers}
    samples = {number: find(frame, 0) for number, frame in sampled.items()}
    template = survey(samples, lambda number: Frame(sampled[number]).luma(), clip.height, clip.width)
    if template is None:
        raise TapeError(
            f"found no sprocket holes of 16 mm, 9.5 mm, 8 mm or Super 8 film in {len(numbers)} frames across the clip; "
            "give it the uncropped scan, with the film running up or down"
        )
    gauge, throttle = template.layout.gauge, find.throttle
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
            clip[n], lambda *_: ([(clip, n)], lambda frames: _drawn(frames[0], find(frames[0], n).holes, window))
        )

    def measure(n: int, _: list[vs.VideoFrame]) -> Step:
        def work(frames: list[vs.VideoFrame]) -> NDArray:
            with throttle.enter():
                return template.offset(Frame(frames[0]).luma())

        return [(clip, n)], work

    shape = clip if show else fixed
    if not steady:
        return on_demand(shape, lambda n, _: framed(n, 0, 0), uses=[clip])
    measured = record_clip(clip.num_frames, KEPT, measure, uses=[clip])

    def settle(n: int, hints: list[vs.VideoFrame]) -> Step:
        torn = bool(np.isnan(read_record(hints[0])).any())
        run = range(clip.num_frames)[max(n - REACH * torn, 0) : n + REACH * torn + 1]
        return [(measured, other) for other in run], lambda frames: followed(
            np.array([read_record(f) for f in frames]), n - run.start
        )

    def plan(n: int, hints: list[vs.VideoFrame]) -> Plan:
        return framed(n, *read_record(hints[0]).tolist())

    return on_demand(shape, plan, [record_clip(clip.num_frames, 1, settle, [measured], [measured])], [clip])
