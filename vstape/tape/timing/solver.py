"""Weighted least squares over all the lines of a picture at once.

The unknowns are each line's shift and each track's bias. The errors, in order, are each track's; then for each lag,
the change in each track's over that lag, and the step's.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vstape.runtime.kernels import inlined, kernel
from vstape.tape.timing.evidence import LAGS, TRACKS

DAMPING = 1e-3
TERMS = 3
BIASES = TRACKS * TERMS
ERRORS = TRACKS + len(LAGS) * (TRACKS + 1)


@inlined
def basis(y: int, lines: int) -> tuple[float, float, float]:
    """A constant, a slope and a difference between alternate lines, which is what camera motion looks like."""
    return 1.0, 2 * y / lines - 1, y % 2 - 0.5


@kernel
def bias_basis(lines: int) -> NDArray:
    """(`TERMS`, line)."""
    terms = np.empty((TERMS, lines))
    for y in range(lines):
        terms[0, y], terms[1, y], terms[2, y] = basis(y, lines)
    return terms


@inlined
def _lag(error: int) -> int:
    return (error - TRACKS) // (TRACKS + 1) + 1


@kernel
def residuals(
    tracks: NDArray, exists: NDArray, steps: NDArray, shifts: NDArray, biases: NDArray
) -> tuple[NDArray, NDArray]:
    """The errors that shifts and biases leave, and whether each exists: (batch, line, `ERRORS`)."""
    count, lines = shifts.shape
    errors, usable = np.empty((count, lines, ERRORS), np.float32), np.ones((count, lines, ERRORS), np.float32)
    for n in range(count):
        for y in range(lines):
            _, slope, alternate = basis(y, lines)
            for track in range(TRACKS):
                bias = biases[n, track, 0] + biases[n, track, 1] * slope + biases[n, track, 2] * alternate
                errors[n, y, track] = (tracks[n, track, y] - bias - shifts[n, y]) * exists[n, track, y]
                usable[n, y, track] = exists[n, track, y]
        for y in range(lines):
            for index, lag in enumerate(LAGS):
                first = TRACKS + index * (TRACKS + 1)
                for track in range(TRACKS):
                    errors[n, y, first + track] = errors[n, y, track] - errors[n, y - lag, track]
                    usable[n, y, first + track] = exists[n, track, y]
                errors[n, y, first + TRACKS] = steps[n, index, y] - shifts[n, y] + shifts[n, y - lag]
    return errors, usable


@kernel
def _substitute(bands: NDArray, columns: NDArray) -> None:
    """Factorise a system with two bands under its diagonal, and solve for each column, all in place."""
    lines, count = columns.shape
    for y in range(lines):
        pivot, near, far = bands[y, 0], bands[y, 1], bands[y, 2]
        bands[y, 1], bands[y, 2] = near / pivot, far / pivot
        if y + 2 < lines:
            bands[y + 2, 0] -= far * far / pivot
            bands[y + 1, 1] -= near * far / pivot
        if y + 1 < lines:
            bands[y + 1, 0] -= near * near / pivot
        for lag in range(1, min(3, lines - y)):
            for i in range(count):
                columns[y + lag, i] -= bands[y, lag] * columns[y, i]
    for y in range(lines - 1, -1, -1):
        for i in range(count):
            columns[y, i] /= bands[y, 0]
        for lag in range(1, min(3, lines - y)):
            for i in range(count):
                columns[y, i] -= bands[y, lag] * columns[y + lag, i]


@kernel
def _solve(weights: NDArray, stiffness: NDArray, pulls: NDArray, bias_pulls: NDArray) -> tuple[NDArray, NDArray]:
    """Solve one picture's normal equations. The few biases touch every line, so a Schur complement removes them."""
    lines = len(weights)
    bands, columns, small = np.zeros((lines, 3)), np.empty((lines, BIASES + 1)), np.zeros((BIASES, BIASES + 1))
    for y in range(lines):
        terms, columns[y, BIASES] = basis(y, lines), pulls[y]
        bands[y, 0] += DAMPING
        for track in range(TRACKS):
            bands[y, 0] += weights[y, track]
            for i in range(TERMS):
                columns[y, track * TERMS + i] = weights[y, track] * terms[i]
                for j in range(TERMS):
                    small[track * TERMS + i, track * TERMS + j] += weights[y, track] * terms[i] * terms[j]
        for error in range(TRACKS, ERRORS):
            lag = _lag(error)
            if y >= lag:
                bands[y, 0] += weights[y, error]
                bands[y - lag, 0] += weights[y, error]
                bands[y - lag, lag] -= weights[y, error]
    coupling = columns.copy()
    _substitute(bands, columns)
    for i in range(BIASES):
        row = small[i]
        row[i] += stiffness[i] + DAMPING
        row[BIASES] = bias_pulls[i]
        for y in range(lines):
            share, solved = coupling[y, i], columns[y]
            for j in range(BIASES + 1):
                row[j] -= share * solved[j]
    for i in range(BIASES):
        for other in range(BIASES):
            share = small[other, i] / small[i, i] * (other != i)
            for j in range(BIASES + 1):
                small[other, j] -= share * small[i, j]
    biases, shifts = np.empty(BIASES), np.empty(lines)
    for i in range(BIASES):
        biases[i] = small[i, BIASES] / small[i, i]
    for y in range(lines):
        shifts[y] = columns[y, BIASES]
        for i in range(BIASES):
            shifts[y] -= columns[y, i] * biases[i]
    return shifts, biases


