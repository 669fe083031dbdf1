"""The stored planes of any format as full-size float pictures, and back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.video.colour import Matrix, rgb_to_yuv, yuv_to_rgb

type Space = Literal["yuv", "rgb"]
type Hidden = tuple[NDArray, Callable[[NDArray, NDArray], None]]
"""A mask, and a function that overwrites a plane's marked samples before anything else reads them."""

FLOAT_RANGE = -1, 2
"""Float samples are read within this, and a NaN as black."""


def finite(plane: NDArray) -> NDArray:
    return np.nan_to_num(plane.astype(np.float32), False, 0, 1, 0)


@dataclass(frozen=True)
class PixelFormat:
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

    def scaled(self, stored: NDArray, index: int, out: NDArray | None = None) -> NDArray:
        """A plane at its own size."""
        if not self.peak:
            return finite(stored).clip(*FLOAT_RANGE, out)
        zero, span = self.levels[index]
        plane = np.subtract(stored, zero, out, dtype=np.float32)
        return np.divide(plane, span, plane)

    def _convert(self, pixels: NDArray, source: Space, target: Space) -> NDArray:
        return pixels if source == target else (rgb_to_yuv if source == "rgb" else yuv_to_rgb)(pixels, self.matrix)

    def _resize(self, plane: NDArray, out: NDArray, method: int) -> NDArray:
        for field in range(self.fields):
            target = out[field :: self.fields]
            cv2.resize(plane[field :: self.fields], target.shape[::-1], target, interpolation=method)
        return out

    def _subsampled(self, index: int) -> bool:
        return index > 0 and self.cell != (1, 1)

    def _shrink(self, plane: NDArray, index: int) -> NDArray:
        if not self._subsampled(index):
            return plane
        small = np.empty(np.floor_divide(plane.shape, self.cell), np.float32)
        # Up to halving, the two methods give the same, and the linear one is faster.
        method = cv2.INTER_LINEAR if max(self.cell) == 2 else cv2.INTER_AREA
        return self._resize(plane.astype(np.float32, copy=False), small, method)

    def _enlarge(self, plane: NDArray, out: NDArray) -> None:
        """Made to shrink back to exactly the stored chroma, or a moved line would leave a trace behind."""
        missing = plane - self._shrink(self._resize(plane, out, cv2.INTER_LINEAR), 1)
        out += self._resize(missing, np.empty_like(out), cv2.INTER_NEAREST)

    def decode(self, stored: list[NDArray], space: Space, hidden: Hidden | None = None) -> NDArray:
        """(3, height, width)."""
        pixels = np.empty((3, *stored[0].shape), np.float32)
        pixels[len(stored) :] = 0
        for index, samples in enumerate(stored):
            plane = self.scaled(samples, index, None if self._subsampled(index) else pixels[index])
            if hidden:
                mask, overwrite = hidden
                overwrite(plane, self._shrink(mask, index) > 0)
            if self._subsampled(index):
                self._enlarge(plane, pixels[index])
        return self._convert(pixels, self.space, space)

    def write(self, stored: list[NDArray], values: NDArray, space: Space, mask: NDArray | None, adding: bool) -> None:
        """Put (3, height, width) values into the samples that a mask touches.

        Args:
            adding: Whether the values are differences, of which only those inside the mask count.
        """
        values = self._convert(values, space, self.space)
        for index, samples in enumerate(stored):
            share = None if mask is None else self._shrink(mask, index)
            if adding and share is not None and self._subsampled(index):
                plane = self._shrink(values[index] * mask, index) / np.where(share, share, 1)
            else:
                plane = self._shrink(values[index], index)
            self._store(samples, plane, index, share, adding)

    def _store(self, samples: NDArray, plane: NDArray, index: int, share: NDArray | None, adding: bool) -> None:
        if self.peak:
            zero, span = self.levels[index]
            plane = plane * span
            np.rint(plane, plane)
            plane += samples if adding else zero
            plane.clip(0, self.peak, plane)
        elif adding:
            plane = plane + finite(samples)
        np.copyto(samples, plane, "unsafe", True if share is None else share > 0)

    def _fitted(self, plane: NDArray, shape: tuple[int, ...]) -> NDArray:
        """A plane at another size. Its width and its height change one after the other."""
        for size in ((len(plane), shape[1]), shape):
            if size != plane.shape:
                method = cv2.INTER_AREA if size < plane.shape else cv2.INTER_NEAREST
                plane = self._resize(plane, np.empty(size, np.float32), method)
        return plane

    def narrowed(self, stored: list[NDArray]) -> tuple[NDArray, NDArray]:
        """Luma, and (2, height, width / 2) chroma."""
        planes = list(self.decode(stored, "yuv")) if self.space == "rgb" else list(map(self.scaled, stored, range(3)))
        shape = len(stored[0]), -(-stored[0].shape[1] // 2)
        # Repeated samples shrink back to exactly the stored ones, so a moved line leaves no trace.
        chroma = [self._fitted(plane, shape) for plane in planes[1:]]
        return planes[0], np.array(chroma) if chroma else np.zeros((2, *shape), np.float32)

    def widened(self, luma: NDArray, chroma: NDArray) -> NDArray:
        return np.array([luma, *(self._fitted(plane, luma.shape) for plane in chroma)])

    def add_narrow(self, stored: list[NDArray], luma: NDArray, chroma: NDArray, mask: NDArray | None) -> None:
        """Add changes to what `narrowed` gives, in the samples that a mask touches."""
        if self.space == "rgb":
            self.write(stored, self.widened(luma, chroma), "yuv", mask, adding=True)
            return
        for index, (samples, plane) in enumerate(zip(stored, (luma, *chroma), strict=False)):
            share = None if mask is None else self._shrink(mask, index)
            self._store(samples, self._fitted(plane, samples.shape), index, share, adding=True)
