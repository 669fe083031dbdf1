"""Runs the default model on a clip's frames, and keeps the work that their windows share."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from vstape.networks.graphs import launch
from vstape.networks.host import download, upload
from vstape.networks.lanes import Lanes, Shared
from vstape.networks.lite.fusion import MULTIPLE, NEIGHBOURS
from vstape.networks.lite.lines import slide
from vstape.networks.lite.model import Lite
from vstape.networks.lite.view import Guide, View
from vstape.networks.planes import Coding, Stored
from vstape.networks.tiles import explaining_memory

SMALLEST = 64


class Window(NamedTuple):
    """A frame, then its neighbours from the nearest, then its references."""

    numbers: list[int]
    frames: Sequence[Stored]
    neighbours: int
    fields: int


def _captured(coding: Coding, planes: list[Tensor], padding: tuple[int, ...], fields: int) -> View:
    picture = coding.decode(planes, "yuv")
    return View.of(F.pad(picture, padding, mode="replicate") if any(padding) else picture, fields)


def _guides(views: list[View], window: Window) -> tuple[list[Guide], list[Guide]]:
    offsets = upload(np.subtract(window.numbers, window.numbers[0]).astype(np.float32), views[0].shifts.device)
    guides = list(map(Guide, views, offsets))[1:]
    return guides[: window.neighbours], guides[window.neighbours :]


class Engine:
    """Call `shifts` and `change` inside one of its `lanes`, with that lane's device."""

    def __init__(
        self, network: Lite, size: tuple[int, int], references: int, devices: list[torch.device], dtype: torch.dtype
    ) -> None:
        self.lanes = Lanes(devices, size[0] * size[1])
        self._networks = {device: network.prepared(device, dtype) for device in devices}
        # Padding goes on top, because the aligner looks for head switching in the last lines.
        top, right = (max(-side % MULTIPLE, SMALLEST - side) for side in size)
        self._padding, self._area = (0, right, top, 0), (slice(None), slice(top, None), slice(size[1]))
        self._captured: Shared[View] = Shared((12 + 2 * references + self.lanes.count) * len(devices))
        self._straightened: Shared[View] = Shared((2 * NEIGHBOURS + 1 + self.lanes.count) * len(devices))

    def _views(self, window: Window, device: torch.device) -> list[View]:
        def read(frame: Stored) -> View:
            return launch(_captured, frame.coding, frame.planes(), self._padding, window.fields)

        pairs = zip(window.numbers, window.frames, strict=True)
        return [self._captured.get((number, window.fields), device, partial(read, frame)) for number, frame in pairs]

    def shifts(self, window: Window, device: torch.device) -> NDArray:
        """How far the lines of a window's frame are displaced."""
        views = self._views(window, device)
        return download([launch(Lite.shifts, self._networks[device], views[0], *_guides(views, window))])[0]

    def change(
        self, window: Window, shifts: list[NDArray], device: torch.device, mask: Tensor | None = None, tile: int = 0
    ) -> Tensor:
        """What to add to a window's frame in YUV, given the `shifts` of that frame and of each neighbour."""

        def straighten(view: View, lines: NDArray) -> View:
            return launch(View.of, view.picture, view.fields, upload(lines, device)) if lines.any() else view

        views = self._views(window, device)
        raw = views[0]
        for position, lines in enumerate(shifts):
            key = window.numbers[position], window.fields
            views[position] = self._straightened.get(key, device, partial(straighten, views[position], lines))
        with explaining_memory(device, tile or max(raw.picture.shape), 600):
            repaired, moves = launch(Lite.repair, self._networks[device], raw, views[0], *_guides(views, window), tile)
        repaired = repaired[self._area]
        if mask is not None:
            # A patch must match the rest of its line, which stays where it was captured.
            repaired = slide(repaired, -moves[self._area[1]] * (mask.float().mean(1) < 0.5))
        return repaired - raw.picture[self._area]
