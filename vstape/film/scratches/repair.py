"""Filling a frame's marked pixels from itself and the frames beside it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vstape.film.scratches import motion
from vstape.film.scratches.predictor import fill


class Marked(NamedTuple):
    pixels: NDArray
    """(3, height, width) YUV, with the marked pixels already bridged, so that their own values are gone."""
    mask: NDArray


def repair(frame: Marked, neighbours: list[Marked]) -> NDArray:
    """The frame with its marked pixels predicted. With no neighbours, that is the single-frame 3D model."""
    target, supports = motion.steadied(frame.pixels[0]), []
    for other in neighbours:
        places = motion.positions(target, motion.steadied(other.pixels[0]), frame.mask.shape)
        planes = np.stack([motion.moved(plane, places, smoothly=not band) for band, plane in enumerate(other.pixels)])
        supports.append((planes, motion.moved(other.mask.view(np.uint8) * 255, places, smoothly=False) > 16))
    return fill(frame.pixels, frame.mask, supports)
