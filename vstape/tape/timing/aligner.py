"""The line aligner: a network that decides which measurements to trust, and a solver that reconciles them.

It can only weigh what was measured, and moves whole lines, so it cannot invent detail.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vstape.tape.picture import Guide, Picture
from vstape.tape.timing import evidence
from vstape.tape.timing.evidence import CUES, LAGS, TRACKS
from vstape.tape.timing.mixer import Mixer
from vstape.tape.timing.solver import TERMS, bias_basis, solve

ROUNDS = 3
PASSES = 3
SETTLED = 0.2
"""A second pass that moves lines by less than this, on average, is the last."""
ERRORS = TRACKS + len(LAGS) * (TRACKS + 1)
STILL = 0.06


def settled(shifts: Tensor) -> Tensor:
    """Drop the tiniest shifts, so that sound lines are not resampled."""
    return shifts * (shifts.abs() / STILL - 1).clamp(0, 1)


class Aligner(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.cues = nn.Linear(CUES, width)
        self.errors = nn.Linear(2 * ERRORS + 2 * TRACKS, width)
        self.blocks = nn.Sequential(*(Mixer(width, reach) for reach in (1, 2, 4, 11, 30)), nn.LayerNorm(width))
        self.trust = nn.Linear(width, ERRORS)
        self.stiffness = nn.Linear(width, TRACKS * TERMS)

    def forward(self, measured: Tensor) -> list[Tensor]:
        """Turn a batch of evidence into (batch, line) shifts, once for each round of reweighting."""
        shifts, tracks, exists, steps, stepping, cues = evidence.split(measured)
        basis = bias_basis(measured.shape[-1], measured.device)
        # The last track says that nothing moved, and has no bias.
        held = torch.arange(TRACKS, device=measured.device)[:, None] == TRACKS - 1
        biases = F.pad((tracks - shifts).median(-1, keepdim=True).values * ~held, (0, TERMS - 1))
        usable = torch.cat([exists, *(part for step in stepping.split(1, 1) for part in (exists, step))], 1)
        context = self.cues(cues.mT)
        state, results = torch.zeros_like(context), []

        for _ in range(ROUNDS):
            shifts, biases = shifts.detach(), biases.detach()
            misses = tracks - biases @ basis - shifts
            groups = [misses]
            for i, lag in enumerate(LAGS):
                groups += [misses - misses.roll(lag, -1), steps[:, i, None] - shifts + shifts.roll(lag, -1)]
            errors = torch.cat(groups, 1) * usable
            sizes = (errors.abs() + 0.03).log()
            drifts = (biases[..., :2].abs() + 0.05).log().flatten(1)[..., None].expand(-1, -1, basis.shape[1])
            seen = torch.cat([sizes * usable, (errors * 2).asinh(), drifts], 1) / 2
            state = self.blocks(state + context + self.errors(seen.mT))

            # Dividing by the error's size makes even an untrained network a robust estimator.
            weights = (7 * (self.trust(state).mT / 3).tanh()).exp() * usable / (errors.abs() + 0.3)
            stiffness = (2 + 9 * (self.stiffness(state.mean(1)) / 3).tanh()).exp().view_as(biases) + 1e9 * held
            sections = [TRACKS, *[TRACKS + 1] * len(LAGS)]
            direct, *stepped = zip(errors.split(sections, 1), weights.split(sections, 1), strict=True)
            change, bias_change = solve(*direct, stepped, basis, biases, stiffness)
            shifts, biases = shifts + change[:, None], biases + bias_change
            results.append(shifts[:, 0])
        return results

    def passes(self, raw: Picture, neighbours: list[Guide], references: list[Guide]) -> Iterator[tuple[Tensor, Tensor]]:
        """Measure and solve repeatedly, each time on a straighter picture. Yields the evidence and the shifts."""
        guides: list[Guide | None] = [*[*neighbours, None, None][:2], *[*references, None, None][:2]]
        current = raw
        for count in range(PASSES):
            measured = evidence.gather(raw, current, guides, first=count == 0)
            shifts = self(measured[None])[-1][0].clamp(-2 * evidence.REACH, 2 * evidence.REACH)
            yield measured, settled(shifts)
            if count == PASSES - 1 or (count and (shifts - current.shifts).abs().mean() < SETTLED):
                return
            current = Picture.of(raw.picture[:1], raw.fields, shifts)
