"""A frame with the things that every window holding it needs."""

from typing import NamedTuple

import torch
from torch import Tensor

from vstape.video import motion
from vstape.video.fields import separate
from vstape.video.lines import inside_line, shift_lines


class Picture(NamedTuple):
    """A picture whose lines have been slid back by `shifts`."""

    picture: Tensor
    fields: int
    shifts: Tensor
    pyramid: list[Tensor]
    chroma: Tensor
    """At half width, which is more than any tape holds."""
    known: Tensor
    """(height, width / 2): 0 where the picture was pushed off the line's end."""

    @staticmethod
    def of(picture: Tensor, fields: int, shifts: Tensor | None = None, tracked: bool = True) -> Picture:
        """Describe a captured picture, straightened if `shifts` are given.

        Args:
            picture: (channels, height, width) YUV or luma alone, of an even size.
            fields: 2 to follow each field's motion on its own, else 1.
            tracked: Whether motion will be measured from it or to it.
        """
        if shifts is None:
            shifts = picture.new_zeros(picture.shape[1])
        else:
            picture = torch.from_numpy(shift_lines(picture.numpy(), shifts.numpy()))
        pyramid = motion.pyramid(separate(picture[None, :1], fields)) if tracked else []
        chroma = (picture[1:, :, 0::2] + picture[1:, :, 1::2]).mul_(0.5)
        return Picture(
            picture, fields, shifts, pyramid, chroma, torch.from_numpy(inside_line(shifts.numpy(), picture.shape[2], 2))
        )

    def flow_to(self, guides: list[Picture], finest: int) -> Tensor:
        """Flow for each field of each guide, in the order that `separate` gives, from levels down to 1/`finest`."""
        skipped = finest.bit_length() - 2
        target = [level.repeat(len(guides), 1, 1, 1) for level in self.pyramid[skipped:]]
        others = [torch.cat(levels) for levels in zip(*(guide.pyramid[skipped:] for guide in guides), strict=True)]
        return motion.estimate(target, others)


class Guide(NamedTuple):
    """Another frame of the same shot."""

    view: Picture
    offset: int
    """Its frame number minus that of the frame being repaired."""


def offsets(guides: list[Guide], like: Tensor) -> Tensor:
    return like.new_tensor([guide.offset for guide in guides])


def in_slots(values: Tensor, slots: list[int], count: int) -> Tensor:
    """Put each of `values` in its slot, with zeros in the rest. Indexing by a list would upload the list."""
    given, empty = dict(zip(slots, values, strict=True)), torch.zeros_like(values[0])
    return torch.stack([given.get(slot, empty) for slot in range(count)])
