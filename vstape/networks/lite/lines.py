"""Sliding scan lines sideways."""

import torch
from torch import Tensor

LOBES = 3


def slide(planes: Tensor, shifts: Tensor) -> Tensor:
    """Resample each line at `x + shift` with a Lanczos kernel, repeating the edge pixels.

    A line whose shift is zero comes back bit for bit.

    Args:
        planes: (channels, lines, width).
        shifts: One shift a line, in pixels.
    """
    width = planes.shape[-1]
    whole = shifts.floor()
    distance = torch.arange(1 - LOBES, LOBES + 1, device=shifts.device) - (shifts - whole)[:, None]
    taps = torch.where(distance == distance.round(), distance == 0, distance.sinc() * (distance / LOBES).sinc())
    taps = taps / taps.sum(1, keepdim=True)

    columns = torch.arange(1 - LOBES, width + LOBES, device=shifts.device) + whole.long()[:, None]
    moved = planes.gather(-1, columns.clamp_(0, width - 1).expand(len(planes), -1, -1))
    result = moved[..., :width] * taps[:, :1]
    for tap in range(1, 2 * LOBES):
        result.addcmul_(moved[..., tap : tap + width], taps[:, tap, None])
    return result


def in_view(shifts: Tensor, width: int, step: int = 1) -> Tensor:
    """(lines, width / step): 1 where `slide` read inside the line, falling to 0 where it read past an end."""
    x = torch.arange(0, width, step, device=shifts.device) + shifts[:, None]
    return torch.minimum(x + 1, width - x).clamp_(0, 1)
