"""Runs the default model on a clip's frames, and keeps the work that their windows share."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from vstape.runtime.cache import SharedCache
from vstape.runtime.devices import CPU, choose_dtype
from vstape.runtime.runner import Runner
from vstape.runtime.throttle import Throttle
from vstape.tape.fill.fusion import MULTIPLE, NEIGHBOURS
from vstape.tape.lite import Lite
from vstape.tape.picture import Guide, Picture
from vstape.video.lines import shift_lines
from vstape.video.tiles import tiled

SMALLEST = 64


class Window(NamedTuple):
    """A frame, then its neighbours from the nearest, then its references."""

    numbers: list[int]
    frames: Sequence[Callable[[], NDArray]]
    neighbours: int
    fields: int


def _guides(pictures: list[Picture], window: Window) -> tuple[list[Guide], list[Guide]]:
    guides = [Guide(*pair) for pair in zip(pictures, (n - window.numbers[0] for n in window.numbers), strict=True)][1:]
    return guides[: window.neighbours], guides[window.neighbours :]


class Engine:
    def __init__(
        self, network: Lite, size: tuple[int, int], references: int, devices: list[torch.device], dtype: torch.dtype
    ) -> None:
        self.throttle = Throttle(size[0] * size[1])
        self._network = network.prepared(choose_dtype("auto", CPU) if devices[0] != CPU else dtype)
        self._fusion = Runner(network.fusion, devices, dtype)
        # Padding goes on top, because the aligner looks for head switching in the last lines.
        top, right = (max(-side % MULTIPLE, SMALLEST - side) for side in size)
        self._padding, self._area = (0, right, top, 0), (slice(None), slice(top, None), slice(size[1]))
        self._captured: SharedCache[Picture] = SharedCache(12 + 2 * references + self.throttle.count)
        self._straightened: SharedCache[Picture] = SharedCache(2 * NEIGHBOURS + 1 + self.throttle.count)

    def _pictures(self, window: Window) -> list[Picture]:
        def read(frame: Callable[[], NDArray]) -> Picture:
            return Picture.of(F.pad(torch.from_numpy(frame()), self._padding, mode="replicate"), window.fields)

        pairs = zip(window.numbers, window.frames, strict=True)
        return [self._captured.get((number, window.fields), partial(read, frame)) for number, frame in pairs]

    def shifts(self, window: Window) -> NDArray:
        """How far the lines of a window's frame are displaced."""
        pictures = self._pictures(window)
        return self._network.shifts(pictures[0], *_guides(pictures, window)).numpy()

    def change(self, window: Window, shifts: list[NDArray], mask: NDArray | None = None, tile: int = 0) -> NDArray:
        """What to add to a window's frame in YUV, given the `shifts` of that frame and of each neighbour."""

        def straighten(raw: Picture, lines: NDArray) -> Picture:
            return Picture.of(raw.picture, raw.fields, torch.from_numpy(lines)) if lines.any() else raw

        pictures = self._pictures(window)
        raw = pictures[0]
        for position, lines in enumerate(shifts):
            key = window.numbers[position], window.fields
            pictures[position] = self._straightened.get(key, partial(straighten, pictures[position], lines))
        centre, cells = self._network.cells(raw, pictures[0], *_guides(pictures, window), torch.float32)

        def run(rows: slice, columns: slice) -> Tensor:
            part = cells[None, :, rows.start // 2 : rows.stop // 2, columns.start // 2 : columns.stop // 2]
            return torch.from_numpy(self._fusion(window.numbers[0], part.numpy())[0])

        repaired = tiled(run, raw.picture.shape[1], raw.picture.shape[2], tile).add_(centre.picture).numpy()[self._area]
        if mask is not None:
            # A patch must match the rest of its line, which stays where it was captured.
            repaired = shift_lines(repaired, -centre.shifts.numpy()[self._area[1]] * (mask.mean(1) < 0.5))
        return repaired - raw.picture.numpy()[self._area]
