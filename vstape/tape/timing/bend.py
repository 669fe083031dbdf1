"""Splitting the movement of a picture's rows into camera motion, steady motion and bend."""

import torch
from torch import Tensor

from vstape.tape.timing.solver import bias_basis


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
    # With weights this far apart, single precision loses the smaller ones.
    exact = torch.float64
    tracks, weights, offsets, priors, stiffness = (x.to(exact) for x in (tracks, weights, offsets, priors, stiffness))
    basis = torch.from_numpy(bias_basis(rows)).to(tracks)
    local = torch.stack([torch.ones_like(offsets), offsets], 1)[:, None]
    camera = torch.cat([torch.eye(guides).to(tracks).expand(count, -1, -1), offsets[..., None]], 2)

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
