"""Small picture operations that the simulators share."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def blur(planes: Tensor, sigma: float, axis: int = -1) -> Tensor:
    """Gaussian blur of (..., height, width) along one of those two axes."""
    radius = math.ceil(2.5 * sigma)
    taps = torch.arange(-radius, radius + 1.0).div(sigma).square().mul(-0.5).softmax(0).tolist()
    padded = F.pad(planes, (radius, radius, 0, 0) if axis == -1 else (0, 0, radius, radius), mode="replicate")
    result = torch.zeros_like(planes)
    for offset, tap in enumerate(taps):
        result.add_(padded.narrow(axis, offset, planes.shape[axis]), alpha=tap)
    return result


def turn_hue(chroma: Tensor, angle: Tensor) -> Tensor:
    """Rotate (..., 2, height, width) chroma."""
    u, v = chroma.unbind(-3)
    return torch.stack([u * angle.cos() - v * angle.sin(), u * angle.sin() + v * angle.cos()], -3)


def compress(picture: Tensor, step: float) -> Tensor:
    """Quantise 8x8 cosine blocks, as MPEG and DV do."""
    height, width = picture.shape[-2:]
    k = torch.arange(8.0)
    basis = F.normalize(torch.cos(k[:, None] * (k + 0.5) * math.pi / 8), dim=1)
    basis = torch.kron(basis, basis)
    steps = step * (1 + (k[:, None] + k).flatten() / 5)
    padded = F.pad(picture, (0, -width % 8, 0, -height % 8), mode="replicate")
    blocks = F.pixel_unshuffle(padded[:, None], 8).movedim(1, -1)
    blocks = ((blocks @ basis.T / steps).round() * steps) @ basis
    return F.pixel_shuffle(blocks.movedim(-1, 1), 8)[:, 0, :height, :width]
