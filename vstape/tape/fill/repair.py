"""Filling a picture's holes."""

from collections.abc import Callable

from numpy.typing import NDArray

from vstape.tape.fill.cells import Repair, assemble, unpacked
from vstape.tape.fill.mending import guided
from vstape.tape.fill.mosaic import mosaics
from vstape.tape.picture import Compensated, Picture
from vstape.video.lines import Timing

LOST_END = 3.0
"""Pixels. Up to this, the edge of a shifted line is just repeated."""


def lost_ends(timing: Timing, width: int) -> NDArray:
    return timing.uncovered(width, LOST_END)


def holes_in(picture: Picture, marks: NDArray) -> NDArray:
    """All that is filled."""
    return marks | lost_ends(picture.timing, marks.shape[1])


def prepared(repair: Repair) -> Repair:
    """With the spares' detail in the mending, and in every guide where it was itself only mended."""
    if not len(repair.spares.luma):
        return repair
    better = guided(repair.mended, repair.holes, repair.spares)
    luma, chroma = better.luma - repair.mended.luma, better.chroma - repair.mended.chroma
    neighbours, spares = (
        Compensated(each.luma + each.lost * luma, each.chroma + each.lost[:, None, :, ::2] * chroma, each.lost)
        for each in (repair.neighbours, repair.spares)
    )
    return repair._replace(mended=better, neighbours=neighbours, spares=spares)


def filled(repair: Repair, fusion: Callable[[NDArray], NDArray]) -> Picture:
    """The picture with new pixels in its holes, given a function that runs the fusion network on a batch."""
    picture = repair.picture
    if not (parts := mosaics(repair.holes)):
        return picture
    luma, chroma = picture.luma.copy(), picture.chroma.copy()
    for mosaic in parts:
        holes, changes = mosaic.cut(repair.holes), unpacked(fusion(assemble(repair, mosaic)[None])[0])
        for planes, source, change, mask in zip(
            (luma, chroma),
            (picture.luma, picture.chroma),
            changes,
            (holes, holes[:, 0::2] | holes[:, 1::2]),
            strict=True,
        ):
            mosaic.paste(mosaic.cut(source) + change * mask, planes)
    return Picture(luma, chroma, picture.is_field, picture.timing)