@kernel
def _fit(errors: NDArray, weights: NDArray, stiffness: NDArray, biases: NDArray) -> tuple[NDArray, NDArray]:
    lines = len(errors)
    pulls, bias_pulls = np.zeros(lines), np.empty(BIASES)
    for i in range(BIASES):
        bias_pulls[i] = -stiffness[i] * biases[i]
    for y in range(lines):
        terms = basis(y, lines)
        for error in range(ERRORS):
            pull = weights[y, error] * errors[y, error]
            if error < TRACKS:
                pulls[y] += pull
                for i in range(TERMS):
                    bias_pulls[error * TERMS + i] += pull * terms[i]
            elif y >= _lag(error):
                pulls[y] += pull
                pulls[y - _lag(error)] -= pull
    return _solve(weights, stiffness, pulls, bias_pulls)


@kernel
def _effect(shifts: NDArray, biases: NDArray) -> NDArray:
    """What a change to the unknowns takes from each error."""
    lines = len(shifts)
    effect = np.zeros((lines, ERRORS))
    for y in range(lines):
        terms = basis(y, lines)
        for error in range(ERRORS):
            if error < TRACKS:
                effect[y, error] = shifts[y]
                for i in range(TERMS):
                    effect[y, error] += biases[error * TERMS + i] * terms[i]
            elif y >= _lag(error):
                effect[y, error] = shifts[y] - shifts[y - _lag(error)]
    return effect


def _stacked(results: list[tuple[NDArray, NDArray]]) -> tuple[Tensor, Tensor]:
    first, second = (torch.from_numpy(np.array(part, np.float32)) for part in zip(*results, strict=True))
    return first, second


class Fit(torch.autograd.Function):
    """The changes to a batch's shifts and biases that best fit its errors. Only the shifts have a gradient."""

    @staticmethod
    def forward(
        ctx: Any, weights: Tensor, stiffness: Tensor, errors: NDArray, biases: NDArray
    ) -> tuple[Tensor, Tensor]:
        ctx.problems = list(zip(errors, weights.numpy(force=True), stiffness.numpy(force=True), biases, strict=True))
        ctx.solutions = [_fit(*problem) for problem in ctx.problems]
        return _stacked(ctx.solutions)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        results = []
        for problem, solution, gradient in zip(ctx.problems, ctx.solutions, gradients[0].double().numpy(), strict=True):
            errors, weights, stiffness, biases = problem
            adjoint = _solve(weights, stiffness, gradient, np.zeros(BIASES))
            results.append((_effect(*adjoint) * (errors - _effect(*solution)), -adjoint[1] * (biases + solution[1])))
        return *_stacked(results), None, None
