"""Finding the exposed picture's edges and the frame line, which differ from camera to camera."""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.film.sprockets import pitch
from vstape.film.sprockets.gauges import GAUGES
from vstape.film.sprockets.layout import Layout

LINES = 400
"""The expected frame is scaled to this many lines each way. Other distances here are in those lines."""
BEYOND, WITHIN = 100, 80
"""How far outside and inside its expected place an edge is looked for."""
SPAN, PLACES = 0.8, 48
"""The share of a side that is looked at, which leaves out round corners, and the places along it."""
FAINTEST = 0.004
"""The slope, a line, that counts as half an edge."""
BESIDE = 4
"""A line is also an edge if it is steeper than those this far from it."""
LEAST_EDGE, STRONG_EDGE = 0.25, 0.45
BLANK, SAME_LEVEL = 0.02, 0.04
"""Levels: the spread along unexposed film, and how far its level may be from the margin's."""
BAND, THIN, WIDEST_LINE = 3, 7, 30
"""The blank lines expected outside an edge, a frame line too thin to look blank, and a wide one."""
CENTRE_SPREAD, SIZE_SPREAD, PRIOR_WEIGHT = 22, 20, 0.22
EDGE_ALONE, INSIDE_BLANK = (0.2, 0.5), 0.1
"""The share of its score that an edge keeps with picture outside it. Frames may touch, but their sides never do."""
LIVELY, WIDEST = 0.2, 60
"""A line this blank is surely picture. That is followed so far beyond a side with no edge."""
UNSEEN, UNSEEN_LINE = 0.2, 0.1
"""The score of a side with no visible edge, and the same where a whole frame line is known to be in view."""
TOUCHING = 2
"""Frames that leave no wider a line touch."""
LEAST_INSET, MOST_INSET, GUESS_INSET, HOLE_INSET = 2, 4.5, 6, 3
NEARLY_ALL = 0.93
OUTWARD = np.array([-1, -1, 1, 1])
FOOT = 0.4
"""An edge ends where its slope falls to this share of its peak."""
LEAST_PICTURE = 0.015
"""The spread of a frame that is no leader."""


class Side(NamedTuple):
    """What each line parallel to one side is like, from `BEYOND` its expected place inwards."""

    slope: NDArray
    edge: NDArray
    """From -1 to 1: how consistently the level rises, along the line and from frame to frame."""
    blank: NDArray
    unexposed: NDArray
    """From 0 to 1: how even a line is, and how near the level of the film's margin."""
    limit: float
    """The outermost line that shows neither a hole nor the scan's border."""


class Pitch(NamedTuple):
    lines: float
    measured: bool
    """Or else the holes suggest it."""

    def gap(self, first: float, second: float) -> float:
        """The frame line that a top and a bottom leave."""
        return self.lines - (LINES + 2 * BEYOND - 1 - first - second)


def _side(strips: NDArray, bases: NDArray, limit: float) -> Side:
    """Given (sample, line, place) luma, and the level of each sample's margin."""
    slopes = np.gradient(strips, axis=1)
    edge = (slopes / (abs(slopes) + FAINTEST)).mean((0, 2))
    # Where frames touch, or pictures are now lighter and now darker than the margin, rises and falls cancel.
    steep = abs(slopes)
    padded = np.pad(steep, ((0, 0), (BESIDE, BESIDE), (0, 0)), "edge")
    beside = np.maximum(padded[:, : -2 * BESIDE], padded[:, 2 * BESIDE :])
    jump, signs = ((steep - beside) / (steep + beside + FAINTEST)).mean((0, 2)), np.where(edge < 0, -1, 1)
    mixed = jump > abs(edge)
    slope = np.where(np.convolve(mixed, np.ones(THIN), "same"), steep.mean((0, 2)) * signs, slopes.mean((0, 2)))
    levels = np.median(strips, 2)
    # Nearly all frames, so that one splice or flash does not count, and a few pictures among titles do.
    spread = np.quantile(np.quantile(abs(strips - levels[..., None]), 0.9, 2), NEARLY_ALL, 0, method="lower")
    apart = np.quantile(abs(levels - bases[:, None]), NEARLY_ALL, 0, method="lower")
    blank, unexposed = (1 / (1 + share**2) for share in (spread / BLANK, apart / SAME_LEVEL))
    return Side(slope, np.where(mixed, jump * signs, edge), blank, unexposed, limit)


def _peaks(side: Side, least: float) -> list[int]:
    steep = abs(side.slope)
    lines = range(max(THIN, int(side.limit) - THIN), len(steep) - THIN)
    return [line for line in lines if steep[line - 1] <= steep[line] > steep[line + 1] and abs(side.edge[line]) > least]


def _score(side: Side, line: int, upright: bool) -> float:
    """An edge of the picture has blank, unexposed film outside it, and mostly none inside."""
    band, alone = slice(line - BAND - 2, line), EDGE_ALONE[upright]
    outside, inside = (side.blank[band].max() + side.unexposed[band].max()) / 2, side.blank[line + 2 :][:THIN].min()
    return abs(side.edge[line]) * (alone + (1 - alone) * outside - INSIDE_BLANK * inside)


