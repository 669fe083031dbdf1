"""Following a scan's holes from frame to frame by their straight edges."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.video.planes import vertex

type Reader = Callable[[tuple[slice, slice]], NDArray]
"""Gives the luma of an area of one frame. A large scan is never converted whole."""

SEARCH = 0.12
"""How far the film may lie from where it was, as a share of the scan's height."""
SHARP_HEIGHT = 600
"""Taller scans are softened in proportion, and the distances below grow with them."""
RIM, ALONG, SLACK, AGREEMENT = 3, 7, 2, 1.5
"""Pixels: ignored at the border, averaged along an edge, searched around it, and allowed between edges."""
STRAY, STRAY_COST = 0.02, 0.1
"""How far from its box an edge may prove to be, as a share of the height, and the score that this takes."""
SHORT = 14
"""An edge shorter than this, as on a sliver of a hole, is all corner."""
CORNER = 0.08
"""The share of each end of an edge that is left out."""
BACKGROUND = 0.1
"""Slopes under this share of a corner's own are grain."""
FAINTEST = 0.0015
"""The slope, a pixel, at which an edge counts half as much as the strongest."""
DIM, DIM_DISCOUNT = 0.01, 0.4
"""An edge whose bright side is this much darker than the hole may be the picture's, and counts for less."""
SHADE = 0.2
"""A hole is within this share of the range of levels around it from the lightest."""
CLEAR = 0.2
"""Clear film is within this of its holes' level."""
FOUND = 0.35
"""The share of an edge, and of a hole's outline, that must be seen."""
RIVAL = 0.95
"""An offset that scores this share of the best leaves the matter in doubt."""


class Edge(NamedTuple):
    hole: int
    side: int
    """Left, top, right or bottom, as in a box."""
    line: int
    """The column or row of pixels that it runs through."""
    span: range

    @property
    def axis(self) -> int:
        return self.side % 2

    @property
    def rising(self) -> int:
        return 1 if self.side < 2 else -1


def _straight_edges(boxes: NDArray, limits: tuple[int, int], rim: int) -> list[Edge]:
    """What lies along the border, such as the shadow of the scanner's gate, does not move with the film."""
    edges = []
    for (hole, side), place in np.ndenumerate(boxes):
        axis, (start, stop) = side % 2, boxes[hole, 1 - side % 2 :: 2]
        corner = CORNER * (stop - start)
        span = range(max(round(start + corner), rim), min(round(stop - corner), limits[1 - axis] - rim))
        if rim <= place <= limits[axis] - rim and len(span) > 1:
            edges.append(Edge(hole, side, int(place), span))
    return edges


