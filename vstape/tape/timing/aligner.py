"""The line aligner: a network that decides which measurements to trust, and a solver that reconciles them.

It can only weigh what was measured, and moves whole lines, so it cannot invent detail.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vstape.runtime.layers.modules import Dense
from vstape.tape.timing.evidence import CUES, TRACKS, UNMOVED, Evidence
from vstape.tape.timing.mixer import Mixer, bounded_exp
from vstape.tape.timing.solver import BIASES, ERRORS, TERMS, Fit, residuals

ROUNDS = 3
GENTLE_ROUNDS, GENTLE = 2, 0.6
"""Outside training, so many are enough where lines move by under this many pixels, on average."""
REACHES = 1, 2, 4, 11, 30
LEAST_ERROR, LEAST_BIAS = 0.03, 0.05
"""Pixels, added before taking logarithms."""
ROBUSTNESS = 0.3
"""Dividing by an error's size plus this makes even an untrained network a robust estimator."""
TRUST_RANGE, STIFFNESS_RANGE, USUAL_STIFFNESS = 7, 9, 2
"""As logarithms."""
SOFTNESS = 3
RIGID = np.repeat(np.arange(TRACKS) == UNMOVED, TERMS) * np.float32(1e9)
"""The track that says that nothing moved has no bias."""


@dataclass(frozen=True)
class AlignerConfig:
    width: int = 80


class Aligner(nn.Module):
    def __init__(self, config: AlignerConfig) -> None:
        super().__init__()
        width = config.width
        self.cues = Dense(CUES, width)
        self.errors = Dense(2 * ERRORS + 2 * TRACKS, width)
        self.blocks = nn.Sequential(*(Mixer(width, reach) for reach in REACHES), nn.LayerNorm(width))
        self.trust = Dense(width, ERRORS)
        self.stiffness = Dense(width, BIASES)

    def forward(self, evidence: Evidence[NDArray]) -> list[Tensor]:
        """Turn a batch of evidence into (batch, line) shifts, once for each round of reweighting."""
        shifts, tracks, exists, steps, cues = evidence
        count, lines = shifts.shape
        biases = np.zeros((count, TRACKS, TERMS), np.float32)
        biases[:, :UNMOVED, 0] = np.partition(tracks[:, :UNMOVED] - shifts[:, None], lines // 2)[..., lines // 2]
        like = self.cues.weight
        context = self.cues(torch.from_numpy(cues).to(like).mT)
        state, results = torch.zeros_like(context), []

        for _ in range(ROUNDS):
            errors, usable = residuals(tracks, exists, steps, shifts, biases)
            signed, present, drifts = (
                torch.from_numpy(part).to(like.device) for part in (errors, usable, biases[..., :2])
            )
            sizes, drifts = signed.abs(), (drifts.abs() + LEAST_BIAS).log().view(count, 1, -1).expand(-1, lines, -1)
            # Torch's own asinh is not vectorised.
            asinh = (2 * sizes + (4 * sizes.square() + 1).sqrt()).log().copysign(signed)
            seen = torch.cat([(sizes + LEAST_ERROR).log() * present, asinh, drifts], 2) / 2
            state = self.blocks(self.errors(seen.to(like), state + context))

            weights = bounded_exp(self.trust(state).float(), TRUST_RANGE, SOFTNESS) * present / (sizes + ROBUSTNESS)
            stiffness = bounded_exp(self.stiffness(state.mean(1)).float(), STIFFNESS_RANGE, SOFTNESS) * np.exp(
                USUAL_STIFFNESS
            )
            change, bias_change = Fit.apply(
                weights.cpu(), stiffness.cpu() + torch.from_numpy(RIGID), errors, biases.reshape(count, -1)
            )
            results.append(change + torch.from_numpy(shifts))
            shifts, biases = results[-1].numpy(force=True), biases + bias_change.numpy(force=True).reshape(biases.shape)
            if len(results) == GENTLE_ROUNDS and not self.training and np.abs(shifts).mean(1).max() < GENTLE:
                break
        return results
