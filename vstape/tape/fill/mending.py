"""Mending marks from the lines above and below them."""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.tape.picture import Picture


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
