"""Cropping by given amounts, or by the blanking that a recording has."""

from typing import NamedTuple

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.errors import TapeError

DARK = 0.08
WIDEST = 0.07
"""The share of a side that blanking may take. More is a dark scene or a letterbox."""
SOFT_EDGE = 2
"""Pixels over which a line rises out of its blanking."""
SMALLEST = 16


class Crop(NamedTuple):
    left: int = 0
    right: int = 0
    top: int = 0
    bottom: int = 0


def steps(form: vs.VideoFormat, fields: int) -> Crop:
    """What each amount must be a multiple of, to keep chroma samples whole and the field order as it is."""
    across, down = max(2, 1 << form.subsampling_w), max(2, fields << form.subsampling_h)
    return Crop(across, across, down, down)


def _dark_run(levels: NDArray) -> int:
    run = int(np.argmax(levels > DARK))
    return run if run <= WIDEST * len(levels) else 0


def blanking(lumas: list[NDArray], multiples: Crop) -> Crop:
    """The edges that are dark in all of these pictures."""
    if not lumas:
        return Crop()
    columns, rows = (np.max([luma.mean(axis) for luma in lumas], 0) for axis in (0, 1))
    sides = [(run := _dark_run(levels)) and run + SOFT_EDGE for levels in (columns, columns[::-1])]
    amounts = *sides, _dark_run(rows), _dark_run(rows[::-1])
    return Crop(*(amount + -amount % step for amount, step in zip(amounts, multiples, strict=True)))


def cropped(clip: vs.VideoNode, crop: Crop, fields: int) -> vs.VideoNode:
    if not any(crop):
        return clip
    multiples = steps(clip.format, fields)
    for side, amount, step in zip(Crop._fields, crop, multiples, strict=True):
        if amount % step:
            raise TapeError(f"cannot crop {amount} from the {side} of this video; give a multiple of {step}")
    if min(clip.width - crop.left - crop.right, clip.height - crop.top - crop.bottom) < SMALLEST:
        raise TapeError(f"--crop leaves under {SMALLEST} pixels of a side of {clip.width}x{clip.height}; crop less")
    return clip.std.Crop(*crop)
