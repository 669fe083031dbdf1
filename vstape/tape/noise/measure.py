"""Measuring noise. What a picture's differences from two guides have in common is its own."""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.video.levels import STEP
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
REPEAT, COPY = 0.08, STEP**2
"""A guide is a copy of the picture if it differs by under this share of what others do, and by under this."""
UNRELATED = 6
"""A guide that differs by this many times what the best one does shows something else."""
SPATIAL = 1.3
"""Noise is at most this many times the picture's own roughness, whatever the guides say. Chroma's is coarser, and
may be twice that."""


@kernel
def _products(planes: NDArray, first: NDArray, second: NDArray) -> NDArray:
    """For each block: the variances of the differences from two guides, their covariance, the first's detail, and
    the variance of noise that would make the picture as rough as it is."""
    count, height, width = planes.shape
    rows, columns = (height - LAG) // (2 * TALL), width // WIDE
    sums, lanes = np.zeros((5, rows * columns), np.float32), np.empty((5, width), np.float32)
    aa, bb, ab, detail, rough = lanes[0], lanes[1], lanes[2], lanes[3], lanes[4]
    for row in range(rows):
        lanes[:] = 0
        for plane in range(count):
            for y in range((2 * row + 1) * TALL - LAG, (2 * row + 2) * TALL - LAG):
                p, q, r, s = first[plane, y], first[plane, y + LAG], second[plane, y], second[plane, y + LAG]
                own, middle, below = planes[plane, y], planes[plane, y + LAG // 2], planes[plane, y + LAG]
                for x in range(width):
                    step, other = own[x] - below[x], p[x] - q[x]
                    a, b = other - step, r[x] - s[x] - step
                    aa[x] += a * a
                    bb[x] += b * b
                    ab[x] += a * b
                    detail[x] += other * other
                    rough[x] += (own[x] + below[x] - middle[x] - middle[x]) ** 2 * np.float32(1 / 3)
        for kind in range(5):
            for column in range(columns):
                sums[kind, row * columns + column] = lanes[kind, column * WIDE : (column + 1) * WIDE].sum() / (
                    2 * count * TALL * WIDE
                )
    return sums


@kernel
def _in_quiet_blocks(products: NDArray, sizes: NDArray) -> tuple[float, NDArray, float]:
    """There, the picture's variance and each guide's `sizes`; and the roughness of all the blocks."""
    aa, bb, ab, detail, rough = products[0], products[1], products[2], products[3], products[4]
    # Blocks are chosen by what the picture's own noise has no part in.
    unrest = aa + bb - ab - ab + np.float32(TEXTURE) * detail
    quiet, usual = (
        np.argsort(unrest, kind="mergesort")[: max(1, int(QUIET * len(aa)))],
        np.empty(len(sizes), np.float32),
    )
    for guide in range(len(sizes)):
        usual[guide] = median(sizes[guide][quiet])
    return median((ab - np.float32(MISFIT) * detail)[quiet]), usual, median(rough)


def measure(planes: NDArray, guides: NDArray) -> tuple[float, NDArray]:
    """The variance of the noise in (n, height, width) planes, and of their difference from each guide where it fits."""
    if len(guides) < 2:
        return 0.0, np.zeros(len(guides), np.float32)
    pairs = [(index, min(index + 1, len(guides) - 1)) for index in range(0, len(guides), 2)]
    products = [_products(planes, guides[a], guides[b]) for a, b in pairs]
    sizes = np.concatenate([each[:2] for each in products])[: len(guides)]
    typical = [median(each) for each in sizes]
    ranked = sorted(range(len(guides)), key=typical.__getitem__)
    ranked = [index for index in ranked if typical[index] >= min(REPEAT * max(typical), COPY)]
    related = sorted(index for index in ranked if typical[index] <= UNRELATED * typical[ranked[0]])
    a, b = (related * 2)[:2]
    own = products[0] if (a, b) == (0, 1) else _products(planes, guides[a], guides[b])
    variance, usual, roughness = _in_quiet_blocks(own, sizes)
    # A lone guide is taken to be as noisy as the picture.
    return min(max(variance / (1 + (a == b)), 0.0), SPATIAL * len(planes) * roughness), usual
