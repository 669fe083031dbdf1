"""Training clips as the timing stage would leave them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from vstape.simulate.randomness import RandomGenerator
from vstape.tape.picture import Picture
from vstape.tape.timing.aligner import Aligner
from vstape.training.clips import TrainingClip, Truth
from vstape.training.timing import aligned
from vstape.video.lines import Timing

REALLY_ALIGNED = 0.12
"""The share of clips that the aligner straightens. The rest get their true shifts with errors like its own."""
SMOOTH_LINES = 31
TORN = 2
"""A line that is still this many pixels out is lost signal."""


class Straight(NamedTuple):
    picture: Picture
    luma: NDArray
    """The truth, bent by the smooth part of the timing's error, which a patch cannot see and would blur to hedge."""
    chroma: NDArray
    damage: NDArray
    """What faults added to the luma."""
    torn: NDArray
    """How many pixels each line is still out of place."""


def _imperfect(truth: Truth, rng: RandomGenerator, size: float) -> Timing:
    shifts, lines = truth.timing.shifts, len(truth.luma)
    if not shifts.any():
        return truth.timing
    size *= np.sqrt(np.abs(shifts).mean())
    error = size * (0.3 * rng.normal(lines) + rng.curve(lines, rng.scale(10, 80))).numpy()
    hidden = (truth.cover.mean(1) > 0.5) | (rng.unit(lines).numpy() < 0.01 * size)
    missed = (np.abs(shifts) > 4) & (rng.curve(lines, 4).numpy() > rng.choice((0.5, 2, 3, 3)))
    found = (
        shifts + error + hidden * rng.normal(lines).numpy() * rng.scale(0.5, 10) * min(1, 4 * size) - missed * shifts
    )
    return truth.timing._replace(shifts=found.astype(np.float32))


def straightened(aligner: Aligner, clip: TrainingClip, rng: RandomGenerator) -> list[Straight]:
    if rng.chance(REALLY_ALIGNED):
        pictures = aligned(aligner, clip)[0]
        timings = [
            picture.timing.hopped(truth.timing.hop) for picture, truth in zip(pictures, clip.truths, strict=True)
        ]
    else:
        size = rng.scale(0.04, 0.6)
        timings = [_imperfect(truth, rng, size) for truth in clip.truths]
    results = []
    for picture, truth, timing in zip(clip.pictures, clip.truths, timings, strict=True):
        error = timing.shifts - truth.timing.shifts
        smooth = ndimage.gaussian_filter1d(ndimage.median_filter(error, SMOOTH_LINES), SMOOTH_LINES / 6).clip(-8, 8)
        luma, chroma = (
            Timing.of(smooth).straighten(truth.luma[None])[0],
            Timing.of(smooth).straighten(truth.chroma, 0.5),
        )
        damage = Timing.of(error).straighten((truth.struck - truth.luma)[None])[0]
        results.append(Straight(picture.straightened(timing), luma, chroma, damage, np.abs(error - smooth)))
    return results
