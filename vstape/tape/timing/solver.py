"""Weighted least squares over all the lines of a picture at once."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy.linalg import solveh_banded
from torch import Tensor

DAMPING = 1e-3
TERMS = 3


def bias_basis(lines: int, device: torch.device) -> Tensor:
    """(`TERMS`, line): a constant, a slope and a difference between fields, which is what camera motion looks like."""
    y = torch.arange(lines, device=device)
    return torch.stack([torch.ones_like(y), y / lines * 2 - 1, y % 2 - 0.5])


def _solve(bands: Tensor, right: Tensor) -> Tensor:
    # A batch of banded systems laid end to end is one banded system.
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
    """Find the changes to the line shifts, and to each track's bias, that best fit_bend the errors.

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
    change = torch.linalg.solve_ex(own - reduced[..., 1:] + damping.diag_embed(), pulls - reduced[..., :1]).result
    return (solved[..., :1] - solved[..., 1:] @ change)[..., 0], change.view_as(biases)


def fit_bend(
    tracks: Tensor, weights: Tensor, offsets: Tensor, priors: Tensor, stiffness: Tensor
) -> tuple[Tensor, Tensor]:
    """Fit each track as a bend that all share, plus each row's steady motion, plus the camera's motion.

    Args:
        tracks: (batch, guide, row), with `weights` alike.
        offsets: (batch, guide): distances in time.
        priors: (batch, row, 2): how strongly the bend and the row's motion are held to zero.
        stiffness: (batch, guide + 1, `TERMS`): the same for the camera's shake at each guide, and its steady motion.

    Returns:
        The bend, (batch, row), and what is left of each track.
    """
    count, guides, rows = tracks.shape
    # With weights this far apart, single precision loses the smaller ones. MPS has no other.
    exact = torch.float32 if tracks.is_mps else torch.float64
    tracks, weights, offsets, priors, stiffness = (x.to(exact) for x in (tracks, weights, offsets, priors, stiffness))
    basis = bias_basis(rows, tracks.device).to(exact)
    local = torch.stack([torch.ones_like(offsets), offsets], 1)[:, None]
    camera = torch.cat(
        [torch.eye(guides, dtype=exact, device=tracks.device).expand(count, -1, -1), offsets[..., None]], 2
    )

    # Each row's two unknowns are eliminated, which leaves a small system for the camera.
    weighted = local * weights.mT[:, :, None]
    a, b, _, d = (weighted @ local.mT + priors.diag_embed()).flatten(2)[..., None].unbind(2)
    bends, motions = weighted.unbind(2)
    gain = torch.stack([d * bends - b * motions, a * motions - b * bends], 2) / (a * d - b * b)[..., None]
    left = camera.mT[:, None] @ (weights.mT.diag_embed() - weighted.mT @ gain)
    system = torch.einsum("brgh,ir,jr->bgihj", left @ camera[:, None], basis, basis).flatten(3).flatten(1, 2)
    pull = torch.einsum("brgh,bhr,ir->bgi", left, tracks, basis).flatten(1)
    terms = torch.linalg.solve_ex(system + stiffness.flatten(1).diag_embed(), pull).result.view_as(stiffness)
    tracks = tracks - camera @ terms @ basis
    found = (gain @ tracks.mT[..., None])[..., 0]
    return found[..., 0].float(), (tracks - (found @ local[:, 0]).mT).float()
