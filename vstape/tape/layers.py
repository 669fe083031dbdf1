"""Layers that the inspector and the fusion network share."""

from torch import nn

from vstape.runtime.layers.modules import Convolution, Values, rectified, running_mean

STRETCH = 7
"""Cells to each side."""


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = Convolution(width, width, 3, padding=1)
        self.second = Convolution(width, width, 3, padding=1)

    def forward(self, x: Values) -> Values:
        return self.second(self.first(x, relu=True), x)


def along_row(x: Values) -> Values:
    """Tape damage runs along lines, so each cell also sees a long stretch of its row."""
    return running_mean(rectified(x), across=STRETCH)
