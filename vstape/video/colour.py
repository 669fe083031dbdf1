"""Converting between RGB and YUV. Both are linear, so they suit differences as well as pictures."""

import numpy as np
from numpy.typing import NDArray

type Matrix = tuple[float, float]
"""Kr and Kb."""

BT601: Matrix = 0.299, 0.114
BT709: Matrix = 0.2126, 0.0722


def rgb_to_yuv(pixels: NDArray, matrix: Matrix = BT601) -> NDArray:
    """(..., 3, height, width), with chroma in [-0.5, 0.5]."""
    (kr, kb), (r, g, b) = matrix, np.unstack(pixels, axis=-3)
    y = kr * r + (1 - kr - kb) * g + kb * b
    return np.stack([y, (b - y) / (2 - 2 * kb), (r - y) / (2 - 2 * kr)], -3)


def yuv_to_rgb(pixels: NDArray, matrix: Matrix = BT601) -> NDArray:
    (kr, kb), (y, u, v) = matrix, np.unstack(pixels, axis=-3)
    red, blue = v * (2 - 2 * kr), u * (2 - 2 * kb)
    return np.stack([y + red, y - (kr * red + kb * blue) / (1 - kr - kb), y + blue], -3)
