"""Footage held as 8-bit limited-range YUV, and as floats with luma in [0, 1] and chroma in [-0.5, 0.5]."""

import torch
from torch import Tensor

LUMA_SPAN = 219
STEP = 1 / LUMA_SPAN
"""One 8-bit step."""
_ZEROS = torch.tensor([16.0, 128, 128])[:, None, None]
_SPANS = torch.tensor([LUMA_SPAN, 224.0, 224])[:, None, None]


def to_float(frames: Tensor) -> Tensor:
    return (frames - _ZEROS).div_(_SPANS)


def to_bytes(frames: Tensor) -> Tensor:
    return (frames * _SPANS).add_(_ZEROS).round_().clamp_(0, 255).byte()
