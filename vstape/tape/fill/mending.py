"""Mending marks from the lines above and below them, and from distant guides that fit those lines."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.tape.picture import Compensated, Guide, Picture
from vstape.video import motion

GONE = 0.4
"""A block has no motion of its own if this share of it is marked."""
WORD = 8
"""A mask's rows are a multiple of this long."""
RIM = np.ones((7, 1), np.uint8)
AREA = 25, 65
"""Pixels and lines over which a guide's fit is judged."""
CAUTION, LEAST_MISS = 2.0, 1e-5
"""A guide's squared error within a mark is taken to be this many times that at its rim, and at least this."""
FEW = 0.002
"""The share of an area that is too little to judge by."""


@kernel
def _mend(planes: NDArray, mask: NDArray) -> NDArray:
    count, height, width = planes.shape
    out, step, words = planes.copy(), mask.shape[1] // width, mask.view(np.uint64)
    for y in range(height):
        if not words[y].any():
            continue
        for x in range(width):
            if mask[y, x * step] and not (y and mask[y - 1, x * step]):
                stop = y
                while stop < height and mask[stop, x * step]:
                    stop += 1
                for plane in range(count if stop - y < height else 0):
                    above, below = (
                        planes[plane, y - 1 if y else stop, x],
                        planes[plane, stop if stop < height else y - 1, x],
                    )
                    for row in range(y, stop):
                        out[plane, row, x] = above + (below - above) * (row - y + 1) / (stop - y + 1)
    return out


def mended(picture: Picture, holes: NDArray) -> Picture:
    """A picture with each column interpolated across a mask."""
    if not holes.any():
        return picture
    return Picture(_mend(picture.luma[None], holes)[0], _mend(picture.chroma, holes), picture.is_field, picture.timing)


def flows_across(picture: Picture, holes: NDArray, guides: list[Guide]) -> list[NDArray]:
    """From a mended picture. Thick mending is a smear that misleads a flow, so that is mended there too."""
    if not guides:
        return []
    shares = cv2.resize(
        holes * np.uint8(255), None, fx=1 / motion.BLOCK, fy=1 / motion.BLOCK, interpolation=cv2.INTER_AREA
    )
    blocks = cv2.dilate((shares > 255 * GONE).view(np.uint8), np.ones((3, 3), np.uint8))
    blocks = np.pad(blocks, ((0, 0), (0, -blocks.shape[1] % WORD)))
    return [_mend(flow, blocks) for flow in picture.flows(guides, motion.HALF)]


def _mean_square(errors: NDArray, where: NDArray) -> NDArray:
    """Around each pixel, and large where there is nothing to go by."""
    share = cv2.blur(where.astype(np.float32), AREA)
    return np.where(share > FEW, cv2.blur(errors * errors * where, AREA) / (share + FEW), np.float32(1)) + LEAST_MISS


def guided(picture: Picture, holes: NDArray, guides: Compensated) -> Picture:
    """A mended picture with detail from guides in its holes, as far as they fit around those."""
    rim, usable = cv2.dilate(holes, RIM) - holes, 1 - guides.lost
    misses = np.array(
        [_mean_square(picture.luma - luma, rim & seen) for luma, seen in zip(guides.luma, usable, strict=True)]
    )
    shares = usable / np.square(misses) + LEAST_MISS
    shares /= shares.sum(0)
    holes, detail = holes & usable.max(0), (guides.luma * shares).sum(0) - picture.luma
    trust = holes / (1 + np.square(CAUTION * (misses * shares).sum(0) / _mean_square(detail, holes)))
    colour = (guides.chroma * shares[:, None, :, ::2]).sum(0) - picture.chroma
    return Picture(
        picture.luma + trust * detail, picture.chroma + trust[:, ::2] * colour, picture.is_field, picture.timing
    )