class _Surroundings:
    """The slopes around one hole in one frame. Arrays are turned so that an edge runs down a column."""

    def __init__(self, luma: NDArray, corner: NDArray, softness: float) -> None:
        self._luma, self._corner, self._softness = luma, corner, softness
        luma = cv2.GaussianBlur(luma, None, softness)
        near, along = 2 * round(softness) + 1, round(ALONG * softness)
        self._darkest, self._lightest, *_ = cv2.minMaxLoc(cv2.blur(luma, (along, along)))
        depth = self._lightest - cv2.dilate(luma, np.ones((near + 2, near + 2), np.uint8))
        trust = 1 - DIM_DISCOUNT * (depth / np.float32(DIM) - 0.5).clip(0, 1)
        self._slopes, self._sums = [], []
        for turned, weight in ((luma, trust), (cv2.transpose(luma), cv2.transpose(trust))):
            slopes = cv2.Sobel(turned, -1, 1, 0, ksize=1, scale=softness / 2)
            even = cv2.blur(slopes, (1, along))
            # A faint edge then counts as much as a strong one, and both keep a sharp peak.
            levelled = even * weight / (cv2.dilate(abs(even), np.ones((1, near), np.uint8)) + np.float32(FAINTEST))
            self._slopes.append(slopes)
            self._sums.append(cv2.integral(levelled))

    def _inside(self, box: NDArray) -> tuple[list[int], float]:
        """A box's place here, and the level within it."""
        left, top, right, bottom = place = np.round(box - np.tile(self._corner, 2)).astype(int).tolist()
        return place, float(np.median(self._luma[top : bottom + 1, left : right + 1]))

    def lit(self, box: NDArray) -> bool:
        """Whether a box is about as light as anything near it. Edges in the picture can outline one that is not."""
        return self._lightest - self._inside(box)[1] < max(SHADE * (self._lightest - self._darkest), 2 * DIM)

    def cleared(self, box: NDArray) -> _Surroundings:
        """On clear film, the same without the picture, whose edge would swamp that of the hole in a box."""
        (left, top, right, bottom), level = self._inside(box)
        ring, width = np.zeros(self._luma.shape, np.uint8), round(SLACK * self._softness)
        cv2.rectangle(ring, (left - 2 * width, top - 2 * width), (right + 2 * width, bottom + 2 * width), 1, width)
        depth = max(level - np.median(self._luma[ring.view(bool)]), DIM)
        if depth > CLEAR:
            return self
        return _Surroundings(np.maximum(self._luma, np.float32(level - 2 * depth)), self._corner, self._softness)

    def _place(self, edge: Edge) -> tuple[int, int]:
        return edge.span.start - self._corner[1 - edge.axis], edge.line - self._corner[edge.axis]

    def scores(self, edge: Edge, reach: int) -> NDArray:
        """(down, right): the share of an edge that is seen at each offset."""
        (row, column), sums = self._place(edge), self._sums[edge.axis]
        starts, stops = (
            sums[at - reach : at + reach + 1, column - reach : column + reach + 2] for at in (row, row + len(edge.span))
        )
        shares = np.diff(stops - starts) * (edge.rising / len(edge.span))
        return shares.T if edge.axis else shares

    def _across(self, edge: Edge, offset: NDArray, reach: int) -> NDArray:
        row, column = self._place(edge) + offset[[1 - edge.axis, edge.axis]]
        return self._slopes[edge.axis][row : row + len(edge.span), column - reach : column + reach + 1] * edge.rising

    def centre(self, edge: Edge, offset: NDArray, reach: int) -> tuple[float, float]:
        """Like `locate`, for a corner. What its slant adds on one side of a hole, it takes on the other."""
        slopes = self._across(edge, offset, reach)
        profile = (slopes - BACKGROUND * slopes.max()).clip(0).sum(0) + 1e-9
        return offset[edge.axis] + np.average(np.arange(-reach, reach + 1), weights=profile), len(edge.span) / 2

    def locate(self, edge: Edge, offset: NDArray) -> tuple[float, float]:
        """An edge's offset to a fraction of a pixel, given it to the nearest, and how far to trust that."""
        slopes = self._across(edge, offset, 1)
        profile = slopes.mean(0, np.float64)
        shift, _ = vertex(*np.log(np.maximum(profile, 1e-6)))
        # Tears and picture beside an edge make it uneven.
        evenness = profile[1] ** 2 / (np.square(slopes[:, 1]).mean() + 1e-12)
        return offset[edge.axis] + shift, len(edge.span) * evenness**4


class _Match(NamedTuple):
    around: list[_Surroundings]
    offset: NDArray
    """Of all the holes together, in whole pixels."""
    profiles: NDArray
    """Each edge's scores, to either side of that offset."""
    doubtful: list[bool]


