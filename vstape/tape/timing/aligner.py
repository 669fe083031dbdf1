"""The line aligner: a network that decides which measurements to trust, and a solver that reconciles them.

It can only weigh what was measured, and moves whole lines, so it cannot invent detail.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vstape.runtime.kernels import kernel
from vstape.runtime.layers.modules import Dense, Norm, Values, mean_line
from vstape.tape.timing.evidence import CUES, TRACKS, UNMOVED, Evidence
from vstape.tape.timing.mixer import Mixer, bounded_exp
from vstape.tape.timing.solver import BIASES, ERRORS, TERMS, Fit, residuals
from vstape.video.planes import median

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


@kernel
def _first_biases(tracks: NDArray, shifts: NDArray) -> NDArray:
    biases = np.zeros((len(shifts), TRACKS, TERMS), np.float32)
    for n, track in np.ndindex(len(shifts), UNMOVED):
        biases[n, track, 0] = -median(shifts[n] - tracks[n, track])
    return biases


def _described(errors: NDArray, usable: NDArray, biases: NDArray) -> tuple[NDArray, NDArray]:
    """What the network is shown of each line's errors, and the weights that it multiplies."""
    (count, lines, _), sizes = errors.shape, np.abs(errors)
    seen = np.empty((count, lines, 2 * ERRORS + 2 * TRACKS), np.float32)
    seen[..., :ERRORS] = np.log(sizes + LEAST_ERROR) * usable
    # NumPy's own asinh is not vectorised.
    seen[..., ERRORS : 2 * ERRORS] = np.copysign(np.log(2 * sizes + np.sqrt(4 * sizes * sizes + 1)), errors)
    seen[..., 2 * ERRORS :] = np.log(np.abs(biases[..., :2]) + LEAST_BIAS).reshape(count, 1, -1)
    return seen / 2, usable / (sizes + ROBUSTNESS)


class Aligner(nn.Module):
    def __init__(self, config: AlignerConfig) -> None:
        super().__init__()
        width = config.width
        self.cues = Dense(CUES, width)
        self.errors = Dense(2 * ERRORS + 2 * TRACKS, width)
        self.blocks = nn.Sequential(*(Mixer(width, reach) for reach in REACHES), Norm(width))
        self.trust = Dense(width, ERRORS)
        self.stiffness = Dense(width, BIASES)

    def forward(self, evidence: Evidence[NDArray]) -> list[Tensor]:
        """Turn a batch of evidence into (batch, line) shifts, once for each round of reweighting."""
        shifts, tracks, exists, steps, cues = evidence
        count, biases, device = len(shifts), _first_biases(tracks, shifts), self.cues.weight.device

        def given(array: NDArray) -> Values:
            return array if self.cues.packed else torch.from_numpy(array).to(device)

        context, state, results = self.cues(given(cues).mT), 0, []
        for _ in range(ROUNDS):
            errors, usable = residuals(tracks, exists, steps, shifts, biases)
            seen, robust = _described(errors, usable, biases)
            state = self.blocks(self.errors(given(seen), context + state))
            trust, firmness = (
                torch.as_tensor(each).float() for each in (self.trust(state), self.stiffness(mean_line(state)))
            )
            weights = bounded_exp(trust, TRUST_RANGE, SOFTNESS).cpu() * torch.from_numpy(robust)
            stiffness = bounded_exp(firmness[:, 0], STIFFNESS_RANGE, SOFTNESS) * np.exp(USUAL_STIFFNESS)
            change, bias_change = Fit.apply(
                weights, stiffness.cpu() + torch.from_numpy(RIGID), errors, biases.reshape(count, -1)
            )
            results.append(change + torch.from_numpy(shifts))
            shifts, biases = results[-1].numpy(force=True), biases + bias_change.numpy(force=True).reshape(biases.shape)
            if len(results) == GENTLE_ROUNDS and not self.training and np.abs(shifts).mean(1).max() < GENTLE:
                break
        return results
