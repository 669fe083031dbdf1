"""Converting between RGB and YUV. Both are linear, so they suit differences as well as pictures."""

import torch
from torch import Tensor

type Matrix = tuple[float, float]
"""Kr and Kb."""

BT601: Matrix = 0.299, 0.114
BT709: Matrix = 0.2126, 0.0722


def rgb_to_yuv(pixels: Tensor, matrix: Matrix = BT601) -> Tensor:
    """(..., 3, height, width), with chroma in [-0.5, 0.5]."""
    (kr, kb), (r, g, b) = matrix, pixels.unbind(-3)
    y = kr * r + (1 - kr - kb) * g + kb * b
    return torch.stack([y, (b - y) / (2 - 2 * kb), (r - y) / (2 - 2 * kr)], -3)


def yuv_to_rgb(pixels: Tensor, matrix: Matrix = BT601) -> Tensor:
    (kr, kb), (y, u, v) = matrix, pixels.unbind(-3)
    red, blue = v * (2 - 2 * kr), u * (2 - 2 * kb)
    return torch.stack([y + red, y - (kr * red + kb * blue) / (1 - kr - kb), y + blue], -3)
