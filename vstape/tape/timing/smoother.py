"""The smoother: takes slow bends out of a run of pictures together.

Real motion changes little from one picture to the next, or from one row to the next, and a bend does both. Solving
for a whole run lets sound pictures at the ends of a burst straighten its middle. It only weighs what was measured.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange
from numpy.typing import NDArray
from torch import Tensor, nn

from vstape.runtime.layers.modules import Convolution, Dense
from vstape.tape.picture import Picture
from vstape.tape.timing.differences import Difference, Fit, each
from vstape.tape.timing.links import ACROSS, COLUMNS, DOWN, LINES
from vstape.tape.timing.mixer import bounded_exp
from vstape.video.lines import Timing

ROUNDS = 3
MOTION = tuple(Difference(order, lag) for order in (0, 1) for lag in (0, 1, 4))
"""The differences of true motion that tend to be small."""
BEND = Difference(0, 0), Difference(0, 1), Difference(1, 0), Difference(1, 1)
"""The same for what the aligner left."""
WHOLE = Difference(0, 0), Difference(0, 1)
"""And for the whole shift."""
TERMS = (*(Difference(order + 1, lag) for order, lag in MOTION), *BEND, *WHOLE)
CELL_CUES, ROW_CUES = 3 * len(MOTION) + 3, 5 * len(MOTION) + 9
REACHES = (1, 1), (2, 3), (1, 9)
"""Pictures and rows."""
SPAN = 4
"""Columns over which roll is measured."""
FIXED = 1e5

# The numbers below bring inputs and outputs to about unit size. Trained weights depend on every one.
LEAST_SIZE, SIZE_OFFSET = 0.01, 1.0
NOISE, LEAST_VARIANCE, SLOPE_GAIN, STRAY = 0.002, 0.004, 20, 0.1
WEIGHT_RANGE, WEIGHT_SOFTNESS, ROBUSTNESS = 9, 4, 0.1
USUAL_WEIGHTS = torch.tensor([0.01, 0.3, 0.1, 0.03, 0.3, 0.1, 0.1, 1, 0.02, 0.1, 0.02, 0.05])
TOP_ROWS, BOTTOM_ROWS = 8, 3


class Run(NamedTuple):
    """Consecutive pictures, one after another on each first axis."""

    cells: Tensor
    """`links.measure` from the picture before, or zeros if that is of another shot."""
    made: Tensor
    """The shift that each line has had."""
    movable: Tensor
    line_height: Tensor
    """In pixels, with `cell_width` alike. Each is one number."""
    cell_width: Tensor

    @staticmethod
    def of(cells: Sequence[NDArray], timings: Sequence[Timing], movable: Sequence[bool], like: Picture) -> Run:
        parts = cells, [timing.shifts for timing in timings], movable, 1 + like.is_field, like.luma.shape[1] / COLUMNS
        return Run(*(torch.from_numpy(np.array(part, np.float32)) for part in parts))

    def backwards(self) -> Run:
        cells = self.cells.flip(0).roll(1, 0)
        cells[:, [ACROSS, DOWN]] *= -1
        return self._replace(cells=cells, made=self.made.flip(0), movable=self.movable.flip(0))


def _size(x: Tensor) -> Tensor:
    return (x.abs() + LEAST_SIZE).log() / 2 + SIZE_OFFSET


def _middle(values: Tensor, weights: Tensor) -> Tensor:
    """Along the last axis: between the weighted mean and median."""
    shares = weights
    for _ in range(4):
        middle = (shares * values).sum(-1, keepdim=True) / shares.sum(-1, keepdim=True)
        shares = weights / ((values - middle).abs() + STRAY)
    return middle


class _Block(nn.Module):
    """Mixes each row with those near it, with the rest of its picture, and with the same row of the others."""

    def __init__(self, width: int, reach: tuple[int, int]) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.near = Convolution(width, width, 3, padding=reach, dilation=reach)
        self.picture = nn.Conv1d(width, width, 3, padding=1)
        self.row = Dense(width, width)
        self.out = Dense(width, width)

    def forward(self, state: Tensor) -> Tensor:
        x = self.norm(state)
        near = self.near(x[None].movedim(3, 1))[0].movedim(0, 2)
        return state + self.out((near + self.picture(x.mean(1).T).T[:, None] + self.row(x.mean(0))).relu())


@dataclass(frozen=True)
class SmootherConfig:
    width: int = 32


class Smoother(nn.Module):
    def __init__(self, config: SmootherConfig) -> None:
        super().__init__()
        width, narrow = config.width, config.width // 2
        self.cells = Dense(CELL_CUES, narrow)
        self.around = Dense(2 * narrow, narrow)
        self.attend = Dense(narrow, len(MOTION))
        self.rows = Dense(narrow + ROW_CUES, width)
        self.errors = Dense(len(TERMS), width)
        self.blocks = nn.Sequential(*(_Block(width, reach) for reach in REACHES), nn.LayerNorm(width))
        self.trust = Dense(width, len(TERMS))
        with torch.no_grad():
            self.trust.weight.mul_(0.1)

    def _motion(self, run: Run) -> tuple[Tensor, Tensor]:
        """Each row's differences of motion, from the columns where they look true, and cues to their worth."""
        across, down, slope, miss = run.cells.unbind(1)
        down, y = down * run.line_height, torch.arange(down.shape[1]).to(down)[:, None] - down.shape[1] / 2
        # Line shifts leave the vertical flow alone, so it shows the camera's true roll and unsteadiness.
        roll = (down[..., SPAN:] - down[..., :-SPAN]).flatten(1).median(1).values[:, None, None] / SPAN
        across, down = each(MOTION, across + roll * y * LINES * run.line_height / run.cell_width), each(MOTION, down)
        precision = 1 / each(MOTION, (NOISE / (slope + NOISE / 4)).square() + LEAST_VARIANCE, 1)
        stray, side = across - _middle(across, precision), torch.linspace(-1, 1, COLUMNS).to(down).pow(4)
        own = torch.stack([_size(slope * SLOPE_GAIN), _size(miss / (slope + NOISE)), side.expand_as(slope)], 2)
        state = self.cells(torch.cat([_size(stray), _size(down), _size(across), own], 2).mT).relu()
        around = F.avg_pool2d(state.movedim(3, 1), (7, 1), 1, (3, 0)).movedim(1, 3)
        state = self.around(torch.cat([state, around + state.mean(0)], 3)).relu()

        weights = bounded_exp(self.attend(state), WEIGHT_RANGE, WEIGHT_SOFTNESS).mT * precision / (stray.abs() + STRAY)
        shares = weights / weights.sum(3, keepdim=True)
        targets = (shares * across).sum(3)
        spread, rise = (shares * (across - targets[..., None]).abs()).sum(3), (shares * down).sum(3)
        cues = [_size(spread), _size(rise), _size(targets), _size(weights.sum(3).rsqrt()), state.mean(2)]
        return targets, torch.cat(cues, 2)

    def both_ways(self, run: Run) -> Tensor:
        """The bends. The network's whims differ when time runs backwards, and partly cancel."""
        return (self(run)[-1] + self(run.backwards())[-1].flip(0)) / 2

    def forward(self, run: Run) -> list[Tensor]:
        """(picture, line) bends, once for each round of reweighting."""
        targets, cues = self._motion(run)
        lines = rearrange(run.made, "n (row line) -> n row line", line=LINES)
        made, ragged, y = lines.mean(2), lines.diff().abs().mean(2), torch.arange(lines.shape[1]).to(lines)
        linked, movable = run.cells.flatten(1).any(1)[:, None].expand_as(made).to(made), run.movable[:, None]
        known = [_size(made), _size(ragged), _size(ragged.median(1, True).values), _size(made.abs().mean(1, True))]
        known += [linked, movable, run.line_height - 1, (-y / TOP_ROWS).exp(), ((y - len(y)) / BOTTOM_ROWS).exp()]
        as_captured = _size(targets + each(TERMS[: len(MOTION)], made))
        context = self.rows(torch.cat([cues, as_captured, torch.stack(torch.broadcast_tensors(*known), 2)], 2))

        targets = torch.cat([targets, each(BEND, 0 * made), -each(WHOLE, made)], 2)
        # A difference in time needs every link that it spans.
        spans = [Difference(max(order - 1, 0), 0).of(linked, 1) >= order for order, _ in TERMS]
        exists = torch.stack([span & (y >= lag) for span, (_, lag) in zip(spans, TERMS, strict=True)], 2)
        held = FIXED * (1 - movable[..., None]) * (torch.arange(len(TERMS)) == len(MOTION)).to(made)
        state, bend, results = torch.zeros_like(context), torch.zeros_like(made), []
        for _ in range(ROUNDS):
            errors = (targets - each(TERMS, bend)).detach().abs() * exists
            state = self.blocks(state + context + self.errors(_size(errors)))
            weights = bounded_exp(self.trust(state), WEIGHT_RANGE, WEIGHT_SOFTNESS) * USUAL_WEIGHTS.to(made)
            bend = Fit.apply(targets, weights * exists / (errors + ROBUSTNESS) + held, TERMS)
            results.append(F.interpolate(bend[:, None], scale_factor=LINES, mode="linear")[:, 0] * movable)
        return results
