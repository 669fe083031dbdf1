"""Applying each stage's work by as much as its control says."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vstape.tape.fill.repair import lost_ends
from vstape.tape.picture import Picture
from vstape.video.lines import Timing

TOUCHED = 0.25
"""A moved mask covers the pixels that it gives this much to."""


class Controls(NamedTuple):
    timing: float = 1.0
    dropouts: float = 1.0
    chroma: float = 1.0
    noise: float = 1.0


def moved_mask(mask: NDArray, timing: Timing) -> NDArray:
    """Widened to whole chroma samples."""
    if timing and mask.any():
        mask = (timing.straighten(mask[None])[0] > TOUCHED).view(np.uint8)
    return ((mask.view(np.uint16) != 0) * np.uint16(0x0101)).view(np.uint8)


def composed(
    captured: Picture,
    whole: Picture,
    marks: NDArray,
    polish: tuple[NDArray, NDArray],
    controls: Controls,
    movable: NDArray | None,
) -> tuple[NDArray, NDArray]:
    """The luma and chroma to deliver.

    Args:
        whole: The picture straightened and filled.
        polish: The same after the chroma and noise stages.
        movable: Which lines may move, if not all.
    """
    if controls.timing == controls.dropouts == 1 and movable is None:
        return polish
    shifts, stretch, hop = whole.timing
    share = np.float32(controls.timing) * (True if movable is None else movable)
    hop_left = hop - round(hop * float(np.min(share)))
    applied = Timing(shifts * share, stretch * share, hop).hopped(-hop_left)
    back = Timing(shifts * (1 - share), stretch * (1 - share), hop_left).inverse()
    base = captured.straightened(applied)
    weights = np.maximum(moved_mask(marks, back) * np.float32(controls.dropouts), lost_ends(applied, marks.shape[1]))

    def blend(start: NDArray, filled: NDArray, final: NDArray, step: int) -> NDArray:
        fill, change = (back.straighten(planes, 1 / step) for planes in (filled, final - filled))
        return start + weights[:, ::step] * (fill - start) + change

    return blend(base.luma[None], whole.luma[None], polish[0][None], 1)[0], blend(
        base.chroma, whole.chroma, polish[1], 2
    )
