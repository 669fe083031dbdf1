"""The layer that the aligner and the steadier are made of."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Mixer(nn.Module):
    """Mixes each line of (..., line, channel) with the lines `reach` above and below it, and with the whole picture."""

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.reach = reach
        self.norm = nn.LayerNorm(width)
        self.near = nn.Linear(3 * width, width)
        self.whole = nn.Linear(width, width)
        self.out = nn.Linear(width, width)

    def mixed(self, x: Tensor) -> Tensor:
        padded = F.pad(x, (0, 0, self.reach, self.reach))
        around = torch.cat([padded[..., : -2 * self.reach, :], x, padded[..., 2 * self.reach :, :]], -1)
        return self.near(around) + self.whole(x.mean(-2, keepdim=True))

    def forward(self, state: Tensor) -> Tensor:
        return state + self.out(self.mixed(self.norm(state).to(self.out.weight.dtype)).relu())
