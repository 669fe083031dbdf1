"""The Overscan filter."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.errors import TapeError
from vstape.film.sprockets.framing import picture_window
from vstape.film.sprockets.gauges import GAUGES
from vstape.film.sprockets.holes import Hole, painted, stretched
from vstape.film.sprockets.registration import Template, followed, survey
from vstape.filters.sprocket_mask import Finder
from vstape.filters.vs.checks import check_range
from vstape.filters.vs.frames import Frame, format_of
from vstape.filters.vs.requests import Plan, Step, forget_samples, on_demand, read_record, record_clip
from vstape.video.colour import rgb_to_yuv

SAMPLES = 15
REACH = 12
"""How many frames away a frame with torn holes looks for its place. Beyond them it goes by the samples."""
MULTIPLE, ROUNDING = 4, 1
"""A size is a multiple of this, and grows by no more than this to become one."""
KEPT = 128
WORKING_HEIGHT = 768
"""A scan is measured at about this size."""
FURTHEST = 0.5
"""The limit of `margin` and `offset`."""


def _luma(frame: vs.VideoFrame, factor: int, area: tuple[slice, slice] | None = None) -> NDArray:
    """An area of a frame that is shrunk by a whole factor. Nothing else of the frame is converted."""
    rows, columns = area or (slice(0, frame.height // factor), slice(0, frame.width // factor))
    form, size, planes = format_of(frame, 1), (columns.stop - columns.start, rows.stop - rows.start), []
    for index in range(3 if form.space == "rgb" else 1):
        stored = np.asarray(frame[index])[*(slice(span.start * factor, span.stop * factor) for span in (rows, columns))]
        # Shrinking comes first where that loses nothing, because it is quicker.
        stored = stored if stored.dtype == np.uint16 else form.scaled(stored, index)
        small = cv2.resize(stored, size, interpolation=cv2.INTER_AREA)
        planes.append(form.scaled(small, index) if small.dtype == np.uint16 else small)
    return rgb_to_yuv(np.array(planes), form.matrix)[0] if form.space == "rgb" else planes[0]


def _template(find: Finder, lumas: list[NDArray], gauge: str | None) -> Template:
    for shown in (lumas, map(stretched, lumas)):
        if template := survey(lumas, [find.within(luma, 0, gauge) for luma in shown], gauge):
            return template
    raise TapeError(
        f"found no sprocket holes of {gauge or '16 mm, 9.5 mm, 8 mm or Super 8'} film in {len(lumas)} frames across "
        f"the clip; give it the uncropped scan, with the film running up or down{'' if gauge else ', or set gauge'}"
    )


def _fitted(window: NDArray, margin: float, offset: Sequence[float], clip: vs.VideoNode) -> list[int]:
    """The window as asked for, in whole chroma samples, and inside the scan."""
    whole, cell = (
        np.array([clip.width, clip.height]),
        1 << np.array([clip.format.subsampling_w, clip.format.subsampling_h]),
    )
    size = np.minimum(window[2:] * (1 + margin) + ROUNDING, whole) // MULTIPLE * MULTIPLE
    size = np.maximum(size, np.minimum(whole, MULTIPLE))
    corner = ((window[:2] + (window[2:] - size) / 2 + window[2:] * offset) / cell).round() * cell
    return np.concatenate([corner.clip(0, whole - size), size]).astype(int).tolist()


def _check(gauge: str | None, margin: float, offset: Sequence[float]) -> None:
    if gauge is not None and gauge not in GAUGES:
        raise TapeError(f"gauge is {gauge!r}; use one of {', '.join(GAUGES)}")
    check_range("margin", margin, -FURTHEST, FURTHEST)
    if np.shape(offset) != (2,):
        raise TapeError(f"offset is {offset!r}; give two numbers, the shares of the window to move right and down")
    for share in offset:
        check_range("offset", share, -FURTHEST, FURTHEST)


def _drawn(frame: vs.VideoFrame, holes: list[Hole], window: list[float]) -> vs.VideoFrame:
    """The holes in red, and the window's outline in green."""
    inside = painted(holes, (frame.height, frame.width))
    outline = np.zeros(inside.shape, np.uint8)
    cv2.rectangle(outline, [round(value) for value in window], 1, max(2, frame.height // 240))
    colours = np.stack([inside & ~outline.view(bool), outline, np.zeros_like(outline)]).astype(np.float32)
    return Frame(frame).replaced(colours, "rgb", inside | outline.view(bool))


def cropped(
    clip: vs.VideoNode,
    steady: bool,
    show: bool,
    model: str | Path | None,
    device: str,
    gauge: str | None,
    margin: float,
    offset: Sequence[float],
) -> vs.VideoNode:
    _check(gauge, margin, offset)
    find = Finder(clip, model, device)
    throttle, factor = find.throttle, max(1, round(min(clip.height, clip.width) / WORKING_HEIGHT))
    numbers = sorted({(2 * i + 1) * clip.num_frames // (2 * SAMPLES) for i in range(SAMPLES)})
    lumas = [_luma(clip.get_frame(number), factor) for number in numbers]
    forget_samples()
    with throttle.enter():
        template = _template(find, lumas, gauge)
        sampled = {number: template.offset(luma.__getitem__) for number, luma in zip(numbers, lumas, strict=True)}
        offsets = np.array([followed(sampled, number) for number in numbers])
        picture = picture_window(lumas, offsets, template.layout, template.boxes) * factor
    left, top, width, height = _fitted(picture, margin, offset, clip)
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
        return result.std.SetFrameProps(TapeGauge=template.layout.gauge, TapeCrop=window)

    def drawn(n: int, window: list[float]) -> vs.VideoNode:
        return on_demand(
            clip[n], lambda *_: ([(clip, n)], lambda frames: _drawn(frames[0], find(frames[0], n).holes, window))
        )

    def measure(n: int, _: list[vs.VideoFrame]) -> Step:
        def work(frames: list[vs.VideoFrame]) -> NDArray:
            with throttle.enter():
                return template.offset(partial(_luma, frames[0], factor))

        return [(clip, n)], work

    shape = clip if show else fixed
    if not steady:
        return on_demand(shape, lambda n, _: framed(n, 0, 0), uses=[clip])
    measured = record_clip(clip.num_frames, KEPT, measure, uses=[clip])

    def settle(n: int, hints: list[vs.VideoFrame]) -> Step:
        torn = bool(np.isnan(read_record(hints[0])).any())
        run = range(clip.num_frames)[max(n - REACH * torn, 0) : n + REACH * torn + 1]
        return [
            (measured, other) for other in run
        ], lambda frames: factor * followed(sampled | dict(zip(run, map(read_record, frames), strict=True)), n)

    def plan(n: int, hints: list[vs.VideoFrame]) -> Plan:
        return framed(n, *read_record(hints[0]).tolist())

    return on_demand(shape, plan, [record_clip(clip.num_frames, 1, settle, [measured], [measured])], [clip])
