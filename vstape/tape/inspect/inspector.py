"""The inspector: a small U-Net that tells lost signal from picture."""

from dataclasses import dataclass

import torch
from einops import rearrange
from torch import Tensor, nn

from vstape.tape.inspect.features import CHANNELS, ROW_CUES, TALL, TYPICAL, WIDE
from vstape.tape.layers import Residual, along_row, doubled

GAIN, PRIOR = 4, -1
"""From the last layer to logits, and that layer's first bias."""


@dataclass(frozen=True)
class InspectorConfig:
    """Channels on cells of 2x4, 4x8 and 8x16 pixels."""

    fine: int = 32
    medium: int = 48
    coarse: int = 64


class Inspector(nn.Module):
    def __init__(self, config: InspectorConfig) -> None:
        super().__init__()
        fine, medium, coarse = config.fine, config.medium, config.coarse
        self.read = nn.Conv2d(CHANNELS, fine, 1)
        self.rows = nn.Linear(ROW_CUES, fine)
        self.down = nn.ModuleList([nn.Conv2d(fine, medium, 2, 2), nn.Conv2d(medium, coarse, 2, 2)])
        self.before = nn.Conv2d(medium, medium, 3, padding=1)
        self.middle = nn.ModuleList([Residual(coarse), Residual(coarse)])
        self.along = nn.Conv2d(coarse, coarse, 1)
        self.up = nn.ModuleList([nn.Conv2d(medium, fine, 1), nn.Conv2d(coarse, medium, 1)])
        self.after = nn.Conv2d(medium, medium, 3, padding=1)
        self.decode = nn.Conv2d(fine, fine, 3, padding=1)
        self.write = nn.Conv2d(fine, TALL * WIDE, 1)
        with torch.no_grad():
            self.write.weight.mul_(0.2)
            self.write.bias.fill_(PRIOR)  # type: ignore[union-attr]

    def forward(self, cells: Tensor, row_cues: Tensor) -> Tensor:
        """A batch of `observe`'s results as (n, height, width) logits that a pixel is worth filling."""
        dtype = self.read.weight.dtype
        features = rearrange(cells, "n y x channel -> n channel y x").to(dtype).div_(TYPICAL)
        rows = rearrange(self.rows(row_cues.to(dtype)), "n y channel -> n channel y 1")
        fine = self.read(features).add_(rows).relu_()
        medium = self.down[0](fine).relu_()
        medium = medium + self.before(medium).relu_()
        coarse = self.middle[0](self.down[1](medium))
        coarse = self.middle[1](coarse + self.along(along_row(coarse)))
        medium = self.after(doubled(self.up[1](coarse)).add_(medium)).relu_()
        fine = doubled(self.up[0](medium)).add_(fine)
        logits = self.write(self.decode(fine.relu()).add_(fine).relu_()) * GAIN
        return rearrange(logits, "n (line pixel) y x -> n (y line) (x pixel)", line=TALL)
