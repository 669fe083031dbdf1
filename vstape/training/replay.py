"""A base for tasks that simulate their own examples."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from vstape.simulate.randomness import RandomGenerator
from vstape.training.loop import warm_then_cool
from vstape.training.muon import muon
from vstape.training.workers import Workers

type Example = tuple[Tensor, ...]

HELD_OUT = 12
"""One passage in this many is kept for validation."""
VALIDATION_BATCHES = 40
WARM_BATCHES = 200
"""Reuse reaches its full rate when the pool holds this many."""
FOLLOW_EVERY = 100
"""Steps between giving workers the latest weights."""


class Replay[M: nn.Module]:
    """Examples cost more to make than to learn from, so each waits in a pool and is drawn several times."""

    batch: int
    capacity: int
    reuse: float
    schedule = staticmethod(warm_then_cool)

    def __init__(self, model: M, passages: list[Tensor], rate: float, seed: int, dtype: torch.dtype) -> None:
        self.model, self.rate, self.seed, self.dtype = model, rate, seed, dtype
        self.passages = [passage for number, passage in enumerate(passages, 1) if number % HELD_OUT]
        self._held_out = passages[HELD_OUT - 1 :: HELD_OUT]
        self.device = next(model.parameters()).device
        self._pool: list[Example] = []
        self._owed = 0.0
        self._validation: list[list[Tensor]] = []
        self._workers: Workers | None = None

    def optimisers(self) -> list[Optimizer]:
        return muon(self.model, self.rate)

    def examples(self, rng: RandomGenerator) -> list[Example]:
        raise NotImplementedError

    def cost(self, batch: list[Tensor], step: int) -> Tensor:
        raise NotImplementedError

    def loss(self, step: int) -> Tensor:
        return self.cost(self.draw(step), step)

    def validate(self, model: M) -> float | None:
        """The examples are made once, so that scores compare."""
        if not self._held_out:
            return None
        trial = copy.copy(self)
        trial.model, trial.passages, trial.seed, trial.reuse, trial.batch = (
            model,
            self._held_out,
            -1,
            1,
            type(self).batch,
        )
        trial._pool, trial._owed, trial.capacity, trial._workers = [], 0.0, 2 * trial.batch, None
        with torch.no_grad():
            self._validation = self._validation or [trial.draw(step) for step in range(VALIDATION_BATCHES)]
            return fmean(trial.cost(batch, step).item() for step, batch in enumerate(self._validation))

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32)

    @contextmanager
    def helped(self, workers: int, step: int) -> Iterator[None]:
        """Meanwhile, so many processes make the examples."""
        self._workers = Workers(self, workers, step) if workers else None
        try:
            yield
        finally:
            if self._workers:
                self._workers.stop()

    def draw(self, step: int) -> list[Tensor]:
        rng, workers = RandomGenerator(type(self).__name__, self.seed, step), self._workers
        if workers and not step % FOLLOW_EVERY:
            workers.follow(self.model)
        # While the pool is small, reuse would mean learning a few scenes by heart.
        self._owed += self.batch / (1 + (self.reuse - 1) * min(1, len(self._pool) / (WARM_BATCHES * self.batch)))
        while self._owed > 0 or (workers and workers.ready()):
            with torch.no_grad():
                fresh = workers.take(self.device) if workers else self.examples(rng)
            self._owed -= len(fresh)
            self._pool += fresh
            del self._pool[: -self.capacity]
        drawn = zip(*rng.choices(self._pool, k=self.batch), strict=True)
        return [torch.stack(parts).to(self.device) for parts in drawn]
