"""A base for tasks that simulate their own examples."""

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from vstape.simulate.randomness import RandomGenerator
from vstape.training.loop import muon, warm_then_cool

type Example = tuple[Tensor, ...]


class Replay[M: nn.Module]:
    """Examples cost more to make than to learn from, so each waits in a pool and is drawn several times."""

    batch: int
    capacity: int
    reuse: float
    schedule = staticmethod(warm_then_cool)

    def __init__(self, model: M, passages: list[Tensor], rate: float, seed: int, dtype: torch.dtype) -> None:
        self.model, self.passages, self.rate, self.seed, self.dtype = model, passages, rate, seed, dtype
        self.device = next(model.parameters()).device
        self._pool: list[Example] = []
        self._owed = 0.0

    def optimisers(self) -> list[Optimizer]:
        return muon(self.model, self.rate)

    def examples(self, rng: RandomGenerator) -> list[Example]:
        raise NotImplementedError

    def loss(self, step: int) -> Tensor:
        raise NotImplementedError

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32)

    def draw(self, step: int) -> list[Tensor]:
        rng = RandomGenerator(type(self).__name__, self.seed, step)
        # While the pool is small, reuse would mean learning a few scenes by heart.
        self._owed += self.batch / (1 + (self.reuse - 1) * min(1, 4 * len(self._pool) / self.capacity))
        while self._owed > 0:
            with torch.no_grad():
                fresh = self.examples(rng)
            self._owed -= len(fresh)
            self._pool = (self._pool + fresh)[-self.capacity :]
        return [
            torch.stack(parts).to(self.device) for parts in zip(*rng.choices(self._pool, k=self.batch), strict=True)
        ]
