"""A small network that marks scratches and dirt on film."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vstape.runtime.weights import Network

INPUTS = 14
PRIOR = -4
"""The logit of an untrained network: damage is rare."""
BAND, OVERLAP = 144, 8
"""Lines."""


@dataclass(frozen=True)
class ScratchConfig:
    fine: int = 24
    coarse: int = 48
    inputs: int = INPUTS


def _tall_mean(x: Tensor, rows: int) -> Tensor:
    return F.avg_pool2d(x, (rows, 1), 1, (rows // 2, 0), count_include_pad=False)


def _in_bands(layers: Callable[..., Tensor], height: int, *inputs: Tensor) -> Tensor:
    """The same as `layers(*inputs)`, which has a row for every two lines, in pieces that stay in a CPU's cache."""
    if height <= 2 * BAND or not inputs[0].is_cpu or torch.compiler.is_exporting():
        return layers(*inputs)
    parts = []
    for top in range(0, height, BAND):
        start, stop = max(top - OVERLAP, 0), top + BAND + OVERLAP
        part = layers(*(x[:, :, start * x.shape[2] // height : stop * x.shape[2] // height] for x in inputs))
        parts.append(part[:, :, (top - start) // 2 :][:, :, : BAND // 2])
    return torch.cat(parts, 2)


class ScratchNet(Network):
    kind, Config = "scratches", ScratchConfig

    def __init__(self, config: ScratchConfig) -> None:
        super().__init__(config)
        fine, coarse = config.fine, config.coarse
        self.read = nn.Conv2d(config.inputs, fine, 4, 2, 1)
        self.encode = nn.Conv2d(fine, fine, 3, padding=1)
        self.column = nn.Sequential(
            nn.Conv2d(fine, fine, (4, 1), (4, 1)), nn.ReLU(), nn.Conv2d(fine, fine, (5, 3), padding=(2, 1))
        )
        self.length = nn.Conv2d(2 * fine, fine, (1, 3), padding=(0, 1))
        self.down = nn.Conv2d(fine, coarse, 4, 4)
        self.around = nn.ModuleList(nn.Conv2d(coarse, coarse, 3, padding=reach, dilation=reach) for reach in (1, 2, 4))
        self.up = nn.Conv2d(coarse, fine, 1)
        self.decode = nn.Conv2d(fine, fine, 3, padding=1)
        self.write = nn.Conv2d(fine, 4, 3, padding=1)

    @classmethod
    def migrate(cls, version: int, config: dict[str, int], tensors: dict[str, Tensor]) -> None:
        """An older detector was shown fewer planes. The rest start with no effect."""
        read = tensors["read.weight"]
        tensors["read.weight"] = F.pad(read, (0, 0, 0, 0, 0, max(INPUTS - read.shape[1], 0)))
        config["inputs"] = INPUTS

    def _encoded(self, planes: Tensor) -> Tensor:
        read = self.read(planes.to(self.read.weight.dtype)).relu_()
        return self.encode(read).add_(read).relu_()

    def _decoded(self, context: Tensor, fine: Tensor) -> Tensor:
        mixed = F.interpolate(context, scale_factor=(4, 1)).add_(fine).relu_()
        return self.write(self.decode(mixed).relu_())

    def forward(self, planes: Tensor) -> Tensor:
        """(n, `INPUTS`, h, w) to the logits that each pixel is damaged, (n, 1, h, w)."""
        fine = _in_bands(self._encoded, planes.shape[2], planes)
        # A faint scratch shows only when added up along its length, so this branch shrinks the height alone.
        column = self.column(fine).relu_()
        column = column + self.length(torch.cat([_tall_mean(column, 7), _tall_mean(column, 25)], 1))
        coarse = self.down(fine)
        for conv in self.around:
            coarse = coarse + conv(coarse.relu())
        context = F.interpolate(self.up(coarse), scale_factor=(1, 4)).add_(column)
        return F.pixel_shuffle(_in_bands(self._decoded, planes.shape[2], context, fine), 2).float() + PRIOR
