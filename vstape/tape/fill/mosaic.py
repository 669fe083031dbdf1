"""The marked parts of a picture, laid side by side, so that the fusion network runs on those alone."""

from dataclasses import dataclass

import numpy as np
from einops import rearrange
from numpy.typing import NDArray

SHORT, TALL, WIDE = 16, 32, 16
"""A tile's heights, for thin marks and for the rest, and its width."""
CONTEXT = 4
"""Lines shown above and below a mark, at the least. To each side there is a tile."""
LONGEST = 96
"""Tiles that go through the network together, which keeps them in a CPU's cache."""
ROUNDING = 8
"""Mosaics come in few lengths, because each new shape costs a runtime some set-up."""


@dataclass
class Mosaic:
    rows: NDArray
    """(line, tile): each tile's lines in the picture."""
    columns: NDArray
    """Its place across the picture, in tiles."""
    kept: NDArray
    """Like `rows`: which lines are not just context."""
    width: int
    """The picture's, in tiles."""

    def cut(self, planes: NDArray) -> NDArray:
        """(..., height, any width) as (..., line, length)."""
        lead, wide = planes.shape[:-2], planes.shape[-1] // self.width
        # Unlike an index, `take` lets go of the interpreter lock.
        tiles = planes.reshape(*lead, planes.shape[-2] * self.width, wide).take(
            self.rows * self.width + self.columns, -2
        )
        return tiles.reshape(*lead, len(self.rows), len(self.columns) * wide)

    def paste(self, part: NDArray, planes: NDArray) -> None:
        """The inverse of `cut`."""
        line, tile = self.kept.nonzero()
        target, source = (
            rearrange(each, "... (tile x) -> ... tile x", tile=count)
            for each, count in ((planes, self.width), (part, len(self.columns)))
        )
        target[..., self.rows[line, tile], self.columns[tile], :] = source[..., line, tile, :]


def _mosaic(tiles: list[tuple[int, int, int, int]], tall: int, width: int) -> Mosaic:
    padding = [(*tiles[-1][:2], 0, 0)] * (-len(tiles) % ROUNDING)
    top, columns, start, stop = np.array(tiles + padding).T
    rows = top + np.arange(tall)[:, None]
    return Mosaic(rows, columns, (start <= rows) & (rows < stop), width)


def mosaics(holes: NDArray, short: int = SHORT) -> list[Mosaic]:
    """Mosaics that keep each set pixel of a mask once. Thin marks go in tiles that are `short`."""
    halves = holes.view(np.uint64)
    marked = (halves[:, 0::2] | halves[:, 1::2]) != 0
    (height, width), lines = marked.shape, np.flatnonzero(marked.any(1))
    runs: dict[int, list[list[tuple[int, int, int, int]]]] = {short: [], TALL: []}
    while len(lines):
        band = lines[: np.searchsorted(lines, lines[0] + TALL - 2 * CONTEXT)]
        start, stop, lines = int(band[0]), int(band[-1]) + 1, lines[len(band) :]
        tall = short if min(stop + CONTEXT, height) - max(start - CONTEXT, 0) <= short else TALL
        top, alike = min(max((start + stop - tall) // 2, 0), height - tall), runs[tall]
        columns = np.flatnonzero(np.convolve(marked[start:stop].any(0), np.ones(3), "same")).tolist()
        if not alike or len(alike[-1]) + len(columns) > LONGEST:
            alike.append([])
        alike[-1] += [(top, column, start, stop) for column in columns]
    return [_mosaic(tiles, tall, width) for tall, alike in runs.items() for tiles in alike]