class Tracker:
    """Finds the holes together to the nearest pixel, and then each edge apart, so that a torn one is outvoted.

    Args:
        boxes: The holes in their usual place.
        polarity: 1 if the holes are lighter than the film, and -1 in an inverted negative.
    """

    def __init__(self, boxes: NDArray, polarity: int, height: int, width: int) -> None:
        self._boxes, self._polarity, self._limits = boxes, polarity, (width, height)
        self._softness, self._reach = max(1, height / SHARP_HEIGHT), round(SEARCH * height) + 1
        self._slack = round(SLACK * self._softness)
        self._stray = max(round(STRAY * height), self._slack)
        self._edges = _straight_edges(boxes, self._limits, round(RIM * self._softness))
        self._axes = np.array([edge.axis for edge in self._edges])
        self._lengths = np.array([len(edge.span) for edge in self._edges], np.float32)
        self._short = self._lengths < SHORT * self._softness
        self._biases = np.zeros(len(self._edges))

    def _around(self, read: Reader, box: NDArray) -> _Surroundings:
        """Edges carry straight on beyond the border."""
        margin = self._reach + 2 * self._stray + 2
        start, stop = box[:2].astype(int) - margin, box[2:].astype(int) + margin
        first, last = np.maximum(start, 0), np.minimum(stop, self._limits)
        (left, top), (right, bottom) = (first - start).tolist(), (stop - last).tolist()
        luma = read((slice(first[1], last[1]), slice(first[0], last[0]))) * np.float32(self._polarity)
        luma = cv2.copyMakeBorder(luma, top, bottom, left, right, cv2.BORDER_REPLICATE)
        return _Surroundings(luma, start, self._softness)

    def _doubtful(self, scores: NDArray, axis: int, at: int) -> bool:
        """Whether another offset fits as well, given each edge's scores along an axis."""
        own, whole = (np.einsum("e,ei", self._lengths * counted, scores) for counted in (self._axes == axis, True))
        if self._short[self._axes == axis].all():
            # Corners fit over a range of offsets.
            return False
        apart = abs(np.arange(len(own)) - at) > 2 * self._slack
        return bool((apart & (own > RIVAL * own[at]) & (whole > RIVAL * whole[at])).any())

    def _match(self, read: Reader) -> _Match:
        first = self._best([self._around(read, box) for box in self._boxes])
        boxes = self._boxes + np.tile(first.offset, 2)
        cleared = [around.cleared(box) for around, box in zip(first.around, boxes, strict=True)]
        return first if cleared == first.around else self._best(cleared)

    def _best(self, around: list[_Surroundings]) -> _Match:
        reach = self._reach + self._stray
        scores = np.array([around[edge.hole].scores(edge, reach) for edge in self._edges]).clip(0)
        total, inner = np.einsum("e,eyx->yx", self._lengths, scores), slice(self._stray, -self._stray)
        x, y = peak = np.array(cv2.minMaxLoc(total[inner, inner])[3]) + self._stray
        lines, nearby = (scores[:, y], scores[:, :, x]), np.arange(-self._stray, self._stray + 1)
        return _Match(
            around,
            peak - reach,
            np.array([lines[axis][i, peak[axis] + nearby] for i, axis in enumerate(self._axes)]),
            [self._doubtful(lines[axis], axis, peak[axis]) for axis in (0, 1)],
        )

    def _measure(self, read: Reader) -> NDArray:
        """(2, edge): each edge's offset and weight, with NaN for one that is not seen."""
        found = np.full((2, len(self._edges)), np.nan)
        if not self._edges:
            return found
        match, holes = self._match(read), np.array([edge.hole for edge in self._edges])
        nearby = match.profiles[:, self._stray - self._slack : self._stray + self._slack + 1]
        boxes = self._boxes + np.tile(match.offset, 2)
        lit = [around.lit(box) for around, box in zip(match.around, boxes, strict=True)]
        for i, edge in enumerate(self._edges):
            outline = np.average(nearby.max(1), weights=self._lengths * (holes == edge.hole))
            if outline <= FOUND or not lit[edge.hole] or match.doubtful[edge.axis]:
                continue
            if self._short[i] and match.profiles[i].max() > FOUND:
                found[:, i] = match.around[edge.hole].centre(edge, match.offset, self._stray)
            elif nearby[i].max() > FOUND:
                offset = match.offset.copy()
                offset[edge.axis] += nearby[i].argmax() - self._slack
                found[:, i] = match.around[edge.hole].locate(edge, offset)
        return found

    def _agreed(self, found: NDArray) -> NDArray:
        offset = np.full(2, np.nan)
        for axis in (0, 1):
            seen = (self._axes == axis) & ~np.isnan(found[0])
            shifts, weights = found[0, seen] - self._biases[seen], found[1, seen]
            if weights.sum() > 0:
                tolerance = self._stray if self._short[seen].all() else AGREEMENT * self._softness
                support = (abs(shifts - shifts[:, None]) < tolerance) * weights
                offset[axis] = np.average(shifts, weights=support[support.sum(1).argmax()])
        return offset

    def calibrate(self, samples: Sequence[Reader]) -> None:
        """Learn where each edge lies against the others, so that losing one does not move a frame."""
        if not self._edges:
            return
        # On clear film the network may take the picture's edge for the hole's.
        profiles = np.median([self._match(read).profiles for read in samples], 0)
        strays = np.arange(-self._stray, self._stray + 1)
        moves = (strays[(profiles - STRAY_COST * abs(strays) / self._stray).argmax(1)] * ~self._short).tolist()
        self._edges = [edge._replace(line=edge.line + move) for edge, move in zip(self._edges, moves, strict=True)]
        measured = np.array([self._measure(read) for read in samples])
        offsets = np.array([self._agreed(found)[self._axes] for found in measured])
        self._biases = np.nan_to_num(usual(measured[:, 0] - offsets))

    def offset(self, read: Reader) -> NDArray:
        """How far right and down the holes lie in a frame, with NaN for an axis on which they do not tell."""
        return self._agreed(self._measure(read))


def usual(values: NDArray) -> NDArray:
    """The median over the first axis of what is known, and NaN where nothing is."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.nanmedian(values, 0)
