"""What both models' filters are told, and how they show a change."""

from typing import NamedTuple

import numpy as np
import torch
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.filters.vs.frames import Frame
from vstape.video.pixel_format import Space

SHOW_GAIN = 4


class Settings(NamedTuple):
    references: int
    devices: list[torch.device]
    dtype: torch.dtype
    foreign_analysis: bool
    """Whether the user made it."""
    keep_clean: bool = False
    show: bool = False
    stride: int = 1
    tile: int = 0


def shown(picture: Frame, change: NDArray, space: Space) -> vs.VideoFrame:
    """The change, amplified, on mid grey."""
    grey = np.array([0.5, 0, 0] if space == "yuv" else [0.5, 0.5, 0.5], np.float32)[:, None, None]
    return picture.replaced(grey + (change * SHOW_GAIN).clip(-0.5, 0.5), space)
