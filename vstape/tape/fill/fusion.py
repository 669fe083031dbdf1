"""The fusion network: a U-Net that chooses, pixel by pixel, between a picture and its motion-compensated guides."""

from dataclasses import dataclass
from itertools import accumulate

import torch
from einops import rearrange
from torch import Tensor, nn

from vstape.runtime.layers.modules import Convolution, merged
from vstape.tape.layers import Residual, along_row
from vstape.tape.picture import NEIGHBOURS, REFERENCES

SLOTS = NEIGHBOURS + REFERENCES
LUMA, CELL = 4, 8
"""Channels that hold a 2x2 cell: four of luma, then U and V for each of its two rows."""
SCORES = LUMA + 2
"""A candidate gets one for each luma pixel and for each row's chroma."""
CANDIDATES = SLOTS + 2
"""The guides, the picture as it is, and the picture mended from the lines around its marks."""
GAIN = 8
"""Brings differences between pictures to about the size of the pixels themselves."""

_SIZES = {
    "differences": SLOTS * CELL,
    "picture": CELL,
    "usable": SLOTS,
    "uncovered": 2,
    "line shifts": 4,
    "mending": CELL,
    "holes": LUMA,
    "upper row usable": SLOTS,
    "is field": 1,
}
CHANNELS = {
    name: slice(stop - size, stop)
    for (name, size), stop in zip(_SIZES.items(), accumulate(_SIZES.values()), strict=True)
}
INPUTS = sum(_SIZES.values())


@dataclass(frozen=True)
class FusionConfig:
    """Channels at each fraction of the picture's size."""

    half: int = 32
    quarter: int = 48
    eighth: int = 80


class Fusion(nn.Module):
    last_axis_multiple = 4

    def __init__(self, config: FusionConfig) -> None:
        super().__init__()
        half, quarter, eighth = config.half, config.quarter, config.eighth
        self.read = nn.Linear(INPUTS, 2 * half)
        self.read_sizes = nn.Linear(SLOTS * LUMA, 2 * half, bias=False)
        self.encode = Convolution(2 * half, half, 3, padding=1)
        self.down = nn.ModuleList([Convolution(half, quarter, 2, 2), Convolution(quarter, eighth, 2, 2)])
        self.before = Residual(quarter)
        self.middle = nn.ModuleList([Residual(eighth), Residual(eighth)])
        self.along = Convolution(eighth, eighth, 1)
        self.up = nn.ModuleList([Convolution(quarter, half, 1), Convolution(eighth, quarter, 1)])
        self.after = Residual(quarter)
        self.decode = Residual(half)
        self.mix = Convolution(half, 2 * half, 1)
        self.write = nn.Linear(2 * half, CELL + CANDIDATES * SCORES)
        with torch.no_grad():
            self.write.weight.mul_(0.1)
            self.write.bias.zero_()

    def forward(self, cells: Tensor) -> Tensor:
        """From (n, `INPUTS`, y, x) to (n, `CELL`, y, x): a blend of the candidates' differences, plus a residual."""
        cells, (count, _, height, _) = cells.to(self.read.weight.dtype), cells.shape
        inputs = cells.flatten(2)
        differences = rearrange(
            inputs[:, CHANNELS["differences"]], "n (slot channel) cell -> n slot channel cell", slot=SLOTS
        )
        # The first and last layers are matrix products, which go between planes and channels for free.
        read = torch.baddbmm(self.read.bias, inputs.mT, self.read.weight.T.expand(count, -1, -1))
        sizes = differences[:, :, :LUMA].abs().flatten(1, 2)
        read = torch.baddbmm(read, sizes.mT, self.read_sizes.weight.T.expand(count, -1, -1)).relu_()
        read = self.encode.quickest(rearrange(read, "n (y x) channel -> n channel y x", y=height))

        half = self.encode(read, relu=True)
        quarter = self.before(self.down[0](half))
        eighth = self.middle[0](self.down[1](quarter))
        eighth = self.middle[1](self.along(along_row(eighth), eighth))
        quarter = self.after(merged(quarter, self.up[1](eighth)))
        half = self.decode(merged(half, self.up[0](quarter)))

        mixed = torch.as_tensor(self.mix(half, read, relu=True)).flatten(2)
        output = torch.baddbmm(self.write.bias[:, None], self.write.weight.expand(count, -1, -1), mixed)
        weights = output[:, CELL:].unflatten(1, (CANDIDATES, SCORES)).softmax(1)
        weights = torch.cat([weights, weights[:, :, LUMA:]], 2)
        blend = (weights[:, :SLOTS] * differences).sum(1) + weights[:, -1] * inputs[:, CHANNELS["mending"]]
        return (blend + output[:, :CELL]).unflatten(2, (height, -1)).float() / GAIN
