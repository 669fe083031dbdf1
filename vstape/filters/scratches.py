"""The ScratchMask and Descratch filters."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import vapoursynth as vs
from numpy.typing import NDArray
from torch import Tensor

from vstape.film.detection import NEAR, REACH, observe
from vstape.film.patches import believed
from vstape.filters.checks import check_clip, check_mask, check_range
from vstape.filters.graph import Plan, on_demand
from vstape.filters.pictures import Picture, fields_in, mask_frame, mask_like, read_mask
from vstape.networks import weights
from vstape.networks.devices import CPU, choose_devices, choose_dtype, placed
from vstape.networks.lanes import Lanes, Shared
from vstape.networks.scratches import MULTIPLE, ScratchNet


def _fields(frame: vs.VideoFrame) -> list[slice]:
    """The rows of each picture in a frame. The two fields of a telecine may come from different frames of film."""
    count = min(fields_in(frame), frame.height)
    return [slice(first, None, count) for first in range(count)]


def scratch_mask(clip: vs.VideoNode, sensitivity: float, model: str | Path | None, device: str) -> vs.VideoNode:
    check_clip(clip)
    check_range("sensitivity", sensitivity, 0.0, 1.0)
    devices = choose_devices(device)
    dtype, lanes = choose_dtype("auto", devices[0]), Lanes(devices, clip.width * clip.height)
    network = weights.load(model or "scratches", ScratchNet)
    networks = {where: placed(network, where, dtype) for where in devices}
    lumas: Shared[NDArray] = Shared(2 * REACH + 1 + lanes.count)
    template, bar = mask_like(clip), -2 + (0.5 - sensitivity) * 4

    def plan(n: int, _: list[vs.VideoFrame]) -> Plan:
        numbers = range(max(n - REACH, 0), min(n + REACH + 1, clip.num_frames))

        def work(frames: list[vs.VideoFrame]) -> vs.VideoFrame:
            with lanes.enter(n) as where:
                reel = [
                    lumas.get(number, CPU, lambda frame=frame: Picture(frame, CPU).luma().numpy())  # type: ignore[misc]
                    for number, frame in zip(numbers, frames[1:], strict=True)
                ]
                at, marked = n - numbers.start, np.zeros((clip.height, clip.width), bool)
                for rows in _fields(frames[1 + at]):
                    field = [np.ascontiguousarray(luma[rows]) for luma in reel]
                    planes = observe(field[at], field[:at][::-1], field[at + 1 :])
                    height, sides = planes.shape[1], (at > 0) + (at < len(field) - 1)
                    padding = 0, -clip.width % MULTIPLE, 0, -height % MULTIPLE
                    seen = F.pad(torch.from_numpy(planes).to(where, dtype)[None], padding, mode="replicate")
                    odds = networks[where](seen)[0, 0, :height, : clip.width].numpy(force=True)
                    marked[rows] = believed(odds, bar, list(planes[NEAR][:sides]))
            return mask_frame(frames[0], marked)

        return [(template, n), *((clip, number) for number in numbers)], work

    return on_demand(template, plan, uses=[clip])


def descratched(clip: vs.VideoNode, mask: vs.VideoNode, temporal: bool) -> vs.VideoNode:
    check_clip(clip)
    check_mask(mask, clip)
    lanes = Lanes([CPU], clip.width * clip.height)
    prepared: Shared = Shared(3 + lanes.count)

    def plan(n: int, hints: list[vs.VideoFrame]) -> Plan:
        marks = np.asarray(hints[0][0])
        if not marks.any() or marks.all():
            return clip
        numbers = [n, *(other for other in (n - 1, n + 1) if temporal and 0 <= other < clip.num_frames)]

        def work(frames: list[vs.VideoFrame]) -> vs.VideoFrame:
            # Numba takes a while to import, so it waits until there is something to repair.
            from vstape.film.bridging import bridge
            from vstape.film.repair import Marked, repair

            def mend(plane: Tensor, marked: Tensor) -> None:
                bridge(plane.numpy(), marked.numpy())

            def read(position: int) -> Marked:
                def make() -> Marked:
                    marked = read_mask(frames[2 * position + 1], CPU)
                    pixels = Picture(frames[2 * position], CPU).pixels("yuv", (marked, mend))
                    return Marked(pixels.numpy(), marked.numpy())

                return prepared.get(numbers[position], CPU, make)

            with lanes.enter(n):
                reel = [read(position) for position in range(len(numbers))]
                filled = np.empty_like(reel[0].pixels)
                for rows in _fields(frames[0]):
                    own, *neighbours = (
                        Marked(np.ascontiguousarray(pixels[:, rows]), np.ascontiguousarray(marked[rows]))
                        for pixels, marked in reel
                    )
                    filled[:, rows] = repair(own, neighbours)
                return Picture(frames[0], CPU).replaced(torch.from_numpy(filled), "yuv", torch.from_numpy(reel[0].mask))

        return [
            request for other in numbers for request in ((clip, other), (mask, min(other, mask.num_frames - 1)))
        ], work

    return on_demand(clip, plan, [mask], [clip, mask])
