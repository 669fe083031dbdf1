"""Cheap statistics of scan lines, which notice damage that CLIP's small crop hides."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

WEIGHTS = np.array([0.04, 0.04, -0.04, 0.05, 0.03, 0.03, 0], np.float32)
"""What each statistic adds to a frame's score. Chosen on simulated damage over the training clips."""
TYPICAL = -4.5
"""About the value of each statistic for a clean picture."""


def statistics(pixels: NDArray) -> NDArray:
    """Logs of how a YUV picture changes between lines, along them and in their means, and of its combing."""
    picture = torch.from_numpy(pixels)
    if min(picture.shape[1:]) < 3:
        picture = F.pad(picture, (0, 2, 0, 2), mode="replicate")
    luma, chroma = picture[0], picture[1:, :, ::4]
    # Lines two apart belong to the same field, so combing does not count in these.
    down, coloured = luma[2:] - luma[:-2], chroma[:, 2:] - chroma[:, :-2]
    near = luma[1:] - luma[:-1]
    sizes = [step.abs().mean() + 2e-3 for step in (near, down, luma[:, 2:] - luma[:, :-2], coloured)]
    bands = [step.mean(-1).square().mean().sqrt() + 5e-4 for step in (down, coloured)]
    combing = (near.square().mean() + 1e-6) / (down.square().mean() + 2e-5)
    return torch.stack([*sizes[:3], bands[0], sizes[3], bands[1], combing]).log().numpy()


def roughness(values: NDArray) -> NDArray:
    """From (n, 7) statistics, how much more a picture changes down than along: near 0 unless lines are torn."""
    return np.maximum(values[:, 0] + 0.5, values[:, 1]).astype(np.float32) - values[:, 2]


def combed(values: NDArray) -> bool:
    """Whether frames with these (n, 7) statistics are interlaced: adjacent lines differ more than lines two apart."""
    return bool(np.median(values[:, 6]) > 0.03)
