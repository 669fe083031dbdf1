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


def repair(reel: Sequence[Marked], at: int) -> NDArray:
    """One frame of a reel with its marked pixels predicted. In a reel of one, that is the single-frame 3D model."""
    own = reel[at]
    frames, masks = np.empty((3, 3, *own.mask.shape), np.float32), [own.mask]
    np.stack(own.planes, out=frames[0])
    for moved, side in zip(frames[1:], distinct(reel, at), strict=False):
        other = reel[side[0]]
        flow, lost = own.flow_to(other, HALF), np.zeros_like(own.mask)
        for plane, out in zip(other.planes, moved, strict=True):
            warp(plane, flow, out)
        warp_mask(other.mask, flow, lost)
        masks.append(lost)
    frames[len(masks) :] = 0
    fill(frames, masks)
    return frames[0, :, *own.area]
