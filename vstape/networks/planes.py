"""The stored planes of any format as full-size float pictures, and back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Literal, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from vstape.networks.colour import Matrix, rgb_to_yuv, yuv_to_rgb
from vstape.networks.fields import separate, weave

type Space = Literal["yuv", "rgb"]
type Hidden = tuple[Tensor, Callable[[Tensor, Tensor], None]]
"""A mask, and a function that overwrites a plane's marked samples before anything else reads them."""


@dataclass(frozen=True)
class Coding:
    """How a frame is stored. Pictures are scaled so that black is 0 and white is 1, and values beyond are kept."""

    space: Space
    matrix: Matrix
    cell: tuple[int, int]
    """The height and width of a chroma sample."""
    fields: int
    """2 where each field keeps its chroma in its own lines."""
    peak: int | None
    """The largest stored value, or None for floats."""
    levels: tuple[tuple[int, int], ...]
    """The zero and the span of each plane's stored values."""

    def scaled(self, stored: Tensor, index: int) -> Tensor:
        """A plane at its own size."""
        zero, span = self.levels[index]
        return stored.float().sub_(zero).div_(span) if self.peak else stored.float().nan_to_num(0, 1, 0).clamp_(-1, 2)

    def _convert(self, pixels: Tensor, source: Space, target: Space) -> Tensor:
        return pixels if source == target else (rgb_to_yuv if source == "rgb" else yuv_to_rgb)(pixels, self.matrix)

    def _phases(self, planes: Tensor) -> list[Tensor]:
        """The pixels at each place within a chroma sample."""
        tall, wide = self.cell
        return [planes[..., y::tall, x::wide] for y in range(tall) for x in range(wide)]

    def _shrink(self, planes: Tensor) -> Tensor:
        phases = self._phases(separate(planes[None], self.fields))
        return weave(reduce(torch.add, phases) / len(phases), self.fields)[0]

    def _enlarge(self, planes: Tensor) -> Tensor:
        """Made to shrink back to exactly the stored chroma, or a moved line would leave a trace behind."""
        parts = separate(planes[None], self.fields)
        smooth = F.interpolate(parts, scale_factor=self.cell, mode="bilinear")
        phases = self._phases(smooth)
        missing = parts - reduce(torch.add, phases) / len(phases)
        for phase in phases:
            phase += missing
        return weave(smooth, self.fields)[0]

    def _subsampled(self, index: int) -> bool:
        return index > 0 and self.cell != (1, 1)

    def _share(self, mask: Tensor, index: int) -> Tensor:
        """How much of each of a plane's samples lies inside a mask."""
        return self._shrink(mask[None].float())[0] if self._subsampled(index) else mask

    def decode(self, stored: list[Tensor], space: Space, hidden: Hidden | None = None) -> Tensor:
        """(3, height, width)."""
        first, *rest = planes = [self.scaled(plane, index) for index, plane in enumerate(stored)]
        if hidden:
            mask, overwrite = hidden
            for index, plane in enumerate(planes):
                overwrite(plane, self._share(mask, index) > 0)
        others = torch.stack(rest) if rest else first.new_zeros(2, *first.shape)
        if self.cell != (1, 1):
            others = self._enlarge(others)
        return self._convert(torch.cat([first[None], others]), self.space, space)

    def encode(self, values: Tensor, space: Space, mask: Tensor | None, change: bool) -> list[Tensor]:
        """Each plane in stored steps from its zero, and then, given a mask, which of each plane's samples it covers.

        Args:
            change: Whether the values are differences, of which only those inside the mask count.
        """
        values, planes, covered = self._convert(values, space, self.space), [], []
        for index, (_, span) in enumerate(self.levels):
            plane = values[index]
            if mask is not None:
                share = self._share(mask, index)
                covered.append(share > 0)
            if self._subsampled(index) and change and mask is not None:
                plane = self._shrink((plane * mask)[None])[0] / share.clamp(min=1e-3)
            elif self._subsampled(index):
                plane = self._shrink(plane[None])[0]
            planes.append((plane * span).round_() if self.peak else plane)
        return planes + covered


class Stored(Protocol):
    """A frame that has not been converted yet."""

    coding: Coding

    def planes(self) -> list[Tensor]:
        """Uploads them, for `coding.decode`."""
