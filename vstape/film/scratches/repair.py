"""Filling a frame's marked pixels from itself and the frames beside it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vstape.film.scratches.motion import Picture, distinct, padded
from vstape.film.scratches.predictor import fill
from vstape.video.motion import HALF
from vstape.video.warping import warp, warp_mask

REACH = 2
"""Frames looked at on each side, for the nearest that is no repeat."""


class Marked(Picture):
    """A frame or field with its mask, all `padded`.

    Args:
        pixels: (3, height, width) YUV, with the marked pixels already bridged, so that their own values are gone.
    """

    def __init__(self, pixels: NDArray, mask: NDArray) -> None:
        super().__init__(pixels[0])
        self.planes, self.mask = [self.luma, *map(padded, pixels[1:])], padded(mask.view(np.uint8))
        self.area = slice(mask.shape[0]), slice(mask.shape[1])


def _moved_onto(own: Marked, other: Marked) -> tuple[list[NDArray], NDArray]:
    flow, planes, mask = own.flow_to(other, HALF), np.empty((3, *own.mask.shape), np.float32), np.zeros_like(own.mask)
    for plane, out in zip(other.planes, planes, strict=True):
        warp(plane, flow, out)
    warp_mask(other.mask, flow, mask)
    return list(planes[:, *own.area]), mask[own.area]


def repair(reel: Sequence[Marked], at: int) -> NDArray:
    """One frame of a reel with its marked pixels predicted. In a reel of one, that is the single-frame 3D model."""
    own = reel[at]
    supports = [_moved_onto(own, reel[side[0]]) for side in distinct(reel, at)]
    return fill([plane[own.area] for plane in own.planes], own.mask[own.area].view(bool), supports)
