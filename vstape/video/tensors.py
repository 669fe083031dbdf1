"""Converting tensors between the two scales of `levels`, which jobs with no network import without torch."""

import torch
from torch import Tensor

from vstape.video.levels import SPANS, ZEROS

_ZEROS, _SPANS = torch.from_numpy(ZEROS), torch.from_numpy(SPANS)


def to_float(frames: Tensor) -> Tensor:
    return (frames - _ZEROS).div_(_SPANS)


def to_bytes(frames: Tensor) -> Tensor:
    return (frames * _SPANS).add_(_ZEROS).round_().clamp_(0, 255).byte()
