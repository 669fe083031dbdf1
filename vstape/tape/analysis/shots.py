"""Finding cuts, without taking a burst of damage or a flash for one."""

import cv2
import numpy as np
from numpy.typing import NDArray

CUT = 0.6
"""The least distance across a cut."""
FLASH = 3
BURST = 48
"""The longest interruptions, in frames, after which the same picture still counts as the same shot."""
THUMBNAIL = 12, 16


def signatures(thumbnails: NDArray) -> NDArray:
    """(n, 3, rows, columns) thumbnails of bytes as (n, rows, values), with brightness and contrast taken out."""
    pixels = thumbnails.astype(np.float32) / 255
    luma = pixels[:, 0] - np.median(pixels[:, 0], (1, 2), keepdims=True)
    luma /= np.abs(luma).mean((1, 2), keepdims=True) + 0.02
    return np.concatenate([luma, *(4 * pixels[:, 1:].swapaxes(0, 1))], 2)


def signature(luma: NDArray, chroma: NDArray) -> NDArray:
    """Of one picture, given chroma at any size."""
    planes = (luma[::2], *chroma[:, ::2])
    small = np.array([cv2.resize(plane, THUMBNAIL[::-1], interpolation=cv2.INTER_AREA) for plane in planes])
    small[1:] += 0.5
    return signatures(small[None] * 255)[0]


def distance(first: NDArray, second: NDArray) -> NDArray:
    """How far signatures differ. Damage comes in bands, so the third of the rows that differ most are ignored."""
    rows = np.sort(np.abs(first - second).sum(-1), -1)
    return rows[..., : rows.shape[-1] * 2 // 3].mean(-1) * 3 / first.shape[-1]


def cuts(signs: NDArray, roughness: NDArray, flash: int = FLASH) -> list[int]:
    """The positions of the pictures that begin a new shot."""
    steps = distance(signs[1:], signs[:-1])
    found = []
    for position in (np.flatnonzero(steps > CUT) + 1).tolist():
        step = steps[position - 1]
        around = np.delete(steps[max(position - 4, 0) : position + 3], min(position - 1, 3))
        if len(around) and step < 1.6 * np.median(around):
            continue  # Fast motion.
        pair = roughness[position - 1 : position + 1]
        span = BURST if pair.max() > 0.8 and pair.max() - roughness.min() > 0.4 else flash
        before, after = signs[max(position - span, 0) : position], signs[position : position + span]
        if distance(before[:, None], after).min() > max(0.55 * step, 0.7 * CUT):
            found.append(position)
    return found
