"""A frame with the things that every window holding it needs."""

from typing import NamedTuple

import torch
from torch import Tensor

from vstape.networks.fields import separate
from vstape.networks.lite import motion
from vstape.networks.lite.lines import in_view, slide


class View:
    """A picture whose lines have been slid back by `shifts`, or left alone.

    Args:
        picture: (channels, height, width) YUV or luma alone, of an even size.
        fields: 2 to follow each field's motion on its own, else 1.
    """

    def __init__(self, picture: Tensor, fields: int, shifts: Tensor | None = None) -> None:
        self.fields = fields
        self.moved = shifts is not None and bool(shifts.any())
        self.shifts = picture.new_zeros(picture.shape[1]) if shifts is None else shifts
        self.picture = slide(picture, self.shifts) if self.moved else picture
        self.pyramid = motion.pyramid(separate(self.picture[None, :1], fields))
        self.chroma = (self.picture[1:, :, 0::2] + self.picture[1:, :, 1::2]).mul_(0.5)
        """At half width, which is more than any tape holds."""
        self.known = in_view(self.shifts, picture.shape[2], 2)
        """(height, width / 2): 0 where the picture was pushed off the line's end."""

    def flow_to(self, guides: list["View"], finest: int) -> Tensor:
        """Flow for each field of each guide, in the order that `separate` gives."""
        target = [level.repeat(len(guides), 1, 1, 1) for level in self.pyramid]
        others = [torch.cat(levels) for levels in zip(*(guide.pyramid for guide in guides), strict=True)]
        return motion.estimate(target, others, finest)


class Guide(NamedTuple):
    """Another frame of the same shot."""

    view: View
    offset: int
    """Its frame number minus that of the frame being repaired."""