def _outermost(side: Side, line: int) -> int:
    """Where the picture fades out, beside a line that shows no edge."""
    while line > max(side.limit - GUESS_INSET, BEYOND - WIDEST) and side.blank[line - 1] < LIVELY:
        line -= 1
    return line


def _chosen(sides: list[Side], period: Pitch | None) -> list[tuple[int, bool]]:
    """For two opposite sides, the likeliest lines and whether each was seen. The top and bottom have a `period`."""
    known = period if period and period.measured else None

    def merit(pair: tuple[int | None, ...]) -> float:
        first, second = (None if line is None else line - BEYOND for line in pair)
        if first is None or second is None:
            centre, size = float(first or second or 0), 0.0
        else:
            centre, size = (first - second) / 2, first + second
        # Such a frame would take in the next.
        if period and LINES - size > period.lines + (2 * TOUCHING if known else SIZE_SPREAD):
            return -np.inf
        strays = np.log1p((centre / CENTRE_SPREAD) ** 2) + np.log1p((size / SIZE_SPREAD) ** 2)
        scores = (
            (UNSEEN_LINE if known else UNSEEN) if line is None else _score(side, line, bool(period))
            for side, line in zip(sides, pair, strict=True)
        )
        return sum(scores) - PRIOR_WEIGHT * strays

    best = max(product(*([None, *_peaks(side, LEAST_EDGE)] for side in sides)), key=merit)
    chosen = []
    for side, line, other in zip(sides, best, best[::-1], strict=True):
        # An unseen side lies a frame away from a seen one. Gates differ in width, so there the picture has a say.
        guess = BEYOND if other is None else 2 * BEYOND - other
        if not period:
            guess = _outermost(side, min(guess, BEYOND))
        elif other is not None and side.limit > guess - SIZE_SPREAD and not _peaks(side, STRONG_EDGE):
            guess = round(side.limit) - GUESS_INSET
        elif known and other is not None:
            guess -= round(min(known.gap(guess, other), WIDEST_LINE / 2))
        chosen.append((guess, False) if line is None else (line, True))
    return chosen


def _apart(sides: list[Side], top: int, bottom: int, period: Pitch) -> bool:
    """Whether these are surely the frame line's two edges. Seen from both sides, a single edge would rise and fall."""
    alike = sides[0].edge[top] * sides[1].edge[bottom] > 0
    # The picture's own motion shifts a measured pitch a little.
    return period.measured and period.gap(top, bottom) > (TOUCHING if alike else THIN)


def _frame_line(side: Side, first: int, last: int) -> bool:
    """Whether two edges are those of a frame line that is thin, or lighter or darker than the margin."""
    if not 0 < last - first <= WIDEST_LINE or side.edge[first] * side.edge[last] > 0 or first < side.limit:
        return False
    band, outside = slice(first + BAND, last - BAND + 1), slice(first - THIN, first - BAND + 1)
    return last - first <= THIN or (
        side.blank[band].min() > LIVELY
        and side.unexposed[band].mean() > max(LIVELY, 2 * side.unexposed[outside].mean())
    )


def _inner(side: Side, line: int, seen: bool, crossing: bool) -> tuple[int, bool]:
    """Go on across a matte, and if `crossing` a frame line, to where the picture starts."""
    bare, peaks = np.minimum(side.blank, side.unexposed) > 0.5, _peaks(side, LEAST_EDGE)
    if bare[line + 1 : line + THIN].any():
        start = line + 1 + int(bare[line + 1 :].argmax())
        end = start + int(bare[start:].argmin())
        # A picture that only fades into the dark keeps its margins.
        sharp = [peak for peak in peaks if end - 2 <= peak <= end + THIN and abs(side.edge[peak]) > STRONG_EDGE]
        if not bare[end] and end < len(bare) - 2 * THIN and (sharp or side.blank[end : end + BAND].min() < LIVELY):
            return sharp[0] if sharp else end, True
    if seen and crossing and not bare[line - THIN : line].any():
        line = next((peak for peak in peaks if _frame_line(side, line, peak)), line)
    return line, seen


def _cut(side: Side, line: int, seen: bool, crossing: bool) -> float:
    """The outermost line that is surely picture."""
    line, seen = _inner(side, line, seen, crossing)
    if not seen:
        return max(line + GUESS_INSET, side.limit)
    slopes = abs(side.slope[line : line + THIN]) / (abs(side.slope[line]) + 1e-9)
    foot = np.interp(-FOOT, -np.minimum.accumulate(slopes), np.arange(THIN))
    return max(line + 0.5 + np.clip(foot + 1, LEAST_INSET, MOST_INSET), side.limit)


