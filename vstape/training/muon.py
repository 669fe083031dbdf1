"""The Muon optimiser, which gives every direction of a matrix's update about the same size.

Torch's takes no convolutions, and works in bfloat16, which is very slow on processors that only emulate it.
"""

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

MOMENTUM, WEIGHT_DECAY = 0.95, 0.03
QUINTIC, ITERATIONS = (3.4445, -4.775, 2.0315), 5
"""Keller Jordan's coefficients for the Newton-Schulz iteration."""
ADAM_SIZE = 0.2
"""The usual root mean square of Adam's update, so that one learning rate suits both."""


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=QUINTIC[1], alpha=QUINTIC[2]), matrix, beta=QUINTIC[0])
    return matrix


class _Muon(Optimizer):
    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        [group] = self.param_groups
        for weight in group["params"]:
            if weight.grad is not None:
                state = self.state[weight]
                if not state:
                    state["momentum"] = torch.zeros_like(weight)
                ahead = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
                update = _orthogonal(ahead.flatten(1))
                weight.mul_(1 - group["lr"] * WEIGHT_DECAY)
                weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * ADAM_SIZE * max(update.shape) ** 0.5)


def muon(model: nn.Module, rate: float) -> list[Optimizer]:
    """Muon for a model's matrices, and Adam for the rest."""
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    rest = torch.optim.Adam([p for p in parameters if p.ndim < 2], rate, betas=(0.9, 0.99), foreach=True)
    return [_Muon([p for p in parameters if p.ndim > 1], {"lr": rate}), rest]
