"""The pixels that the autoregressive models read, and the statistics that they are estimated from."""

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel

MARGIN = 2
"""How far the stencil reaches."""
TILE = 8
FORGETTING = 0.995
HISTORY = 320
"""Samples that a model learns from. Older ones would carry little weight."""

_CROSS = [(0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)]
_SQUARE = [*_CROSS, (-1, -1), (-1, 1), (1, -1), (1, 1)]
_FAR = [(0, -2), (0, 2), (-2, 0), (2, 0)]

TAPS = np.array(
    [(0, band, 0, 0) for band in range(3)]
    + [(0, band, *at) for band in range(3) for at in (_CROSS if band else _SQUARE + _FAR)[1:]]
    + [(frame, band, *at) for frame in (1, 2) for band in range(3) for at in (_CROSS if band else _SQUARE)]
)
"""Frame (this, previous, next), band, row and column of each value. The first three are the pixel to predict."""


def _taps(frame: int, luma: list[tuple[int, int]], chroma: list[tuple[int, int]]) -> list[int]:
    wanted = [(frame, band, *at) for at in luma for band in range(3) if not band or at in chroma]
    return [TAPS.tolist().index(list(tap)) for tap in wanted]


def _causal(dy: int, dx: int) -> list[list[int]]:
    behind = -dy, -dx
    spatial = _taps(0, [behind, (dx - dy, dy - dx), (-dx - dy, -dy - dx), (-2 * dy, -2 * dx)], [behind])
    return [spatial, *(_taps(frame, _SQUARE, [(0, 0), behind]) for frame in (1, 2))]


HEADINGS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])
"""The four directions in which a model moves into the damage."""
_MODELS = [_causal(*heading) for heading in HEADINGS.tolist()]
SPATIAL = np.array([model[0] for model in _MODELS])
"""(heading, tap): the causal neighbourhood. Its first three taps are the pixel just behind."""
TEMPORAL = np.array([model[1:] for model in _MODELS])
"""(heading, previous or next, tap)."""

_OFFSETS = np.stack(np.meshgrid(*[np.arange(-20, 28)] * 2), -1).reshape(-1, 2)
PATH = _OFFSETS[np.argsort(((_OFFSETS - 3.5) ** 2).sum(1), kind="stable")]
"""Positions around a tile's corner, from its middle outwards. A model learns along this path in reverse."""


@kernel
def tap_offsets(frames: NDArray) -> NDArray:
    """How far each tap lies from its pixel, once (3, bands, height, width) frames are flattened."""
    (_, bands, height, width), offsets = frames.shape, np.empty(len(TAPS), np.int64)
    for tap, (frame, band, down, across) in enumerate(TAPS):
        offsets[tap] = ((frame * bands + band) * height + down) * width + across
    return offsets


@kernel
def _products(rows: NDArray) -> NDArray:
    """`rows @ rows.T` for a multiple of 4 rows. BLAS would start threads that fight with VapourSynth's."""
    result = np.empty((len(rows), len(rows)), np.float32)
    for i in range(0, len(rows), 4):
        a, b, c, d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        for j in range(0, i + 4, 2):
            p, q = rows[j], rows[j + 1]
            # Eight sums at once stay in registers and share their loads.
            ap = bp = cp = dp = aq = bq = cq = dq = np.float32(0)
            for k in range(len(a)):
                ap, bp, cp, dp = ap + a[k] * p[k], bp + b[k] * p[k], cp + c[k] * p[k], dp + d[k] * p[k]
                aq, bq, cq, dq = aq + a[k] * q[k], bq + b[k] * q[k], cq + c[k] * q[k], dq + d[k] * q[k]
            for n, value in enumerate((ap, aq, bp, bq, cp, cq, dp, dq)):
                result[i + n // 2, j + n % 2] = result[j + n % 2, i + n // 2] = value
    return result


@kernel
def statistics(frames: NDArray, usable: NDArray, top: int, left: int, needs: int) -> tuple[NDArray, NDArray, float]:
    """The mean and scatter of the stencil's values near a tile, and the effective number of samples.

    This is the recursion V = FORGETTING * V + z z', unrolled into one matrix product.

    Args:
        frames: (3, bands, height, width).
        usable: For each pixel, bit f is set where the stencil in frame f holds no marked pixel.
        needs: The bits that a sample must have.
    """
    height, width = usable.shape
    places, weights = np.zeros(HISTORY, np.int64), np.zeros(HISTORY, np.float32)
    count, weight = 0, 1.0
    for i in range(len(PATH)):
        y, x = top + PATH[i, 0], left + PATH[i, 1]
        if 0 <= y < height and 0 <= x < width and usable[y, x] & needs == needs:
            places[count], weights[count] = y * width + x, weight
            weight *= FORGETTING
            count += 1
            if count == HISTORY:
                break
    total, roots = float(weights.sum()), np.sqrt(weights)
    samples, mean = np.zeros((-(-len(TAPS) // 4) * 4, HISTORY), np.float32), np.zeros(len(TAPS), np.float32)
    flat, offsets = frames.reshape(-1), tap_offsets(frames)
    # These loops take twice as long in the other order.
    for i in range(count):
        for tap in range(len(TAPS)):
            samples[tap, i] = flat[np.uint64(places[i] + offsets[tap])]
    for tap in range(len(TAPS)):
        row, level = samples[tap], np.float32(0)
        for i in range(count):
            level += row[i] * weights[i]
        mean[tap] = level = level / np.float32(max(total, 1e-9))
        for i in range(count):
            row[i] = (row[i] - level) * roots[i]
    return mean, _products(samples), total
