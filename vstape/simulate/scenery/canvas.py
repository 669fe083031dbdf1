"""The pictures of a shot while it is being made."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from vstape.simulate.randomness import RandomGenerator

type Path = Callable[[float], Sequence[float]]
"""From a time to a sprite's left and top."""


@dataclass
class Canvas:
    pixels: NDArray
    """(picture, 3, lines, width) YUV. Sizes and positions elsewhere are in the pixels of a whole frame."""
    times: list[float]
    """When each picture was shot, in frames from the middle of the run."""
    fields: int
    passages: list[Tensor]
    rng: RandomGenerator

    @property
    def height(self) -> int:
        return self.pixels.shape[2] * self.fields

    @property
    def width(self) -> int:
        return self.pixels.shape[3]

    def rows(self, index: int) -> slice:
        return slice(index % self.fields, None, self.fields)

    def grid(self, index: int) -> tuple[NDArray, NDArray]:
        """The y and x of a picture's pixels, from the centre."""
        y, x = (np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in (self.height, self.width))
        return y[self.rows(index), None], x

    def colour(self, bright: float = 0.4) -> NDArray:
        """White in `bright` of the draws, and otherwise black or any colour: (3, 1, 1)."""
        rng = self.rng
        luma = rng.uniform(0.8, 1) if rng.chance(bright) else rng.choice((0, rng.random(), rng.random()))
        saturation = rng.choice((0, 0, 0.15, 0.35)) if 0 < luma < 0.9 else 0
        return np.array([luma, *(saturation * rng.uniform(-1, 1) for _ in "uv")], np.float32)[:, None, None]

    def blend(self, index: int, colour: NDArray, opacity: NDArray) -> None:
        self.pixels[index] += (colour - self.pixels[index]) * opacity

    def paint(self, index: int, colour: NDArray, ink: NDArray, strength: float = 1) -> None:
        """`blend` through a whole frame of bytes."""
        self.blend(index, colour, ink[self.rows(index)] * np.float32(strength / 255))

    def stamp(self, index: int, sprite: NDArray, place: Sequence[float], repeat: str = "") -> None:
        """Lay a `sprite` on one picture, repeating it along the axes named in `repeat`."""
        (x, y), (tall, wide, _), parity = place, sprite.shape, index % self.fields
        left, right = (0, self.width) if "x" in repeat else (max(math.ceil(x), 0), min(int(x + wide), self.width))
        top, bottom = (0, self.height) if "y" in repeat else (max(math.ceil(y), 0), min(int(y + tall), self.height))
        top, bottom = (-((parity - row) // self.fields) for row in (top, bottom))
        if left < right and top < bottom:
            x, y = (left - x) % wide, (top * self.fields + parity - y) % tall
            source, size = np.array([[1, 0, x], [0, self.fields, y]], np.float64), (right - left, bottom - top)
            moved = cv2.warpAffine(sprite, source, size, None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_WRAP)
            area, layers = self.pixels[index, :, top:bottom, left:right], np.array(cv2.split(moved))
            area *= 1 - layers[3]
            area += layers[:3]

    def paste(self, sprite: NDArray, path: Path, repeat: str = "", shown: Sequence[bool] | None = None) -> None:
        for index, time in enumerate(self.times):
            if shown is None or shown[index]:
                self.stamp(index, sprite, path(time), repeat)


def sprite(colour: NDArray, opacity: NDArray, border: int = 1) -> NDArray:
    """(height, width, 4): colour times opacity, and opacity, in a clear border."""
    layers = np.concatenate([colour * opacity, opacity[None]]).astype(np.float32)
    return cv2.copyMakeBorder(cv2.merge(list(layers)), border, border, border, border, cv2.BORDER_CONSTANT, value=0)
