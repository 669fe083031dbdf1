"""Bringing a recording that is above white into the range that players show."""

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.video.levels import STEP

ABOVE_WHITE = 1 + 2 * STEP
MUCH = 0.01
"""The share of pixels above white from which the level is lowered."""
PEAK = 0.999
"""The quantile that then becomes white."""


def gain_for(lumas: list[NDArray]) -> float:
    if not lumas or np.mean([np.mean(luma > ABOVE_WHITE) for luma in lumas]) < MUCH:
        return 1.0
    return round(1 / float(np.quantile(lumas, PEAK)), 3)


def levelled(clip: vs.VideoNode, gain: float) -> vs.VideoNode:
    """Limited-range video scaled about black. Chroma is scaled alike, which keeps hue and saturation."""
    if gain == 1:
        return clip
    form = clip.format
    step = 1 << form.bits_per_sample - 8 if form.sample_type == vs.INTEGER else 0
    zeros = [16 * step, 128 * step][: 2 if form.color_family == vs.YUV else 1]
    return clip.std.Expr([f"x {zero} - {gain} * {zero} +" for zero in zeros])
