"""A small network that marks scratches and dirt on film."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from vstape.runtime.layers.modules import Convolution, joined, merged, rectified, running_mean
from vstape.runtime.weights import Network

INPUTS = 14
PRIOR = -4
"""The logit of an untrained network: damage is rare."""
SHORT, LONG = 3, 12
"""Rows of 8 lines, above and below, over which a scratch is added up."""


@dataclass(frozen=True)
class ScratchConfig:
    fine: int = 24
    coarse: int = 48
    inputs: int = INPUTS


class ScratchNet(Network):
    kind, Config = "scratches", ScratchConfig

    def __init__(self, config: ScratchConfig) -> None:
        super().__init__(config)
        fine, coarse = config.fine, config.coarse
        self.read = Convolution(config.inputs, fine, 4, 2, 1)
        self.encode = Convolution(fine, fine, 3, padding=1)
        self.column = nn.Sequential(
            Convolution(fine, fine, (4, 1), (4, 1)), nn.ReLU(), Convolution(fine, fine, (5, 3), padding=(2, 1))
        )
        self.length = Convolution(2 * fine, fine, (1, 3), padding=(0, 1))
        self.down = Convolution(fine, coarse, 4, 4)
        self.around = nn.ModuleList(Convolution(coarse, coarse, 3, 1, reach, reach) for reach in (1, 2, 4))
        self.up = Convolution(coarse, fine, 1)
        self.decode = Convolution(fine, fine, 3, padding=1)
        self.write = Convolution(fine, 4, 3, padding=1)

    @classmethod
    def migrate(cls, version: int, config: dict[str, int], tensors: dict[str, Tensor]) -> None:
        """An older detector was shown fewer planes. The rest start with no effect."""
        read = tensors["read.weight"]
        tensors["read.weight"] = F.pad(read, (0, 0, 0, 0, 0, max(INPUTS - read.shape[1], 0)))
        config["inputs"] = INPUTS

    def forward(self, planes: Tensor) -> Tensor:
        """(n, `INPUTS`, h, w) to the logits that each pixel is damaged, (n, 1, h, w)."""
        fine = self.read(self.read.quickest(planes), relu=True)
        fine = self.encode(fine, fine, relu=True)
        # A faint scratch shows only when added up along its length, so this branch shrinks the height alone.
        column = self.column[2](self.column[0](fine, relu=True), relu=True)
        column = self.length(joined([running_mean(column, down=reach) for reach in (SHORT, LONG)]), column)
        coarse = self.down(fine)
        for conv in self.around:
            coarse = conv(rectified(coarse), coarse)
        fine = merged(fine, merged(column, self.up(coarse)), relu=True)
        cells = self.write(self.decode(fine, relu=True))
        logits = rearrange(cells, "n (line pixel) y x -> n 1 (y line) (x pixel)", line=2)
        return torch.as_tensor(logits).float() + PRIOR
