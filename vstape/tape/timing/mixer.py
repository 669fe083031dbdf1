"""The layer that the aligner and the steadier are made of."""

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
        # As a convolution, this is four times as fast on AMD's processors as torch's matrix product.
        taps = self.near.weight.view(len(self.near.weight), 1, 3, -1).permute(0, 3, 1, 2)
        lines = x.view(-1, 1, *x.shape[-2:]).permute(0, 3, 1, 2)
        near = F.conv2d(lines, taps, self.near.bias, padding=(0, self.reach), dilation=(1, self.reach))
        return near.permute(0, 2, 3, 1).reshape(x.shape) + self.whole(x.mean(-2, keepdim=True))

    def forward(self, state: Tensor) -> Tensor:
        return state + self.out(self.mixed(self.norm(state)).relu_())


def bounded_exp(logits: Tensor, limit: float, softness: float) -> Tensor:
    """A positive weight whose logarithm stays within `limit`."""
    return (limit * (logits / softness).tanh()).exp()
