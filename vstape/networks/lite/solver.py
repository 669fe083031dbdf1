"""Weighted least squares over all the lines of a picture at once."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

DAMPING = 1e-3


def _solve(bands: Tensor, right: Tensor) -> Tensor:
    from scipy.linalg import solveh_banded

    # A batch of banded systems laid end to end is one banded system. It is too small and serial for a GPU.
    lower = bands.transpose(0, 1).flatten(1).numpy(force=True).astype(np.float64)
    solution = solveh_banded(lower, right.flatten(0, 1).numpy(force=True), lower=True, check_finite=False)
    return torch.from_numpy(solution).view_as(right).to(right)


class _Banded(torch.autograd.Function):
    """Solve symmetric systems given as (batch, band, line) lower bands, for (batch, line, n) right sides."""

    @staticmethod
    def forward(ctx: Any, bands: Tensor, right: Tensor) -> Tensor:
        solution = _solve(bands, right)
        ctx.save_for_backward(bands, solution)
        return solution

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        bands, x = ctx.saved_tensors
        g = _solve(bands, gradients[0])
        rows = [(g * x).sum(-1)]
        for lag in range(1, bands.shape[1]):
            rows.append(F.pad((g[:, lag:] * x[:, :-lag] + g[:, :-lag] * x[:, lag:]).sum(-1), (0, lag)))
        return -torch.stack(rows, 1), g


def solve(
    errors: Tensor,
    weights: Tensor,
    steps: list[tuple[Tensor, Tensor]],
    basis: Tensor,
    biases: Tensor,
    stiffness: Tensor,
) -> tuple[Tensor, Tensor]:
    """Find the changes to the line shifts, and to each track's bias, that best explain the errors.

    Args:
        errors: (batch, track, line): a track, less its bias, less the shift.
        weights: How far each error is trusted.
        steps: For a lag of 1 and then 2: errors in the difference of two lines' shifts, and their weights,
            each (batch, measurement, line).
        basis: (term, line): the shapes that a bias may take.
        biases: (batch, track, term).
        stiffness: How strongly each bias is held to zero.
    """
    diagonal, right, bands = weights.sum(1) + DAMPING, (weights * errors).sum(1), []
    for lag, (step_errors, step_weights) in enumerate(steps, 1):
        weight, pull = step_weights.sum(1)[:, lag:], (step_weights * step_errors).sum(1)[:, lag:]
        diagonal = diagonal + F.pad(weight, (lag, 0)) + F.pad(weight, (0, lag))
        right = right + F.pad(pull, (lag, 0)) - F.pad(pull, (0, lag))
        bands.append(F.pad(-weight, (0, lag)))

    # The few biases touch every line, so they are eliminated through the Schur complement.
    coupling = weights[:, :, None] * basis
    tracks = torch.eye(weights.shape[1], device=weights.device)
    own = torch.einsum("btil,jl,tu->btiuj", coupling, basis, tracks).flatten(3).flatten(1, 2)
    pulls = ((weights * errors) @ basis.T - stiffness * biases).flatten(1)[..., None]
    coupling = coupling.flatten(1, 2)
    solved = _Banded.apply(torch.stack([diagonal, *bands], 1), torch.cat([right[:, None], coupling], 1).mT)
    reduced = coupling @ solved
    # Rounding in the subtraction grows with the weights, so the damping must too.
    damping = stiffness.flatten(1) + DAMPING + 1e-4 * own.diagonal(0, 1, 2)
    change = torch.linalg.solve(own - reduced[..., 1:] + damping.diag_embed(), pulls - reduced[..., :1])
    return (solved[..., :1] - solved[..., 1:] @ change)[..., 0], change.view_as(biases)
