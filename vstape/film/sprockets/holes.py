"""From the network's coarse guess to sprocket holes with sub-pixel edges."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

BINS = 128
CLEAR_RANGE, CLEAR_SHARE = 0.06, 0.1
"""Clear film is within this of the holes' level, and takes up at least this share of a scan."""


class Hole(NamedTuple):
    box: NDArray
    """Left, top, right and bottom of the visible part."""
    edges: NDArray
    """The same, with NaN where the image's border cuts the hole."""
    area: tuple[slice, slice]
    pixels: NDArray
    """The hole's mask within `area`."""
    plain: bool
    """Whether it is as square and as evenly lit as a whole hole is."""


def _hole_level(values: NDArray, start: float) -> tuple[float, float]:
    """The hole's mean and spread, in a Gaussian mixture of it and a darker and a lighter surround."""
    # Fitted to a histogram: a library's fit to the samples would take longer than the rest of the frame.
    counts = np.bincount((values.clip(0, 1) * (BINS - 1) + 0.5).astype(np.intp), minlength=BINS)
    levels = np.linspace(0, 1, BINS)
    means, spreads = np.array([[start], [start - 0.3], [start + 0.3]]), np.array([[0.015], [0.2], [0.2]])
    shares = np.ones((3, 1))
    for _ in range(5):
        belonging = shares / spreads * np.exp(-0.5 * ((levels - means) / spreads) ** 2) + 1e-12
        belonging *= counts / belonging.sum(0)
        shares = belonging.sum(1, keepdims=True)
        means = (belonging * levels).sum(1, keepdims=True) / shares
        spreads = np.sqrt((belonging * (levels - means) ** 2).sum(1, keepdims=True) / shares + 0.003**2)
    return float(means[0, 0]), float(spreads[0, 0])


def _sharpened(luma: NDArray, logits: NDArray, cell: float) -> NDArray:
    """Near the network's outline, put the threshold halfway between the hole's level and what lies beside it."""
    inside = (logits > 0).view(np.uint8)
    step = max(1, int(cell / 2))
    values, core = luma[::step, ::step].ravel(), luma[logits >= min(2, logits.max())][::step]
    # A hole is lighter than any film, or darker in a negative, and the guess at a thin one takes in some film.
    level, spread = _hole_level(values, float(np.quantile(core, 0.7 if core.mean() > values.mean() else 0.3)))
    # Where the network hesitates, pixels at the hole's own level settle it.
    doubtful = (logits > -3) & (logits <= 0) & (np.abs(luma - level) < min(2 * spread, 0.02))
    doubtful = cv2.morphologyEx(doubtful.view(np.uint8) | inside, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) & ~inside
    inside, logits = inside | doubtful, np.where(doubtful, np.float32(0.5), logits)
    near, wide = (np.ones((2 * max(1, round(share * cell)) + 1,) * 2, np.uint8) for share in (0.6, 1.2))
    outside = (1 - cv2.dilate(inside, near)).astype(np.float32)
    size = (2 * round(2.5 * cell) + 3,) * 2
    surround = cv2.blur(luma * outside, size) / np.maximum(cv2.blur(outside, size), 1e-4)
    contrast = level - surround
    # Where the two are alike, as beside a bright sky, the network has the last word.
    trust = np.minimum(np.abs(contrast) / (spread + 0.004), 12) ** 2
    evidence = ((luma - surround) / np.where(np.abs(contrast) < 1e-4, 1, contrast) - 0.5).clip(-0.5, 0.5) * trust
    return logits.clip(-8, 8) + evidence * (cv2.dilate(inside, wide) & (1 - cv2.erode(inside, wide)))


