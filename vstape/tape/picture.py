"""A field, or a progressive frame, with what every window that holds it needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.video import motion
from vstape.video.lines import Timing
from vstape.video.warping import rows_reading, warp_mask, warp_rows

NEIGHBOURS = 4
REFERENCES = 2
MULTIPLE = motion.BLOCK, 2 * motion.BLOCK
"""Of a picture's height and width."""


@dataclass
class Picture:
    luma: NDArray
    chroma: NDArray
    """(2, height, width / 2), which is more than any tape holds. Timing has no use for it, and leaves it empty."""
    is_field: bool
    timing: Timing
    """What has been taken out."""

    @staticmethod
    def captured(luma: NDArray, chroma: NDArray, is_field: bool) -> Picture:
        return Picture(luma, chroma, is_field, Timing.of(np.zeros(len(luma))))

    def straightened(self, timing: Timing, colour: bool = True) -> Picture:
        """A captured picture with its lines put back."""
        if not timing:
            return self
        chroma = timing.straighten(self.chroma if colour else self.chroma[:0], 0.5)
        return Picture(timing.straighten(self.luma[None])[0], chroma, self.is_field, timing)

    @cached_property
    def pyramid(self) -> motion.Pyramid:
        return motion.pyramid(self.luma)

    @cached_property
    def uncovered(self) -> NDArray:
        return self.timing.uncovered(self.luma.shape[1])

    def flows(self, guides: list[Guide], finest: int) -> list[NDArray]:
        return [motion.estimate(self.pyramid, guide.picture.pyramid, finest) for guide in guides]


class Guide(NamedTuple):
    """Another picture of the same shot."""

    picture: Picture
    offset: int
    """How many pictures later it is than the one being restored."""
    marks: NDArray | None = None
    """Where it is damaged, if that is known."""


@kernel
def _warp_picture(
    luma: NDArray, chroma: NDArray, flow: NDArray, changed: NDArray, out_luma: NDArray, out_chroma: NDArray
) -> None:
    rows = rows_reading(changed, flow)
    warp_rows(luma, flow, out_luma, rows)
    for plane in range(len(chroma)):
        warp_rows(chroma[plane], flow, out_chroma[plane], rows)


class Compensated(NamedTuple):
    """Guides moved onto a picture, one after another on each array's first axis."""

    luma: NDArray
    chroma: NDArray
    lost: NDArray
    """1 where a guide has nothing to offer."""

    @staticmethod
    def of(picture: Picture, guides: list[Guide], flows: list[NDArray]) -> Compensated:
        luma, chroma = (np.empty((len(guides), *planes.shape), np.float32) for planes in (picture.luma, picture.chroma))
        moved = Compensated(luma, chroma, np.empty(luma.shape, np.uint8))
        for slot, (guide, flow) in enumerate(zip(guides, flows, strict=True)):
            moved.fill(slot, guide, flow)
        return moved

    def fill(self, slot: int, guide: Guide, flow: NDArray, changed: NDArray | None = None) -> None:
        """Move a guide into a slot. If the slot already has it by this flow, give the lines that have `changed`."""
        other, lost = guide.picture, self.lost[slot]
        lines = np.ones(len(lost), np.uint8) if changed is None else changed
        _warp_picture(other.luma, other.chroma, flow, lines, self.luma[slot], self.chroma[slot])
        if changed is None or guide.marks is not None:
            lost[:] = 0
            warp_mask(other.uncovered if guide.marks is None else other.uncovered | guide.marks, flow, lost)


def nearest(number: int, shot: range, count: int = NEIGHBOURS) -> list[int]:
    """The pictures of a shot closest to one, closest first. At a cut they all come from one side."""
    around = (other for other in range(number - count, number + count + 1) if other in shot)
    return sorted(around, key=lambda other: abs(other - number))[1 : count + 1]
