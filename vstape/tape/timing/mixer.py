"""The layer that the aligner and the steadier are made of."""

from torch import Tensor, nn

from vstape.runtime.layers.modules import Dense


class Mixer(nn.Module):
    """Mixes each line of (..., line, channel) with the lines `reach` above and below it, and with the whole picture."""

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.near = Dense(width, width, reach)
        self.whole = Dense(width, width)
        self.out = Dense(width, width)

    def mixed(self, x: Tensor, relu: bool = False) -> Tensor:
        return self.near(x, self.whole(x.mean(-2, keepdim=True)), relu)

    def forward(self, state: Tensor) -> Tensor:
        return self.out(self.mixed(self.norm(state), relu=True), state)


def bounded_exp(logits: Tensor, limit: float, softness: float) -> Tensor:
    """A positive weight whose logarithm stays within `limit`."""
    return (limit * (logits / softness).tanh()).exp()
