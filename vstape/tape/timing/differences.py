"""Weighted least squares for a (picture, row) grid, given targets for its differences in time and height."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy import linalg, sparse
from torch import Tensor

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


@lru_cache(16)
def _operator(differences: tuple[Difference, ...], pictures: int, rows: int) -> sparse.csr_array:
    """Pictures run fastest, which keeps the normal equations in a narrow band."""

    def step(size: int, lag: int) -> sparse.csr_array:
        return sparse.csr_array(np.eye(size) - np.eye(size, k=-lag) * bool(lag))

    parts = [
        sparse.kron(step(rows, lag), sparse.linalg.matrix_power(step(pictures, 1), order)) for order, lag in differences
    ]
    return sparse.vstack(parts, "csr")


def _flat(grids: Tensor) -> np.ndarray:
    return grids.numpy(force=True).T.ravel().astype(np.float64)


class Fit(torch.autograd.Function):
    """From (picture, row, difference) targets and weights to the grid."""

    @staticmethod
    def forward(ctx: Any, targets: Tensor, weights: Tensor, differences: tuple[Difference, ...]) -> Tensor:
        operator, ctx.weights, ctx.shape = _operator(differences, *targets.shape[:2]), _flat(weights), targets.shape
        weighted = operator.T * ctx.weights
        normal = sparse.tril(weighted @ operator)
        bands = np.zeros((np.max(normal.row - normal.col, initial=0) + 1, operator.shape[1]), order="F")
        bands[normal.row - normal.col, normal.col] = normal.data
        bands[0] += DAMPING
        ctx.factor, ctx.operator = (linalg.cholesky_banded(bands, True, True, False), True), operator
        grid = linalg.cho_solve_banded(ctx.factor, weighted @ _flat(targets))
        ctx.errors = _flat(targets) - operator @ grid
        return torch.from_numpy(grid.reshape(ctx.shape[1::-1]).T).to(targets)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        pull = ctx.operator @ linalg.cho_solve_banded(ctx.factor, _flat(gradients[0]))
        targets, weights = (
            torch.from_numpy((pull * each).reshape(ctx.shape[::-1]).T).to(gradients[0])
            for each in (ctx.weights, ctx.errors)
        )
        return targets, weights, None
