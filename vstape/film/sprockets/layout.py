"""The gauge and the frame's place, from how the holes are laid out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vstape.film.sprockets.gauges import GAUGES
from vstape.film.sprockets.holes import Hole

TALL_HOLES = 0.24
"""Hole height over the gap between holes is 0.2 on 16 mm and 0.5 on 8 mm, less where the border cuts them."""
LEAST_GAP = 0.25
"""Between two holes, as a share of the scan's height."""


class Layout(NamedTuple):
    gauge: str
    members: list[int]
    """Which of the holes belong to it. The rest are outliers."""
    window: NDArray
    """Left, top, width and height of the aperture."""


def _layout(gauge: str, members: NDArray, x: float, y: float, scale: float) -> Layout:
    size = np.array(GAUGES[gauge].aperture) * scale
    return Layout(gauge, members.tolist(), np.concatenate([(x, y) - size / 2, size]))


def _centre_holes(boxes: NDArray, members: NDArray, height: int) -> Layout:
    gauge = GAUGES["9.5mm"]
    left, top, right, bottom = boxes[members[np.argsort(boxes[members, 1])]].T
    gap = gauge.pitch - gauge.hole[1]
    if top[-1] - bottom[0] > height / 2:
        scale, y = (top[-1] - bottom[0]) / gap, (top[-1] + bottom[0]) / 2
    else:
        scale = (right - left).max() / gauge.hole[0]
        y = bottom[0] + gap * scale / 2 if bottom[0] < height / 2 else top[0] - gap * scale / 2
    return _layout("9.5mm", members, (left + right).mean() / 2, y, scale)


def _between_holes(name: str, boxes: NDArray, members: NDArray, opposite: NDArray, height: int) -> Layout:
    """A frame of 16 or 8 mm film, which lies between two holes. Given only one, that hole's size is the scale."""
    gauge, (_, top, right, bottom) = GAUGES[name], boxes[members].T
    gaps, middles, gap = top[1:] - bottom[:-1], (top[1:] + bottom[:-1]) / 2, gauge.pitch - gauge.hole[1]
    upper = int(np.abs(middles - height / 2).argmin()) if len(gaps) else 0
    if len(gaps) and gaps[upper] >= LEAST_GAP * height:
        scale, y = gaps[upper] / gap, middles[upper]
    else:
        scale = (bottom - top).max() / gauge.hole[1]
        y = bottom[0] + gap * scale / 2 if top[0] + bottom[0] < height else top[0] - gap * scale / 2
    inner = right[upper : upper + 2].mean()
    x = (inner + boxes[opposite, 0].mean()) / 2 if len(opposite) else inner + gauge.inset * scale
    return _layout(name, np.concatenate([members, opposite]), x, y, scale)


def _side_gauge(top: NDArray, bottom: NDArray, both_sides: bool, height: int) -> str | None:
    middles, gaps = (top + bottom) / 2, (top[1:] + bottom[:-1]) / 2
    nearest = int(np.abs(middles - height / 2).argmin())
    off_centre = abs(middles[nearest] - height / 2)
    if len(gaps) and np.abs(gaps - height / 2).min() < off_centre:
        upper = int(np.abs(gaps - height / 2).argmin())
        gap, tallest = top[upper + 1] - bottom[upper], (bottom - top).max()
        if gap < LEAST_GAP * height or tallest > 0.7 * gap:
            return None
        return "8mm" if tallest > TALL_HOLES * gap and not both_sides else "16mm"
    tall = bottom[nearest] - top[nearest]
    # Were a lone hole any smaller, the next one would be in view.
    lone = np.abs(middles - middles[nearest]).max() < 2.5 * tall
    return "super8" if off_centre <= 0.25 * height and (0.15 if lone else 0.09) < tall / height < 0.36 else None


def _side_holes(boxes: NDArray, members: NDArray, opposite: NDArray, height: int, name: str | None) -> Layout | None:
    """For holes on the left, all in line and in order from the top."""
    _, top, right, bottom = boxes[members].T
    name = name or _side_gauge(top, bottom, bool(len(opposite)), height)
    if name != "super8":
        return _between_holes(name, boxes, members, opposite, height) if name else None
    gauge, middles = GAUGES[name], (top + bottom) / 2
    nearest = int(np.abs(middles - height / 2).argmin())
    scale = (bottom - top)[nearest] / gauge.hole[1]
    return _layout(name, members, right[nearest] + gauge.inset * scale, middles[nearest], scale)


def classify(boxes: NDArray, height: int, width: int, gauge: str | None = None) -> Layout | None:
    """The layout of (n, 4) left, top, right, bottom boxes, or None if no gauge, or not the given one, fits."""
    if not len(boxes):
        return None
    left, top, right, bottom = boxes.T
    x, y, areas = (left + right) / 2 / width, (top + bottom) / 2 / height, (right - left) * (bottom - top)
    central = (
        (abs(x - 0.5) < 0.15) & (abs(y - 0.5) > 0.25) & (right - left > np.maximum(0.1 * width, 1.8 * (bottom - top)))
    )
    central, sides = central & (gauge in (None, "9.5mm")), gauge != "9.5mm"
    groups = central, (x < 0.33) & sides, (x > 0.67) & sides
    chosen = int(np.argmax([areas[group].sum() for group in groups]))
    if not groups[chosen].any():
        return None
    if chosen == 0:
        return _centre_holes(boxes, np.flatnonzero(central), height)
    if chosen == 2:
        mirrored = np.stack([width - right, top, width - left, bottom], 1)
        left, right = mirrored[:, 0], mirrored[:, 2]
    largest = np.argmax(areas * groups[chosen])
    members = np.flatnonzero(abs(right - right[largest]) < 0.025 * width)
    members = members[np.argsort(top[members])]
    level = (abs(y[:, None] - y[members]) < 0.04).any(1)
    layout = _side_holes(
        mirrored if chosen == 2 else boxes, members, np.flatnonzero(groups[3 - chosen] & level), height, gauge
    )
    if layout and chosen == 2:
        layout.window[0] = width - layout.window[0] - layout.window[2]
    return layout


class Found(NamedTuple):
    """A frame's holes, and what `recognised` made of them."""

    holes: list[Hole]
    recognised: tuple[Layout, list[Hole]] | None


def recognised(holes: list[Hole], height: int, width: int, gauge: str | None) -> tuple[Layout, list[Hole]] | None:
    """A frame's layout and the holes that make it up. A lone hole must be a plain one, or any lamp would do."""
    for tried in (holes, [hole for hole in holes if hole.plain]):
        if layout := classify(np.array([hole.box for hole in tried]), height, width, gauge):
            kept = [tried[member] for member in layout.members]
            if len(kept) > 1 or kept[0].plain:
                return layout, kept
    return None
