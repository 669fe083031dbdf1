"""Measuring noise. What a picture's differences from two guides have in common is its own."""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.video.planes import median

TALL, WIDE = 8, 32
"""A block's size."""
LAG = 4
"""Lines this far apart are subtracted, which takes out changes of light."""
TEXTURE = 0.05
"""How much a block's detail counts against it, beside its guides' disagreement."""
MISFIT = 0.016
"""The share of a block's detail that motion compensation gets wrong in both guides alike."""
QUIET = 0.4
"""The share of blocks that are used."""
REPEAT = 0.08
"""A guide is a copy of the picture if it differs by under this share of what the most different one does."""


@kernel
def _products(planes: NDArray, first: NDArray, second: NDArray) -> NDArray:
    """For each block: the variances of the differences from two guides, their covariance, and the first's detail."""
    count, height, width = planes.shape
    rows, columns = (height - LAG) // (2 * TALL), width // WIDE
    sums, lanes = np.zeros((4, rows * columns), np.float32), np.empty((4, width), np.float32)
    aa, bb, ab, detail = lanes[0], lanes[1], lanes[2], lanes[3]
    for row in range(rows):
        lanes[:] = 0
        for plane in range(count):
            for y in range((2 * row + 1) * TALL - LAG, (2 * row + 2) * TALL - LAG):
                p, q, r, s = first[plane, y], first[plane, y + LAG], second[plane, y], second[plane, y + LAG]
                own, below = planes[plane, y], planes[plane, y + LAG]
                for x in range(width):
                    step, other = own[x] - below[x], p[x] - q[x]
                    a, b = other - step, r[x] - s[x] - step
                    aa[x] += a * a
                    bb[x] += b * b
                    ab[x] += a * b
                    detail[x] += other * other
        for kind in range(4):
            for column in range(columns):
                sums[kind, row * columns + column] = lanes[kind, column * WIDE : (column + 1) * WIDE].sum() / (
                    2 * count * TALL * WIDE
                )
    return sums


def measure(planes: NDArray, guides: NDArray) -> tuple[float, NDArray]:
    """The variance of the noise in (n, height, width) planes, and of their difference from each guide where it fits."""
    if len(guides) < 2:
        return 0.0, np.zeros(len(guides), np.float32)
    pairs = [(index, min(index + 1, len(guides) - 1)) for index in range(0, len(guides), 2)]
    products = [_products(planes, guides[a], guides[b]) for a, b in pairs]
    sizes = np.concatenate([each[:2] for each in products])[: len(guides)]
    typical = [median(each) for each in sizes]
    distinct = [index for index, size in enumerate(typical) if size >= REPEAT * max(typical)]
    if len(distinct) < 2 or distinct[:2] == [0, 1]:
        aa, bb, ab, detail = products[0]
    else:
        aa, bb, ab, detail = _products(planes, guides[distinct[0]], guides[distinct[1]])
    # Blocks are chosen by what the picture's own noise has no part in.
    quiet = np.argsort(aa + bb - 2 * ab + TEXTURE * detail, stable=True)[: max(1, int(QUIET * len(aa)))]
    return max(median((ab - MISFIT * detail)[quiet]), 0.0), np.array(
        [median(each[quiet]) for each in sizes], np.float32
    )
