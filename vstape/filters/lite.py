"""Feeds the default model. Each frame's lines are aligned once, for all the windows that hold it."""

import numpy as np
import torch
import torch.nn.functional as F
import vapoursynth as vs
from numpy.typing import NDArray
from torch import Tensor

from vstape.filters.analysis import Verdict, read_verdict
from vstape.filters.graph import Step, entry, ledger
from vstape.filters.lanes import Lanes, Shared
from vstape.filters.pictures import Picture
from vstape.filters.runner import Proposal, Settings
from vstape.networks.graphs import launch
from vstape.networks.host import download, upload
from vstape.networks.lite.fusion import MULTIPLE, NEIGHBOURS
from vstape.networks.lite.lines import slide
from vstape.networks.lite.model import Lite, nearest
from vstape.networks.lite.view import Guide, View
from vstape.networks.planes import Coding, Space
from vstape.networks.tiles import explaining_memory

SMALLEST = 64


def _captured(coding: Coding, planes: list[Tensor], padding: tuple[int, ...], fields: int) -> View:
    picture = coding.decode(planes, "yuv")
    return View.of(F.pad(picture, padding, mode="replicate") if any(padding) else picture, fields)


def _guides(views: list[View], numbers: list[int], near: int) -> tuple[list[Guide], list[Guide]]:
    """All but the first of the frames, as its `near` neighbours and then its references."""
    offsets = upload(np.subtract(numbers, numbers[0]).astype(np.float32), views[0].shifts.device)
    guides = list(map(Guide, views, offsets))[1:]
    return guides[:near], guides[near:]


class LiteRunner:
    space: Space = "yuv"
    reach = 0

    def __init__(self, network: Lite, clip: vs.VideoNode, analysis: vs.VideoNode, settings: Settings) -> None:
        references, _, self.tile, devices, dtype = settings
        self.clip = clip
        self.references = count = references
        self.lanes = lanes = Lanes(devices, clip.width * clip.height)
        self.networks = networks = {device: network.prepared(device, dtype) for device in devices}
        # Padding goes on top, because the aligner looks for head switching in the last lines.
        self.top, right = (max(-side % MULTIPLE, SMALLEST - side) for side in (clip.height, clip.width))
        padding = 0, right, self.top, 0
        captured: Shared[View] = Shared((12 + 2 * count + lanes.count) * len(devices))
        self.straightened: Shared[View] = Shared((2 * NEIGHBOURS + 1 + lanes.count) * len(devices))

        # These closures must not hold `self`: VapourSynth would keep the cycle alive for ever.
        def view(number: int, frame: vs.VideoFrame, fields: int, device: torch.device) -> View:
            def read() -> View:
                picture = Picture(frame, device)
                return launch(_captured, picture.coding, picture.planes(), padding, fields)

            return captured.get((number, fields), device, read)

        def align(n: int, hints: list[vs.VideoFrame]) -> Step:
            verdict = read_verdict(hints[0], n, clip.num_frames)
            neighbours = nearest(n, verdict.shot, 2, verdict.step)
            numbers = [n, *neighbours, *verdict.references[: min(count, 2)]]

            def work(frames: list[vs.VideoFrame]) -> NDArray:
                with lanes.enter(n) as device:
                    fields = verdict.fields(frames[0])
                    views = [view(*pair, fields, device) for pair in zip(numbers, frames, strict=True)]
                    shifts = launch(Lite.shifts, networks[device], views[0], *_guides(views, numbers, len(neighbours)))
                    return download([shifts])[0]

            return [(clip, number) for number in numbers], work

        self.view = view
        self.shifts = ledger(clip.num_frames, 128, align, [analysis], [clip])
        self.uses = [self.shifts]

    def plan(self, number: int, verdicts: dict[int, Verdict]) -> Proposal:
        verdict = verdicts[number]
        window = [number, *nearest(number, verdict.shot, NEIGHBOURS, verdict.step)]
        numbers = window + verdict.references[: self.references]

        def propose(frames: list[vs.VideoFrame], device: torch.device, mask: Tensor | None) -> Tensor:
            fields = verdict.fields(frames[0])
            raw = [self.view(other, frame, fields, device) for other, frame in zip(numbers, frames, strict=False)]

            def straight(position: int) -> View:
                def make() -> View:
                    shifts, own = entry(frames[len(numbers) + position], np.float32), raw[position]
                    return launch(View.of, own.picture, fields, upload(shifts, device)) if shifts.any() else own

                return self.straightened.get((window[position], fields), device, make)

            views = [*map(straight, range(len(window))), *raw[len(window) :]]
            guides = _guides(views, numbers, len(window) - 1)
            with explaining_memory(device, self.tile or max(raw[0].picture.shape), 600):
                repaired, shifts = launch(Lite.repair, self.networks[device], raw[0], views[0], *guides, self.tile)
            area = slice(None), slice(self.top, None), slice(self.clip.width)
            repaired = repaired[area]
            if mask is not None:
                # A patch must match the rest of its line, which stays where it was captured.
                repaired = slide(repaired, -shifts[self.top :] * (mask.float().mean(1) < 0.5))
            return repaired - raw[0].picture[area]

        return [*((self.clip, other) for other in numbers), *((self.shifts, other) for other in window)], propose
