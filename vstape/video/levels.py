"""Footage held as 8-bit limited-range YUV, and as floats with luma in [0, 1] and chroma in [-0.5, 0.5]."""

import numpy as np
import torch
from torch import Tensor

LUMA_SPAN = 219
STEP = 1 / LUMA_SPAN
"""One 8-bit step."""
ZEROS = np.array([16, 128, 128], np.float32)[:, None, None]
SPANS = np.array([LUMA_SPAN, 224, 224], np.float32)[:, None, None]
_ZEROS, _SPANS = torch.from_numpy(ZEROS), torch.from_numpy(SPANS)


def to_float(frames: Tensor) -> Tensor:
    return (frames - _ZEROS).div_(_SPANS)


def to_bytes(frames: Tensor) -> Tensor:
    return (frames * _SPANS).add_(_ZEROS).round_().clamp_(0, 255).byte()
