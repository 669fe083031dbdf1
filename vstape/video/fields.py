"""Splitting frames into fields, and back."""

from torch import Tensor


def separate(frames: Tensor, fields: int) -> Tensor:
    """(n, c, h, w) to (n * fields, c, h / fields, w)."""
    return frames.unflatten(2, (-1, fields)).movedim(3, 1).flatten(0, 1)


def weave(pictures: Tensor, fields: int) -> Tensor:
    """The inverse of `separate`."""
    return pictures.unflatten(0, (-1, fields)).movedim(1, 3).flatten(2, 3)
