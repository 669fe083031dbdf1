"""Seeded randomness for the simulators."""

import math
import random

import torch
import torch.nn.functional as F
from torch import Tensor


class RandomGenerator(random.Random):
    """Random numbers and tensors that depend only on a key."""

    def __init__(self, *key: object) -> None:
        super().__init__(repr(key))
        self._generator = torch.Generator().manual_seed(self.getrandbits(63))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def scale(self, low: float, high: float) -> float:
        """Log-uniform, for a quantity whose order of magnitude is unknown."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def size(self, low: int, high: int) -> int:
        """A log-uniform integer from `low` to `high`."""
        return int(self.scale(low, high + 0.999))

    def sign(self) -> int:
        return self.choice((-1, 1))

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator)

    def unit(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator)

    def texture(self, channels: int, height: int, width: int, tall: float = 1, wide: float = 1) -> Tensor:
        """Noise of about unit spread whose grains are `tall` by `wide` pixels."""
        coarse = self.normal(1, channels, math.ceil(height / tall), math.ceil(width / wide))
        return coarse[0] if tall == wide == 1 else F.interpolate(coarse, (height, width), mode="bilinear")[0] * 1.2

    def curve(self, length: int, period: float) -> Tensor:
        """A smooth random curve of about unit spread, with a new value every `period` samples."""
        knots = self.normal(1, 1, 1, int(length / period) + 5)
        curve = F.interpolate(knots, scale_factor=(1.0, float(period)), mode="bicubic").flatten()
        start = int(period * self.uniform(1, 2))
        return curve[start : start + length]
