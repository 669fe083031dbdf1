"""Levelling bands of brightness, hue or saturation that run along lines.

Each line's difference from its guides is fitted with an offset and, for chroma, a complex gain, which also turns
hue. Real changes of light are smooth down the picture, or do not fit that model, and stay.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.video.planes import clamp, median, median_of_five

SMOOTH_LINES = 20
"""What a line shares with most of this many to each side is not a band."""
SHARED_BY_CHANCE = 0.8
"""Unless it is under this multiple of their scatter."""
CONTRAST = 0.02
"""A line with less variation than this gets an offset but hardly a gain."""
TURNING = 0.3
"""A turn of hue also moves a line's mean colour, which counts this much towards its gain."""
UNEXPLAINED = 0.6, 2.5
"""How much the rest of a line's difference counts against its band, in luma and chroma. A coloured thing in motion
may leave no trace in luma."""
EDGE = 0.3
"""Guides may be wrong by this share of the step from one line to the next."""
CHANCE = 1 / 30
"""The share of a line's noise that looks like a band."""
MOST_LUMA, MOST_CHROMA = 0.045, 0.3
UNCHANGED_LUMA, DAMAGED = 0.012, 0.2
"""Colour that changes where luma does by much more than this is scenery, unless this share of the line was filled."""
FADED, FADED_FIT = 0.3, 0.8
"""A line has lost colour if it lacks this share, and that explains this much of its difference."""
SATURATION = 0.2
"""Short of that, a change of saturation by much more than this share is a coloured thing on the move."""
ELSEWHERE = 0.15
"""Colour has only moved if this share of what is lost has turned up on other lines."""
GAIN, OFFSET, FADE, SURPLUS = range(4)


@kernel
def _consensus(planes: NDArray, guides: NDArray) -> NDArray:
    out = np.empty_like(planes)
    for plane in range(len(planes)):
        for y in range(planes.shape[1]):
            own, target = planes[plane, y], out[plane, y]
            a, b, c, d = guides[0, plane, y], guides[1, plane, y], guides[2, plane, y], guides[3, plane, y]
            for x in range(len(own)):
                target[x] = median_of_five(own[x], a[x], b[x], c[x], d[x])
    return out


