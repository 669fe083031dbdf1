"""Weighted least squares for a (picture, row) grid, given targets for its differences in time and height."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from vstape.runtime.kernels import kernel

DAMPING = 1e-4


class Difference(NamedTuple):
    """Taken `order` times from the picture before, and then from the row `lag` above unless that is 0."""

    order: int
    lag: int

    def of(self, grid: Tensor, sign: int = -1) -> Tensor:
        """Of the first two axes, with zeros before their starts. A `sign` of 1 adds the same cells instead."""
        after = (0, 0) * (grid.ndim - 2)
        for _ in range(self.order):
            grid = grid.add(F.pad(grid[:-1], (*after, 0, 0, 1, 0)), alpha=sign)
        return grid.add(F.pad(grid[:, : -self.lag], (*after, self.lag, 0)), alpha=sign) if self.lag else grid

    def taps(self) -> list[tuple[int, int, int]]:
        """`of` as the pictures back, the rows up and the factor of each cell that it reads."""
        rows = [(0, 1), (self.lag, -1)] if self.lag else [(0, 1)]
        steps = range(self.order + 1)
        return [(back, up, sign * (-1) ** back * math.comb(self.order, back)) for back in steps for up, sign in rows]


def each(differences: tuple[Difference, ...], grid: Tensor, sign: int = -1) -> Tensor:
    """Along a new third axis."""
    return torch.stack([difference.of(grid, sign) for difference in differences], 2)


@kernel
def _add_equations(bands: NDArray, weights: NDArray, taps: NDArray) -> None:
    """Unknowns run by picture and then by row, which keeps the band narrow. Its last column is the diagonal."""
    (pictures, rows), last = weights.shape, bands.shape[1] - 1
    for a in range(len(taps)):
        for b in range(len(taps)):
            first, second = taps[a, 1] * pictures + taps[a, 0], taps[b, 1] * pictures + taps[b, 0]
            for row in range(max(taps[a, 1], taps[b, 1]), rows if first <= second else 0):
                for picture in range(max(taps[a, 0], taps[b, 0]), pictures):
                    product = weights[picture, row] * taps[a, 2] * taps[b, 2]
                    bands[row * pictures + picture - first, last + first - second] += product


@kernel
def _factorise(bands: NDArray) -> None:
    """Cholesky's method, in place. LAPACK's starts threads, and is far slower when the cores are busy."""
    last = bands.shape[1] - 1
    for i in range(len(bands)):
        own = bands[i]
        for column in range(max(last - i, 0), last + 1):
            other, value = bands[i - last + column, last - column :], own[column]
            for k in range(column):
                value -= own[k] * other[k]
            own[column] = value / other[column] if column < last else math.sqrt(value)


@kernel
def _substitute(factor: NDArray, pulls: NDArray) -> NDArray:
    last = factor.shape[1] - 1
    values = np.concatenate((np.zeros(last), pulls))
    for i in range(len(factor)):
        own, near, value = factor[i], values[i:], pulls[i]
        for k in range(last):
            value -= own[k] * near[k]
        near[last] = value / own[last]
    for i in range(len(factor) - 1, -1, -1):
        own, near = factor[i], values[i:]
        near[last] = value = near[last] / own[last]
        for k in range(last):
            near[k] -= own[k] * value
    return values[last:]


def _solved(factor: NDArray, pulls: Tensor) -> Tensor:
    grid = _substitute(factor, pulls.T.double().numpy(force=True).ravel())
    return torch.from_numpy(grid.reshape(pulls.shape[::-1]).T).to(pulls.device)


class Fit(torch.autograd.Function):
    """From (picture, row, difference) targets and weights to the grid."""

    @staticmethod
    def forward(ctx: Any, targets: Tensor, weights: Tensor, differences: tuple[Difference, ...]) -> Tensor:
        (pictures, rows, _), ctx.weights, ctx.differences = targets.shape, weights.double(), differences
        bands = np.zeros((pictures * rows, max(lag * pictures + order for order, lag in differences) + 1))
        bands[:, -1] = DAMPING
        for difference, plane in zip(differences, ctx.weights.movedim(2, 0).numpy(force=True).copy(), strict=True):
            _add_equations(bands, plane, np.array(difference.taps()))
        _factorise(bands)
        # A difference's transpose is the same difference taken backwards.
        pulls = zip(differences, (ctx.weights * targets).flip(0, 1).unbind(2), strict=True)
        grid = _solved(bands, torch.stack([difference.of(pull) for difference, pull in pulls]).sum(0).flip(0, 1))
        ctx.factor, ctx.targets, ctx.grid = bands, targets, grid.clone()
        return grid.to(targets)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        pull = each(ctx.differences, _solved(ctx.factor, gradients[0]))
        errors = ctx.targets - each(ctx.differences, ctx.grid)
        return (pull * ctx.weights).to(gradients[0]), (pull * errors).to(gradients[0]), None
