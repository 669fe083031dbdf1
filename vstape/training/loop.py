"""The training loop that every model shares."""

import copy
import math
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from tqdm import tqdm

from vstape.errors import TapeError
from vstape.files import replacing

SAVE_EVERY = 120
"""Seconds. The model is validated as often."""
WARM_STEPS, WARM_SHARE, COOL_SHARE, FINAL_RATE = 200, 0.1, 0.6, 0.01


class Task(Protocol):
    """A model, its data and its loss."""

    @property
    def model(self) -> nn.Module: ...

    def optimisers(self) -> list[Optimizer]: ...

    def schedule(self, step: int, done: float) -> float:
        """The share of the full learning rate to use, when a share of the run is `done`."""

    def loss(self, step: int) -> Tensor:
        """The loss on the batch for this step."""

    def helped(self, workers: int, step: int) -> AbstractContextManager:
        """Meanwhile, so many processes make the examples."""

    def validate(self, model: Any) -> float | None:
        """A model's loss on examples that training never sees, if the task has any."""


def warm_then_cool(step: int, done: float) -> float:
    return min(max((step + 1) / WARM_STEPS, done / WARM_SHARE), 1, FINAL_RATE + (1 - done) / COOL_SHARE)


def fit(
    task: Task, steps: int, resume: Path, save: Callable[[nn.Module], None], workers: int = 0, seconds: float = math.inf
) -> None:
    """Train, calling `save` with a running average of the weights now and then, and at the end.

    The whole state is kept in `resume` until the run ends, and a run that finds that file carries on from it.
    If `seconds` are too few for all the steps, the learning rate follows the clock.
    """
    model, optimisers = task.model, task.optimisers()
    average, first = copy.deepcopy(model).requires_grad_(False), 0
    rates = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    parts: list[nn.Module | Optimizer] = [model, average, *optimisers]
    if resume.exists():
        try:
            first, states = torch.load(resume, "cpu", weights_only=True)
            for part, state in zip(parts, states, strict=True):
                part.load_state_dict(state)
        except Exception as error:
            raise TapeError(f"{resume} is not from this kind of run; delete it to start afresh") from error
        groups = [group for optimiser in optimisers for group in optimiser.param_groups]
        rates = [(group, rate) for group, (_, rate) in zip(groups, rates, strict=True)]

    parameters: list[Tensor] = list(model.parameters())
    averages: list[Tensor] = list(average.parameters())
    buffers = list(zip(average.buffers(), model.buffers(), strict=True))

    def report(step: int) -> float:
        if (score := task.validate(average)) is not None:
            tqdm.write(f"step {step}: validation loss {score:.4f}", sys.stderr)
        return time.monotonic()

    with task.helped(workers, first):
        ends = time.monotonic() + seconds
        began = saved = report(first)
        recent, step = 0.0, first
        progress = tqdm(
            range(first, steps), "training", steps, initial=first, unit="step", mininterval=2, smoothing=0.02
        )
        for step in progress:
            if (now := time.monotonic()) >= ends:
                break
            done = max(step / steps, first / steps + (1 - first / steps) * (now - began) / (ends - began))
            for group, rate in rates:
                group["lr"] = rate * task.schedule(step, done)
            loss = task.loss(step)
            model.zero_grad()
            loss.backward()
            if nn.utils.clip_grad_norm_(parameters, 1, foreach=True).isfinite():
                for optimiser in optimisers:
                    optimiser.step()
                recent += (loss.item() - recent) * max(0.002, 1 / (step - first + 1))
            with torch.no_grad():
                torch._foreach_lerp_(averages, parameters, max(0.004, 8 / (step + 8)))
                for kept, live in buffers:
                    kept.copy_(live)
            progress.set_postfix_str(f"loss {recent:.4f}", refresh=False)
            if now - saved > SAVE_EVERY:
                with replacing(resume) as scratch, scratch.open("wb") as file:
                    torch.save((step + 1, [part.state_dict() for part in parts]), file)
                save(average)
                saved = report(step + 1)
    save(average)
    report(step + 1)
    resume.unlink(missing_ok=True)
