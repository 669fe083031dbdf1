"""The layer that the aligner and the steadier are made of."""

from torch import Tensor, nn

from vstape.runtime.layers.modules import Dense, Norm, Values, mean_line


class Mixer(nn.Module):
    """Mixes each line of (..., line, channel) with the lines `reach` above and below it, and with the whole picture."""

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.norm = Norm(width)
        self.near = Dense(width, width, reach)
        self.whole = Dense(width, width)
        self.out = Dense(width, width)

    def mixed(self, x: Values, relu: bool = False) -> Values:
        return self.near(x, self.whole(mean_line(x)), relu)

    def forward(self, state: Values) -> Values:
        return self.out(self.mixed(self.norm(state), relu=True), state)


def bounded_exp(logits: Tensor, limit: float, softness: float) -> Tensor:
    """A positive weight whose logarithm stays within `limit`."""
    return (limit * (logits / softness).tanh()).exp()
