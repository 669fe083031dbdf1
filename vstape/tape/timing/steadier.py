"""The steadier: tells the slow bends that the aligner left from real motion.

The aligner sees one number a line from each guide, and its neighbours are still bent. This sees where in the picture
the motion is, and neighbours that have been straightened. It too only weighs what was measured.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vstape.runtime.layers.modules import Convolution, Dense
from vstape.tape.picture import NEIGHBOURS
from vstape.tape.timing.bend import fit_bend
from vstape.tape.timing.mixer import Mixer, bounded_exp
from vstape.tape.timing.solver import TERMS

ROUNDS = 2
SPAN = 6
"""Columns over which zoom and roll are measured."""
FARTHEST = 16
"""Frames. Motion is not steady for longer, so more distant references count as this far."""
CELL_CUES, ROW_CUES, ERROR_KINDS = 13, 13, 4
REACHES = 1, 2, 6

# The numbers below bring inputs and outputs to about unit size. Trained weights depend on every one.
SOFT_GAIN, LEAST_SIZE, SIZE_OFFSET = 3, 0.02, 0.7
WEIGHT_RANGE, WEIGHT_SOFTNESS = 6, 4
LEAST_TEXTURE, TEXTURE_SCALE, TEXTURE_OFFSET = 0.0005, 1.5, 3.3
LEAST_CONTRAST, MISS_GAIN, CAMERA_GAIN = 0.002, 30, 10
ATTENTION_GAIN, SHARPNESS_GAIN = 2, 1.5
LEAST_DOUBT, DOUBT_BY_SPREAD, DOUBT_BY_SIZE = 0.18, 4, 0.3
USUAL_WEIGHT, USUAL_STIFFNESS, STIFFNESS_GAIN = 0.1, 0.5, 1.5
TOP_ROWS, CORRECTION_SOFTNESS = 4, 4


def _soft(x: Tensor) -> Tensor:
    return (x * SOFT_GAIN).asinh() / 2


def _size(x: Tensor) -> Tensor:
    return (x.abs() + LEAST_SIZE).log() / 2 + SIZE_OFFSET


def _weight(x: Tensor) -> Tensor:
    return bounded_exp(x, WEIGHT_RANGE, WEIGHT_SOFTNESS)


def _median(x: Tensor) -> Tensor:
    return x.flatten(-2).median(-1).values[..., None, None]


def _stacked(cues: list[Tensor]) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*cues), -1)


def _pooled(state: Tensor, exists: Tensor) -> Tensor:
    """The mean over the guides that there are."""
    return (state * exists).sum(1, keepdim=True) / exists.sum(1, keepdim=True).clamp(min=1)


class _GuideMixer(Mixer):
    """Also mixes each guide's row with the same row of the others."""

    def __init__(self, width: int, reach: int) -> None:
        super().__init__(width, reach)
        self.others = Dense(width, width)

    def forward(self, state: Tensor, exists: Tensor) -> Tensor:  # type: ignore[override]
        x = self.norm(state)
        return state + self.out((self.mixed(x) + self.others(_pooled(x, exists))).relu())


@dataclass(frozen=True)
class SteadierConfig:
    width: int = 48