@kernel
def _fit(planes: NDArray, usual: NDArray, holes: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """For each line: its terms, its usual mean, the variance that they leave, and its usual variance."""
    count, height, columns = planes.shape
    terms, means = np.zeros((4, height), np.complex64), np.empty(height, np.complex64)
    left, spread, blank = np.empty(height, np.float32), np.empty(height, np.float32), np.zeros(columns, np.float32)
    for y in range(height):
        u, p = usual[0, y], planes[0, y]
        v, q = (usual[1, y], planes[1, y]) if count > 1 else (blank, blank)
        su = sv = sp = sq = power = error = along = across = np.float32(0)
        filled, width = holes[y], np.float32(1e-3)
        for x in range(len(u)):
            kept = np.float32(1) - np.float32(filled[x])
            a, b, du, dv = u[x] * kept, v[x] * kept, (p[x] - u[x]) * kept, (q[x] - v[x]) * kept
            su, sv, sp, sq, width = su + a, sv + b, sp + du, sq + dv, width + kept
            power, error = power + a * a + b * b, error + du * du + dv * dv
            along, across = along + du * a + dv * b, across + dv * a - du * b
        mean, offset = complex(su, sv) / width, complex(sp, sq) / width
        covariance = complex(along, across) / width - offset * mean.conjugate()
        spread[y] = max(power / width - abs(mean) ** 2, 0)
        gain = (covariance + TURNING * offset * mean.conjugate()) * (count > 1)
        gain /= spread[y] + TURNING * abs(mean) ** 2 + CONTRAST**2
        terms[GAIN, y], terms[OFFSET, y], means[y] = gain, offset, mean
        left[y] = max(
            error / width - abs(offset) ** 2 - 2 * (gain.conjugate() * covariance).real + abs(gain) ** 2 * spread[y], 0
        )
        fade = -along / (power + 1e-4 * width)
        terms[FADE, y] = error * (fade > FADED and fade * -along > FADED_FIT * error)
        # How much more than twice as varied as usual the line is. A tint adds nothing to that.
        excess = 2 * covariance.real + error / width - abs(offset) ** 2 - spread[y]
        terms[SURPLUS, y] = width * max(excess - CONTRAST**2, 0)
    return terms, means, left, spread


@kernel
def _rough(values: NDArray) -> NDArray:
    """Each line's value, less the median of those around it."""
    out, real, imaginary = np.empty_like(values), values.real.copy(), values.imag.copy()
    for y in range(len(values)):
        start, stop = max(y - SMOOTH_LINES, 0), y + SMOOTH_LINES + 1
        if y % 4 == 0:
            smooth = complex(median(real[start:stop]), median(imaginary[start:stop]))
            scatter = median(np.abs(real[start:stop] - smooth.real) + np.abs(imaginary[start:stop] - smooth.imag))
            smooth *= max(1 - (SHARED_BY_CHANCE * scatter) ** 2 / (abs(smooth) ** 2 + 1e-12), 0)
        out[y] = values[y] - smooth
    return out


@kernel
def _level(
    planes: NDArray, guides: NDArray, holes: NDArray, trust: NDArray, most: float, fades: bool
) -> tuple[NDArray, NDArray]:
    usual = _consensus(planes, guides)
    terms, means, left, spread = _fit(planes, usual, holes)
    gains, offsets, changes = _rough(terms[GAIN]), _rough(terms[OFFSET]), np.empty(len(left), np.float32)
    count, height, width = planes.shape
    floor, limit = median(left), np.float32(most)
    fades &= terms[SURPLUS].real.sum() < ELSEWHERE * terms[FADE].real.sum()
    for y in range(height):
        changes[y] = abs(terms[OFFSET, y]) ** 2 + abs(terms[GAIN, y]) ** 2 * spread[y] + max(left[y] - floor, 0)
        gain, offset = gains[y], offsets[y]
        size = abs(offset) ** 2 + abs(gain) ** 2 * spread[y]
        step = max(abs(means[y] - means[max(y - 1, 0)]), abs(means[y] - means[min(y + 1, height - 1)]))
        doubt = UNEXPLAINED[count - 1] * max(left[y] - floor, 0) + (EDGE * step) ** 2 + floor * CHANCE
        change = max(gain.real, 0) if fades else gain.real
        share = size / (size + doubt + 1e-7) / (1 + (change / SATURATION) ** 4)
        share /= 1 + (size / most**2) ** 2
        if fades and terms[FADE, y].real:
            gain, offset, share = terms[GAIN, y], terms[OFFSET, y], 1.0
        share *= trust[y]
        gain, offset = gain * share, (offset - gain * means[y]) * share
        along, across, first, second = (
            np.float32(gain.real),
            np.float32(gain.imag),
            np.float32(offset.real),
            np.float32(offset.imag),
        )
        u, p, filled = usual[0, y], planes[0, y], holes[y]
        if count == 1:
            for x in range(width):
                u[x] = p[x] - clamp(along * u[x] + first, -limit, limit) * (np.float32(1) - np.float32(filled[x]))
            continue
        v, q = usual[1, y], planes[1, y]
        for x in range(width):
            a, b, kept = u[x], v[x], np.float32(1) - np.float32(filled[x])
            u[x], v[x] = p[x] - (along * a - across * b + first) * kept, q[x] - (along * b + across * a + second) * kept
    return usual, changes


def level_luma(luma: NDArray, guides: NDArray, holes: NDArray, strength: float) -> tuple[NDArray, NDArray]:
    """The result, given four guides, and how far each line's luma says that its scenery is unchanged, from 0 to 1.

    What was filled in the `holes` has no band, and is left out.
    """
    trust = np.full(len(luma), strength, np.float32)
    result, changes = _level(luma[None], guides[:, None], holes, trust, MOST_LUMA, False)
    damaged = cv2.reduce(holes, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[:, 0] > DAMAGED * holes.shape[1]
    return result[0], np.maximum(1 / (1 + np.square(changes / np.float32(UNCHANGED_LUMA**2))), damaged)


def level_chroma(chroma: NDArray, guides: NDArray, holes: NDArray, trust: NDArray, fades: bool) -> NDArray:
    """With `fades`, lines that have lost their colour get it back."""
    return _level(chroma, guides, holes[:, 0::2] | holes[:, 1::2], trust, MOST_CHROMA, fades)[0]
