"""Smooth optical flow that damage barely disturbs: a coarse search, then robust Lucas-Kanade down a pyramid."""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from vstape.video.warping import warp

SEARCH = 4
"""Cells of the coarsest level searched in each direction."""
COARSEST = 16
"""Pixels to a cell of the coarsest level."""
POOLING = (2, 1, 0, 1)
"""Halvings from each level, finest first, to the grid that its flow is solved on."""
STEPS = (2, 1, 1, 1)
"""Lucas-Kanade steps at each level."""


def _mean(x: Tensor, size: int) -> Tensor:
    """Box filter. Sums of slices are several times faster than pooling on planar float32."""
    height, width = x.shape[-2:]
    x = F.pad(x, (size // 2,) * 4, mode="replicate")
    rows = x[..., :height, :] + x[..., 1 : height + 1, :]
    for i in range(2, size):
        rows += x[..., i : height + i, :]
    total = rows[..., :width] + rows[..., 1 : width + 1]
    for i in range(2, size):
        total += rows[..., i : width + i]
    return total.mul_(1 / size**2)


def halve(x: Tensor) -> Tensor:
    """Mean of each 2x2 cell."""
    if x.shape[-1] % 2 or x.shape[-2] % 2:
        x = F.pad(x, (0, x.shape[-1] % 2, 0, x.shape[-2] % 2), mode="replicate")
    rows = x[..., 0::2, :] + x[..., 1::2, :]
    return (rows[..., 0::2] + rows[..., 1::2]).mul_(0.25)


def resize(x: Tensor, size: tuple[int, ...]) -> Tensor:
    return x if x.shape[-2:] == size else F.interpolate(x, size, mode="bilinear")


def pyramid(luma: Tensor) -> list[Tensor]:
    """Band-passed copies of (n, 1, h, w) at 1/2 to 1/16 size. Without their local mean, flashes do not matter."""
    levels = []
    for i in range(COARSEST.bit_length() - 1):
        luma = halve(_mean(luma, 3) if i else luma)
        levels.append(luma - 0.9 * resize(_mean(halve(luma), 5), luma.shape[-2:]))
    return levels


def _cell(level: Tensor) -> Tensor:
    """The size of a level's pixel in units of flow."""
    return level.new_tensor((2 / level.shape[-1], 2 / level.shape[-2]))[:, None, None]


def _search(target: Tensor, guides: Tensor) -> Tensor:
    side = 2 * SEARCH + 1
    moved = F.pad(guides, (SEARCH,) * 4, mode="replicate").unfold(2, target.shape[-2], 1)
    moved = moved.unfold(3, target.shape[-1], 1).flatten(1, 3)
    cost = halve((moved - target).abs_())
    steps = torch.arange(-SEARCH, SEARCH + 1.0, device=target.device)
    moves = torch.stack([steps.repeat(side), steps.repeat_interleave(side)], 1)
    # The whole picture's cost decides where a region has no texture of its own.
    cost = _mean(cost, 3) + 0.2 * cost.mean((2, 3), keepdim=True) + 1e-4 * moves.norm(dim=1)[:, None, None]
    return moves[cost.min(1).indices].permute(0, 3, 1, 2) * _cell(target)


def _propagate(target: Tensor, guides: Tensor, flow: Tensor) -> Tensor:
    """Let each cell take a neighbour's motion where that fits better, which sharpens the edges of objects."""
    height, width = flow.shape[-2:]
    padded = F.pad(flow, (2, 2, 2, 2), mode="replicate")
    corners = ((2, 2), (0, 2), (4, 2), (2, 0), (2, 4))
    choices = torch.stack([padded[..., y : y + height, x : x + width] for y, x in corners], 1)
    moved = warp(guides.repeat_interleave(len(corners), 0), choices.flatten(0, 1)).view(
        len(guides), -1, *target.shape[2:]
    )
    cost = _mean(halve((moved - target).abs_()), 3)
    cost[:, 0] *= 0.9
    return choices.gather(1, cost.min(1).indices[:, None, None].expand(-1, 1, 2, -1, -1))[:, 0]


def _matching_rows(target: Tensor, moved: Tensor, error: Tensor) -> Tensor:
    """(n, 1, rows, 1): near 0 for rows that match far worse than the best one, as in a band of snow."""
    miss, own, other = (x.abs().mean(-1, keepdim=True) for x in (error, target, moved))
    miss = _mean(miss / (own + other + 0.008), 3)
    return ((miss.amin(-2, keepdim=True) + 0.18 - miss) * 20).sigmoid()


def _bridged(flow: Tensor, matching: Tensor) -> Tensor:
    """Give the rows that match nothing the motion of the rows above and below."""
    matching = F.adaptive_avg_pool2d(matching, (flow.shape[-2], 1))
    y = torch.arange(flow.shape[-2], device=flow.device)
    near = (1 + (y[:, None] - y).abs()) ** -3.0 * matching.mT.square()
    return (F.normalize(near, 1, -1, 1e-30) @ flow).lerp_(flow, matching)


def _pooled(pairs: list[tuple[Tensor, Tensor]], size: int) -> Tensor:
    """The mean of each pair's product over cells of `size`, as channels. No product is ever held whole."""
    sums = []
    for a, b in pairs:
        sums.append(a[..., ::size, :] * b[..., ::size, :])
        for row in range(1, size):
            sums[-1].addcmul_(a[..., row::size, :], b[..., row::size, :])
    rows = torch.cat(sums, 1)
    return reduce(torch.add, (rows[..., column::size] for column in range(size))).div_(size**2)


def _refine(target: Tensor, guides: Tensor, flow: Tensor, pooling: int) -> Tensor:
    """One Lucas-Kanade step. Pooling the equations, not their solutions, fills flat areas from textured ones."""
    moved = warp(guides, flow)
    error = moved - target
    both = F.pad(moved + target, (1, 1, 1, 1), mode="replicate").mul_(0.25)
    dx, dy = both[..., 1:-1, 2:] - both[..., 1:-1, :-2], both[..., 2:, 1:-1] - both[..., :-2, 1:-1]
    size, miss = 1 << pooling, error
    if any(spare := (0, -error.shape[-1] % size, 0, -error.shape[-2] % size)):
        dx, dy, miss = (F.pad(x, spare, mode="replicate") for x in (dx, dy, miss))
    doubt = miss.square().add_(0.06**2)
    wx, wy = dx / doubt, dy / doubt
    xx, xy, yy, xe, ye = _pooled([(wx, dx), (wx, dy), (wy, dy), (wx, miss), (wy, miss)], size).split(1, 1)
    cell = _cell(target)
    u, v = (resize(flow, xx.shape[-2:]) / cell).split(1, 1)
    xx, yy = xx + 1e-3, yy + 1e-3
    system = _mean(torch.cat([xx, xy, yy, xx * u + xy * v - xe, xy * u + yy * v - ye], 1), 3)
    xx, xy, yy, bx, by = (system + 0.08 * _mean(system, 7)).split(1, 1)
    flow = torch.cat([yy * bx - xy * by, xx * by - xy * bx], 1) / (xx * yy - xy * xy) * cell
    return _bridged(flow, _matching_rows(target, moved, error))


def estimate(target: list[Tensor], guides: list[Tensor]) -> Tensor:
    """Flow from a target to each guide, given their pyramids. Leaving out the finest levels makes it coarser.

    Returns:
        (guides, 2, rows, columns) on a coarse grid, for `warp`.
    """
    flow = _search(target[-1], guides[-1])
    for level in range(-1, -1 - len(target), -1):
        pair = target[level], guides[level]
        if level > -len(target) and level in (-2, -3):
            flow = _propagate(*pair, resize(flow, target[level + 1].shape[-2:]))
        for _ in range(STEPS[level]):
            flow = _refine(*pair, flow, POOLING[level])
    return flow