class Steadier(nn.Module):
    def __init__(self, config: SteadierConfig) -> None:
        super().__init__()
        width, narrow = config.width, config.width // 3
        self.cells = Dense(CELL_CUES, narrow)
        self.common = Dense(narrow, narrow)
        self.around = Convolution(narrow, narrow, 3, padding=1)
        self.attend = Dense(narrow, 1)
        self.rows = Dense(2 * narrow + ROW_CUES, width)
        self.errors = Dense(2 * ERROR_KINDS, width)
        self.blocks = nn.ModuleList(_GuideMixer(width, reach) for reach in REACHES)
        self.norm = nn.LayerNorm(width)
        self.trust = Dense(width, 2 + TERMS)
        self.priors = Dense(width, 2 + TERMS)
        with torch.no_grad():
            # A start that does harm collapses to doing nothing, and is slow to recover.
            self.trust.weight.mul_(0.1)
            self.priors.weight.mul_(0.1)

    def _tracks(self, cells: Tensor, aspect: Tensor, exists: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each guide's displacement of each row, from the columns that look like background, its spread, and cues."""
        texture, (across, down, miss) = cells[:, :1], cells[:, 1:].unbind(2)
        y, x = (torch.arange(count, device=cells.device) - (count - 1) / 2 for count in cells.shape[-2:])
        # Line shifts leave the vertical flow alone, so it shows the camera's true roll.
        zoom, roll = (_median(part[..., SPAN:] - part[..., :-SPAN]) / SPAN for part in (across, down))
        shifts = zoom * x - across - roll * aspect * y[:, None]
        rise = down - (roll * x + zoom * aspect * y[:, None])
        stray, rise = shifts - shifts.median(-1, keepdim=True).values, rise - _median(rise)
        sharpness = (texture + LEAST_TEXTURE).log() / TEXTURE_SCALE + TEXTURE_OFFSET
        seen = [_soft(stray), _size(stray), _size(rise), _size(down), _size(shifts), _soft(shifts)]
        relative_miss = miss / (texture[:, :, 2] + LEAST_CONTRAST)
        seen += [_size(shifts - _median(shifts)), _size(relative_miss) * 2, _size(miss * MISS_GAIN)]
        state = self.cells(_stacked([*seen, *sharpness.unbind(2), (x / x[-1]) ** 4])).relu()
        state = state + self.common(_pooled(state, exists[..., None]))
        state = (state + self.around(state.flatten(0, 1).movedim(3, 1)).movedim(1, 3).view_as(state)).relu()

        attention = self.attend(state)[..., 0] * ATTENTION_GAIN
        shares = (attention + sharpness[:, :, 0] * SHARPNESS_GAIN - _size(stray)).softmax(-1)
        tracks = (shares * shifts).sum(-1)
        spread = (shares * (shifts - tracks[..., None]).abs()).sum(-1)
        cues = _stacked([_size(spread), _size(zoom[..., 0] * CAMERA_GAIN), _size(roll[..., 0] * CAMERA_GAIN)])
        return tracks, spread, torch.cat([(shares[..., None, :] @ state)[..., 0, :], state.mean(-2), cues], -1)

    def forward(self, cells: Tensor, rows: Tensor) -> list[Tensor]:
        """Turn a batch of `drift.gather`'s results into (batch, row) bends, once for each round of reweighting."""
        made, sizes, ragged, offsets, aspect = rows.unbind(2)
        offsets = offsets[:, 1:, :1].clamp(-FARTHEST, FARTHEST)
        exists = (offsets[..., None] != 0).float()
        tracks, spread, cues = self._tracks(cells, aspect[:, :1, :1, None], exists)
        slot, y = (torch.arange(count, device=tracks.device) for count in tracks.shape[1:])
        known = [part for each in (_soft(made), _size(sizes), _size(ragged)) for part in (each[:, :1], each[:, 1:])]
        known += [offsets.abs().clamp(min=1).log(), (-y / TOP_ROWS).exp(), (y - len(y)).exp()]
        state = self.rows(torch.cat([cues, _stacked([*known, (slot[:, None] >= NEIGHBOURS).float()])], -1))
        doubt = (LEAST_DOUBT + DOUBT_BY_SPREAD * spread + DOUBT_BY_SIZE * tracks.abs()).detach()

        bend, left, results = torch.zeros_like(tracks[:, 0]), tracks - tracks.median(-1, keepdim=True).values, []
        for _ in range(ROUNDS):
            errors = _stacked([left, tracks - bend[:, None], tracks + made[:, :1], bend[:, None]]).detach()
            state = state + self.errors(torch.cat([_soft(errors), _size(errors)], -1))
            for block in self.blocks:
                state = block(state, exists)
            final = self.norm(state)
            own, shared = self.trust(final), self.priors(_pooled(final, exists))
            weights = USUAL_WEIGHT * _weight(own[..., 0]) * exists[..., 0] / (doubt + left.detach().abs())
            stiffness = USUAL_STIFFNESS * _weight(
                torch.cat([own[..., 2:], shared[..., 2:]], 1).mean(2) * STIFFNESS_GAIN
            )
            # The aligner may have bent a guide that was straight.
            corrected = tracks - (own[..., 1] / CORRECTION_SOFTNESS).tanh() * made[:, 1:]
            bend, left = fit_bend(corrected, weights, offsets[..., 0], _weight(shared[:, 0, :, :2]), stiffness)
            results.append(bend)
        return results
