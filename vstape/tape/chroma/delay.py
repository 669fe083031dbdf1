"""Measuring how far colour lies from the edges that it belongs to, and moving it back."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.tape.chroma import gamut
from vstape.video.motion import BLOCK
from vstape.video.planes import vertex
from vstape.video.warping import warp

REACH = 6
"""Samples searched each way."""
SOFTENING = 1.0
PATCH = 8
FAINT = 2e-6
"""The squared gradient below which a patch counts for less."""
PROMINENCE = 1.25
"""How much better the best lag must be than the worst."""
DISSENT = 0.2
"""The share of the samples that may show no delay, or one the other way."""
LEAST = 0.6
"""Pixels. A smaller delay cannot be told from none."""
SNAP = 0.3
"""A delay this near a whole number of lines is that number."""
BORDER = 12
"""One part in this many at each side is left out, because blanking's edge has no delay."""


@kernel
def _likeness(own: NDArray, u: NDArray, v: NDArray, start: int, width: int) -> float:
    """How well, in the mean patch, edges of colour from `start` follow those of luma from `REACH`."""
    sums, total = np.empty((4, width), np.float32), 0.0
    with_u, with_v, energy, colour = sums[0], sums[1], sums[2], sums[3]
    for row in range(len(own) // PATCH):
        sums[:] = 0
        for y in range(row * PATCH, (row + 1) * PATCH):
            a, b, c = own[y, REACH:], u[y, start:], v[y, start:]
            for x in range(width):
                with_u[x] += a[x] * b[x]
                with_v[x] += a[x] * c[x]
            for x in range(width):
                energy[x] += a[x] * a[x]
                colour[x] += b[x] * b[x] + c[x] * c[x]
        for left in range(0, width, PATCH):
            p = q = r = s = 0.0
            for x in range(left, left + PATCH):
                p, q, r, s = p + with_u[x], q + with_v[x], r + energy[x], s + colour[x]
            total += ((p * p + q * q) / ((r + FAINT * PATCH**2) * (s + FAINT * PATCH**2))) ** 2
    return total / (len(own) // PATCH * width // PATCH)


def _lag(luma: NDArray, chroma: NDArray) -> float | None:
    """The lag along rows at which edges of colour best follow those of brightness, whichever their sign."""
    edges = [np.diff(cv2.GaussianBlur(plane, (0, 0), SOFTENING)) for plane in (luma, *chroma)]
    width = (edges[0].shape[1] - 2 * REACH) // PATCH * PATCH
    if min(width, len(luma)) < PATCH:
        return None
    own, u, v = map(np.ascontiguousarray, edges)
    scores = [_likeness(own, u, v, start, width) for start in range(2 * REACH + 1)]
    best = int(np.argmax(scores))
    if not 0 < best < 2 * REACH or scores[best] <= PROMINENCE * min(scores):
        return None
    return best - REACH + vertex(*(score / scores[best] for score in scores[best - 1 : best + 2]))[0]


def _agreed(lags: list[float | None], scale: float, siting: float) -> float:
    seen = np.array([lag * scale - siting for lag in lags if lag is not None])
    if 2 * len(seen) <= len(lags):
        return 0.0
    middle = float(np.median(seen))
    return middle if np.quantile(seen * np.sign(middle), DISSENT) > LEAST else 0.0


def measure(pictures: Sequence[tuple[NDArray, NDArray]], siting: tuple[float, float]) -> tuple[float, float]:
    """Pixels right and lines down, from pairs of luma and half-width chroma. Weak or mixed evidence gives 0.

    Args:
        siting: The delay that the format's placing of chroma samples accounts for.
    """
    pairs = []
    for luma, chroma in pictures:
        _, height, width = chroma.shape
        rows, columns = (slice(side // BORDER, side - side // BORDER) for side in (height, width))
        narrow = cv2.resize(luma, (width, height), interpolation=cv2.INTER_AREA)
        pairs.append((narrow[rows, columns], chroma[:, rows, columns]))

    def across(lines: float) -> float:
        return _agreed([_lag(luma, np.roll(chroma, -round(lines), 1)) for luma, chroma in pairs], 2, siting[0])

    def down(pixels: float) -> float:
        return _agreed(
            [_lag(luma.T, np.roll(chroma, -round(pixels / 2), 2).mT) for luma, chroma in pairs], 1, siting[1]
        )

    # On a slanted edge a delay one way looks like one the other way, so each is measured without the other.
    lines = down(0)
    right = across(lines)
    if abs(right) > 1 and round(lines) != round(lines := down(right)):
        right = across(lines)
    return right, float(round(lines)) if abs(lines - round(lines)) < SNAP else lines


def undone(chroma: NDArray, luma: NDArray, right: float, down: float) -> NDArray:
    if not right and not down:
        return chroma
    flow, result = (
        np.empty((2, chroma.shape[1] // BLOCK, 2 * chroma.shape[2] // BLOCK), np.float32),
        np.empty_like(chroma),
    )
    flow[0], flow[1] = right, down
    for plane, out in zip(chroma, result, strict=True):
        warp(plane, flow, out)
    gamut.limit(result, chroma, luma)
    return result
