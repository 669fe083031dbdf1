"""The picture that faults act on."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from vstape.simulate.randomness import RandomGenerator


@dataclass
class Scan:
    """A frame or a field on its way off the tape. Faults change the tensors in place."""

    pixels: Tensor
    """(3, lines, width) YUV."""
    shifts: Tensor
    """How far right each line is displaced. Applied after every fault has run."""
    stretch: Tensor
    """How much further from its middle each line's ends lie."""
    hop: Tensor
    """How many lines down the picture is displaced, as a tensor with no axes."""
    cover: Tensor
    """(lines, width): how much of each pixel has been painted over."""
    noise: Tensor
    """(3, lines, width), added once the lines are displaced."""
    level: float
    """Severity, up to 1."""
    age: float
    """Frames since the burst began."""
    style: RandomGenerator
    """Gives the same numbers all through a tape: what the fault is like."""
    place: RandomGenerator
    """Gives the same numbers for as long as the fault stays in one place."""
    fresh: RandomGenerator
    """Differs in every picture."""

    @property
    def lines(self) -> int:
        return self.pixels.shape[1]

    @property
    def width(self) -> int:
        return self.pixels.shape[2]

    def band(self, low: float, high: float) -> slice:
        """A run of lines, from `low` to `high` of the picture's height."""
        height = max(1, round(self.place.scale(low, high) * self.lines))
        top = self.place.randint(-height // 2, self.lines - 1 - height // 2)
        return slice(max(top, 0), min(max(top + height, 1), self.lines))

    def extent(self, everywhere: float = 0.5) -> Tensor:
        """How strongly each line is hit: all alike, in bands, or waxing and waning."""
        if self.style.chance(everywhere):
            return torch.ones(self.lines)
        if self.style.chance(0.3):
            return (self.place.curve(self.lines, self.place.scale(20, 200)) + 0.4).clamp(0, 1)
        weights = torch.zeros(self.lines)
        for _ in range(self.place.randint(1, 4)):
            weights[self.band(0.04, 0.6)] = 1
        return weights

    def stripes(self, share: float) -> Tensor:
        """A number for each line: 0 between stripes, and from 1 up for the stripes, which cover about `share`."""
        thickness = self.style.size(1, 6) if self.style.chance(0.7) else self.style.size(4, 24)
        if self.style.chance(0.35):
            thickness = self.place.randint(1, thickness)
            period = thickness + max(1, round(thickness * (1 / share - 1)))
            y = torch.arange(self.lines) + self.place.randrange(period)
            return (y // period + 1) * (y % period < thickness)
        runs = (self.place.unit(self.lines) < 1 / thickness).cumsum(0)
        return (runs + 1) * (self.place.unit(self.lines + 1)[runs] < share)

    def lay(self, rows: slice, colour: Tensor, opacity: Tensor) -> None:
        """Paint over some lines."""
        self.pixels[:, rows].lerp_(colour, opacity)
        self.cover[rows].lerp_(torch.ones(()), opacity)


type Fault = Callable[[Scan], None]
