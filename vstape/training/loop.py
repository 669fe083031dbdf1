"""The training loop that every model shares."""

import copy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from tqdm import tqdm

from vstape.errors import TapeError
from vstape.files import replacing

SAVE_EVERY = 120
"""Seconds."""


class Task(Protocol):
    """A model, its data and its loss."""

    @property
    def model(self) -> nn.Module: ...

    def optimisers(self) -> list[Optimizer]: ...

    def schedule(self, step: int, steps: int) -> float:
        """The share of the full learning rate to use."""

    def loss(self, step: int) -> Tensor:
        """The loss on the batch for this step."""


def warm_then_cool(step: int, steps: int) -> float:
    return min((step + 1) / min(200, steps / 10 + 1), 1, 0.01 + (1 - step / steps) / 0.6)


class _Muon(torch.optim.Muon):
    """Muon for convolutions as well, through flat views of their weights."""

    def __init__(self, weights: list[nn.Parameter], rate: float) -> None:
        self._pairs = [(weight, self._flat(weight.detach())) for weight in weights]
        super().__init__([flat for _, flat in self._pairs], rate, weight_decay=0.03, adjust_lr_fn="match_rms_adamw")

    @staticmethod
    def _flat(weight: Tensor) -> Tensor:
        return weight.movedim(1, -1).view(len(weight), -1)

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for weight, flat in self._pairs:
            flat.grad = None if weight.grad is None else self._flat(weight.grad)
        super().step()


def muon(model: nn.Module, rate: float) -> list[Optimizer]:
    """Muon for a channels-last model's matrices, and Adam for the rest."""
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    rest = torch.optim.Adam([p for p in parameters if p.ndim < 2], rate, betas=(0.9, 0.99), foreach=True)
    return [_Muon([p for p in parameters if p.ndim > 1], rate), rest]


def fit(task: Task, steps: int, resume: Path, save: Callable[[nn.Module], None]) -> None:
    """Train, calling `save` with a running average of the weights now and then, and at the end.

    The whole state is kept in `resume` until the run ends, and a run that finds that file carries on from it.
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

    saved, recent = time.monotonic(), 0.0
    progress = tqdm(range(first, steps), "training", steps, initial=first, unit="step", mininterval=2, smoothing=0.02)
    for step in progress:
        for group, rate in rates:
            group["lr"] = rate * task.schedule(step, steps)
        loss = task.loss(step)
        model.zero_grad()
        loss.backward()
        if nn.utils.clip_grad_norm_(model.parameters(), 1, foreach=True).isfinite():
            for optimiser in optimisers:
                optimiser.step()
            recent += (loss.item() - recent) * max(0.002, 1 / (step - first + 1))
        with torch.no_grad():
            torch._foreach_lerp_(list(average.parameters()), list(model.parameters()), max(0.004, 8 / (step + 8)))
            for kept, live in zip(average.buffers(), model.buffers(), strict=True):
                kept.copy_(live)
        progress.set_postfix_str(f"loss {recent:.4f}", refresh=False)
        if time.monotonic() - saved > SAVE_EVERY:
            with replacing(resume) as scratch, scratch.open("wb") as file:
                torch.save((step + 1, [part.state_dict() for part in parts]), file)
            save(average)
            saved = time.monotonic()
    save(average)
    resume.unlink(missing_ok=True)
