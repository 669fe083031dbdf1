"""What holds for a whole recording, and how its frames divide into pictures."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vstape.tape.picture import MULTIPLE, Picture

SMALLEST = 64


@dataclass(frozen=True)
class Recording:
    size: tuple[int, int]
    """A frame's height and width."""
    parities: tuple[int, ...]
    """The first row of each of a frame's pictures, in order of time."""
    is_field: bool
    chroma_delay: tuple[float, float] = 0.0, 0.0
    """Pixels right, and lines of a picture down."""

    @property
    def fields(self) -> int:
        return len(self.parities)

    def _top(self) -> int:
        """Padding goes on top, because head switching is looked for in the last lines."""
        lines = -(-self.size[0] // self.fields)
        return max(-lines % MULTIPLE[0], SMALLEST - lines)

    def split(self, planes: NDArray, narrowing: int = 1) -> list[NDArray]:
        """(..., height, width / narrowing) as padded pictures."""
        (height, width), top, results = self.size, self._top(), []
        right = (width + max(-width % MULTIPLE[1], SMALLEST - width)) // narrowing - planes.shape[-1]
        for parity in self.parities:
            part = planes[..., parity :: self.fields, :]
            padding = [(0, 0)] * (planes.ndim - 2) + [(top, -(-height // self.fields) - part.shape[-2]), (0, right)]
            results.append(np.pad(part, padding, "edge") if any(map(any, padding)) else np.ascontiguousarray(part))
        return results

    def woven(self, pictures: list[NDArray], narrowing: int = 1) -> NDArray:
        """The inverse of `split`."""
        shape = *pictures[0].shape[:-2], self.size[0], -(-self.size[1] // narrowing)
        frame, top = np.empty(shape, pictures[0].dtype), self._top()
        for parity, picture in zip(self.parities, pictures, strict=True):
            part = frame[..., parity :: self.fields, :]
            part[:] = picture[..., top : top + part.shape[-2], : shape[-1]]
        return frame

    def rows(self, flags: NDArray) -> list[NDArray]:
        """A flag for each row of a frame, as one for each line of its pictures."""
        lines = np.arange(-self._top(), -(-self.size[0] // self.fields)).clip(0) * self.fields
        return [flags.take(lines + parity, mode="clip") for parity in self.parities]

    def pictures(self, luma: NDArray, chroma: NDArray) -> list[Picture]:
        return [
            Picture.captured(*pair, self.is_field) for pair in zip(self.split(luma), self.split(chroma, 2), strict=True)
        ]
