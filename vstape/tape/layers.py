"""Layers that the inspector and the fusion network share."""

import torch.nn.functional as F
from torch import Tensor, nn

STRETCH = 15
"""Cells."""


class Pointwise(nn.Conv2d):
    """A 1x1 convolution of a large picture. Dilation changes nothing, but makes torch take its faster code."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1, dilation=2)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x)


def along_row(x: Tensor) -> Tensor:
    """Tape damage runs along lines, so each cell also sees a long stretch of its row."""
    return F.avg_pool2d(x.relu(), (1, STRETCH), 1, (0, STRETCH // 2), count_include_pad=False)


def doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2)