def _leading_edge(field: NDArray, pixels: NDArray) -> float:
    """Where the straight part of the left edge lies, or NaN if the hole runs off the picture there."""
    rows = np.flatnonzero(pixels.any(1))
    first = pixels[rows].argmax(1)
    if (first == 0).mean() > 0.3:
        return np.nan
    inner, outer = field[rows, first], np.minimum(field[rows, np.maximum(first - 1, 0)], 0)
    crossings = np.sort(first + 0.5 - inner / np.maximum(inner - outer, 1e-6))
    # The straight part is where the crossings lie closest together, whatever the corners and tears do.
    count = len(rows) // 3 + 1
    start = int((crossings[count - 1 :] - crossings[: len(rows) - count + 1]).argmin())
    closest = crossings[start : start + count]
    return float(crossings[abs(crossings - closest.mean()) < 0.75 + np.ptp(closest) / 2].mean())


def _hole(field: NDArray, luma: NDArray, area: tuple[slice, slice]) -> Hole | None:
    contours, _ = cv2.findContours((field > 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    pixels = cv2.drawContours(
        np.zeros(field.shape, np.uint8), [max(contours, key=cv2.contourArea)], 0, 1, cv2.FILLED
    ).view(bool)
    left, top = _leading_edge(field, pixels), _leading_edge(field.T, pixels.T)
    right, bottom = _leading_edge(field[:, ::-1], pixels[:, ::-1]), _leading_edge(field[::-1].T, pixels[::-1].T)
    limits = np.array([area[1].start, area[0].start, area[1].stop, area[0].stop])
    edges = limits + np.array([left, top, -right, -bottom])
    box, core = np.where(np.isnan(edges), limits, edges), cv2.erode(pixels.view(np.uint8), None, iterations=2)
    low, high = np.quantile(luma[core.view(bool) if core.any() else pixels][::7], (0.2, 0.8))
    # A sliver at the border is mostly round corners.
    sliver = np.isnan(edges).any() and np.ptp(box[2:] - box[:2]) > 4 * min(box[2:] - box[:2])
    plain = pixels.sum() > (0.7 if sliver else 0.85) * np.prod(box[2:] - box[:2]) and high - low < 0.05
    return Hole(box, edges, area, pixels, bool(plain))


def find_holes(luma: NDArray, logits: NDArray, mixture: bool = True) -> list[Hole]:
    """The holes in a full-size picture, given the network's smaller map of logits."""
    height, width = luma.shape
    tall, wide = height / logits.shape[0], width / logits.shape[1]
    count, labels, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    holes = []
    for label in sorted(range(1, count), key=lambda label: -stats[label, 4])[:8]:
        x, y, w, h, size = stats[label].tolist()
        if size < 8 or size < 0.45 * w * h or logits[labels == label].max() < 1.5:
            continue
        rows = slice(max(int((y - 4) * tall), 0), min(int((y + h + 4) * tall) + 1, height))
        columns = slice(max(int((x - 4) * wide), 0), min(int((x + w + 4) * wide) + 1, width))
        patch = np.ascontiguousarray(luma[rows, columns])
        to_small = np.array(
            [[1 / wide, 0, (columns.start + 0.5) / wide - 0.5], [0, 1 / tall, (rows.start + 0.5) / tall - 0.5]]
        )
        field = cv2.warpAffine(
            logits, to_small, patch.shape[::-1], None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        )
        if hole := _hole(_sharpened(patch, field, max(tall, wide)) if mixture else field, patch, (rows, columns)):
            holes.append(hole)
    return holes


def stretched(luma: NDArray) -> NDArray:
    """If the film is clear, only its lightest levels, in which the holes stand out as on any other film."""
    soft = cv2.GaussianBlur(luma, None, 1)
    darkest, lightest = np.quantile(soft, (0.005, 0.995)).tolist()
    # The darkest, in an inverted negative.
    depths = min(lightest - soft, soft - darkest, key=lambda depth: -np.mean(depth < CLEAR_RANGE))
    return 1 - depths / (depths.clip(0) + CLEAR_RANGE / 2) if np.mean(depths < CLEAR_RANGE) > CLEAR_SHARE else luma


def painted(holes: list[Hole], shape: tuple[int, int]) -> NDArray:
    mask = np.zeros(shape, bool)
    for hole in holes:
        mask[hole.area] |= hole.pixels
    return mask