def _limits(boxes: NDArray, middle: NDArray, bounds: NDArray, central: bool) -> NDArray:
    """The largest box within bounds that holds no hole, given in lines."""
    limits, axis = bounds.copy(), int(central)
    for box in boxes:
        if box[axis] + box[axis + 2] < 2 * middle[axis]:
            limits[axis] = max(limits[axis], box[axis + 2] + HOLE_INSET)
        else:
            limits[axis + 2] = min(limits[axis + 2], box[axis] - HOLE_INSET)
    return limits


def _registered(luma: NDArray, corner: NDArray, step: NDArray) -> NDArray:
    """The expected frame and `BEYOND` it, given where that starts in the scan and the pixels to a line."""
    soft = cv2.GaussianBlur(luma, None, 0.6 * step[0], sigmaY=0.6 * step[1])
    source = np.column_stack([np.diag(step), corner + step / 2 - 0.5])
    size = (LINES + 2 * BEYOND,) * 2
    return cv2.warpAffine(soft, source, size, None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE)


def _strips(frames: NDArray, holes: NDArray) -> NDArray:
    """(sample, line, place) for the top of the frames, away from the holes."""
    rows, start = slice(BEYOND + WITHIN), BEYOND + round(LINES * (1 - SPAN) / 2)
    clear = [column for column in range(start, frames.shape[2] - start) if not holes[rows, column].any()]
    groups = np.array_split(clear or range(start, frames.shape[2] - start), min(PLACES, len(clear) or PLACES))
    return np.stack([frames[:, rows, group].mean(2) for group in groups], 2)


def _margin(frames: NDArray, holes: NDArray, central: bool) -> NDArray:
    """Each frame's level in line with its holes: along the film, or along the frame line in 9.5 mm."""
    track = cv2.erode(holes, None, iterations=BAND).any(int(central), keepdims=True) & (holes == 0)
    beside = np.moveaxis(track, int(central), 0)
    beside[:BEYOND] = beside[-BEYOND:] = False
    return np.median(frames[:, track], 1) if track.any() else np.median(frames, (1, 2))


def picture_window(lumas: list[NDArray], offsets: NDArray, layout: Layout, boxes: NDArray) -> NDArray:
    """Left, top, width and height of the picture, less its soft edge and whatever would show a hole.

    Args:
        lumas: Frames from all through a scan.
        offsets: How far each lies from the usual place.
        boxes: The holes in that place.
    """
    gauge, (height, width) = GAUGES[layout.gauge], lumas[0].shape
    step = layout.window[2:] / gauge.aperture * gauge.camera / LINES
    whole, usual, above = LINES + 2 * BEYOND, LINES * gauge.pitch / gauge.camera[1], 0
    middle = layout.window[:2] + layout.window[2:] / 2
    columns = slice(*(max(round(middle[0] + side * SPAN * layout.window[2] / 2), 0) for side in (-1, 1)))
    if found := pitch.measured(lumas, columns, usual * step[1]):
        step, above = step * found / (usual * step[1]), found // 4
        lumas = [pitch.continued(luma, found, above) for luma in lumas]
    origin, period = middle - step * whole / 2, Pitch(usual, bool(found))
    corners = origin + offsets + (0, above)
    frames = np.array([_registered(luma, corner, step) for luma, corner in zip(lumas, corners, strict=True)])
    spreads = frames[:, BEYOND + WITHIN : -BEYOND - WITHIN, BEYOND + WITHIN : -BEYOND - WITHIN].std((1, 2))
    frames = frames[spreads >= min(LEAST_PICTURE, spreads.max() / 2)]

    origins, steps = np.tile(origin, 2), np.tile(step, 2)
    boxes, holes = (boxes - origins) / steps, np.zeros((whole, whole), np.uint8)
    for left, top, right, bottom in (boxes + BAND * OUTWARD).clip(0, whole).round().astype(int):
        holes[top:bottom, left:right] = 1
    # Where the picture runs off the scan, leave room for the weave.
    room = np.concatenate([-offsets.min(0), offsets.max(0)]) / steps
    bounds = (np.array([0, 0, width, height]) - origins) / steps - room.clip(0, MOST_INSET) * OUTWARD
    central = layout.gauge == "9.5mm"
    limits = _limits(boxes, np.full(2, whole / 2), bounds, central)
    bases, cuts = _margin(frames, holes, central), np.empty(4)
    for axis, (turned, mask) in enumerate(((frames.swapaxes(1, 2), holes.T), (frames, holes))):
        sides = [
            _side(_strips(turned, mask), bases, limits[axis]),
            _side(_strips(turned[:, ::-1], mask[::-1]), bases, whole - limits[axis + 2]),
        ]
        chosen = _chosen(sides, period if axis else None)
        crossing = bool(axis) and not _apart(sides, chosen[0][0], chosen[1][0], period)
        first, second = (_cut(side, *choice, crossing) for side, choice in zip(sides, chosen, strict=True))
        cuts[axis::2] = first, whole - second
    cuts = cuts * steps + origins
    return np.concatenate([cuts[:2], cuts[2:] - cuts[:2]])
