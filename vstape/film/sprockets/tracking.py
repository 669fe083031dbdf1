"""Following a scan's holes from frame to frame by their outlines."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.film.sprockets.holes import Hole
from vstape.film.sprockets.outline import Outline, along, outline_of

type Reader = Callable[[tuple[slice, slice]], NDArray]
"""Gives the luma of an area of one frame. A large scan is never converted whole."""

SEARCH = 0.12
"""How far the film may lie from where it was, as a share of the scan's height."""
SHARP_HEIGHT = 600
"""Taller scans are softened in proportion, and the distances below grow with them."""
RIM, RING, STRAY = 2, 4, 10
"""Pixels: ignored at the border, from a hole to the film around it, and from the network's outline to the true one."""
STEPS = np.arange(-5, 4.1, 0.5)
"""Where the level is read along a normal, in pixels."""
INSIDE = 3
"""So many of those steps give the hole's own level."""
FAINTEST = 0.002
"""The slope, a pixel, at which an edge counts half as much as the strongest."""
DIM, DIM_DISCOUNT = 0.01, 0.5
"""An edge whose bright side is this much darker than the hole may be the picture's, and counts for less."""
STRAY_COST = 0.15
SHADE = 0.2
"""A hole is within this share of the range of levels around it from the lightest."""
CLEAR = 0.2
"""Clear film is within this of its holes' level."""
FOOT = 0.5
"""An edge is placed by this share of its fall that is nearest the hole, which the picture beside it affects least."""
LEAST_FALL = 0.004
PRECISION, ASTRAY, TOLERANCES = 0.1, 1.5, (4, 3, 2, 1.5)
"""Pixels: the least error of a point, the error of one that is not seen, and that at which one is outvoted."""
GROWTHS = np.array([[1, 1], [1, -1]])
"""Focus and flare move every edge outwards alike, and a picture that touches a hole moves those of one axis."""
STIFFNESS = np.array([0, 0, 0.02, 0.02])
"""Of the offset and of each growth."""
FOUND, FOUND_AXIS = 0.35, 0.15
"""The share of the outline that must be seen, and of the part that tells of one axis."""
RIVAL = 0.97
"""An offset that scores this share of the best leaves the matter in doubt."""


class _Surroundings:
    """The luma around one hole in one frame, with the hole light.

    Args:
        corner: Where that starts in the scan.
        depth: How much darker the film is than the hole, at most. Any more is the picture's.
    """

    def __init__(self, luma: NDArray, corner: NDArray, softness: float, depth: float = np.inf) -> None:
        self._luma, self._corner, self._softness, self.depth = luma, corner, softness, depth
        self._soft = cv2.GaussianBlur(luma, None, softness)
        self._darkest, self._lightest, *_ = cv2.minMaxLoc(cv2.blur(luma, (round(2 * RING * softness),) * 2))

    def scores(self, outline: Outline, weights: NDArray, reach: int) -> NDArray:
        """(down, right): how much of an outline is seen at each offset."""
        near = np.ones((2 * round(self._softness) + 3,) * 2, np.uint8)
        slopes = [cv2.Sobel(self._soft, -1, *axes, scale=-self._softness / 8) for axes in ((1, 0), (0, 1))]
        depth = self._lightest - cv2.dilate(self._soft, near)
        trust = 1 - DIM_DISCOUNT * (depth / np.float32(DIM) - 0.5).clip(0, 1)
        # A faint edge then counts as much as a strong one, and both keep a sharp peak.
        gain = trust / (cv2.dilate(cv2.magnitude(*slopes), near) + np.float32(FAINTEST))
        x, y = (outline.points - self._corner - reach).round().astype(int).T
        drawn = np.zeros((2, *np.subtract(gain.shape, 2 * reach)), np.float32)
        for plane, normals in zip(drawn, outline.normals.T, strict=True):
            np.add.at(plane, (y, x), normals * weights)
        across, down = (cv2.matchTemplate(s * gain, d, cv2.TM_CCORR) for s, d in zip(slopes, drawn, strict=True))
        return across + down

    def profiles(self, outline: Outline, offset: NDArray, steps: NDArray) -> NDArray:
        """(point, step): the level along each normal."""
        places = (outline.points + offset - self._corner)[:, None] + outline.normals[:, None] * steps[:, None]
        return cv2.remap(self._luma, places.astype(np.float32), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)

    def lit(self, levels: NDArray) -> NDArray:
        """Whether a level is about as light as any. Edges in the picture can outline something that is not."""
        return self._lightest - levels < max(SHADE * (self._lightest - self._darkest), 2 * DIM)

    def cleared(self, outline: Outline, offset: NDArray) -> _Surroundings:
        """On clear film, the same without the picture, whose edge would swamp that of the hole."""
        level, film = np.median(self.profiles(outline, offset, np.array([-2, 1]) * RING * self._softness), 0)
        depth = max(level - film, DIM)
        if depth > CLEAR:
            return self
        luma = np.maximum(self._luma, np.float32(level - 2 * depth))
        return _Surroundings(luma, self._corner, self._softness, depth)


class _Match(NamedTuple):
    around: list[_Surroundings]
    offset: NDArray
    doubtful: NDArray
    """For each axis, whether another offset fits as well."""


class _Fit(NamedTuple):
    offset: NDArray
    errors: NDArray
    """How far out from the fitted outline each point's edge lies, or NaN."""


class Tracker:
    """Finds the holes together to the nearest pixel, and then each point apart, so that torn ones are outvoted.

    Args:
        holes: In their usual place.
        polarity: 1 if the holes are lighter than the film, and -1 in an inverted negative.
    """

    def __init__(self, holes: list[Hole], polarity: int, height: int, width: int) -> None:
        self._polarity, self._limits = polarity, np.array([width, height])
        self._softness, self._reach = max(1, height / SHARP_HEIGHT), round(SEARCH * height) + 1
        outlines = (outline_of(hole, self._limits, self._softness) for hole in holes)
        self._outlines = [outline for outline in outlines if len(outline.points) > INSIDE]
        self._splits = np.cumsum([len(outline.points) for outline in self._outlines])[:-1]
        self._normals = np.concatenate([np.empty((0, 2)), *(outline.normals for outline in self._outlines)])
        self._biases, self._weights = np.zeros(len(self._normals)), np.ones(len(self._normals))
        # On a sliver of a hole, one axis has only the corners to go by. Each axis gets an equal say.
        self._shares = self._normals**2 / (np.sum(self._normals**2, 0) + 1)

    def _around(self, read: Reader, outline: Outline) -> _Surroundings:
        """Edges carry straight on beyond the border."""
        start = np.floor(outline.points.min(0)).astype(int) - self._reach
        stop = np.ceil(outline.points.max(0)).astype(int) + self._reach + 1
        first, last = np.maximum(start, 0), np.minimum(stop, self._limits)
        (left, top), (right, bottom) = (first - start).tolist(), (stop - last).tolist()
        luma = read((slice(first[1], last[1]), slice(first[0], last[0]))) * np.float32(self._polarity)
        luma = cv2.copyMakeBorder(luma, top, bottom, left, right, cv2.BORDER_REPLICATE)
        return _Surroundings(luma, start, self._softness)

    def _best(self, around: list[_Surroundings]) -> _Match:
        holes = zip(around, self._outlines, np.split(self._shares.sum(1), self._splits), strict=True)
        scores = np.sum([near.scores(outline, shares, self._reach) for near, outline, shares in holes], 0)
        _, best, _, peak = cv2.minMaxLoc(scores)
        apart = abs(np.arange(len(scores)) - np.array(peak)[:, None]) > STRAY * self._softness
        rivals = np.array([scores.max(0), scores.max(1)]) > RIVAL * best
        return _Match(around, np.array(peak, float) - self._reach, (apart & rivals).any(1))

    def _match(self, read: Reader) -> _Match:
        first = self._best([self._around(read, outline) for outline in self._outlines])
        cleared = [near.cleared(each, first.offset) for near, each in zip(first.around, self._outlines, strict=True)]
        return first if cleared == first.around else self._best(cleared)

    def _edges(self, near: _Surroundings, outline: Outline, offset: NDArray) -> NDArray:
        """(2, point): how far out each point's edge lies, and how far to trust that."""
        steps = STEPS * self._softness
        profiles = near.profiles(outline, offset, steps)
        # Unweighted, a strong edge would drown the faint one around the corner.
        shares = 1 / (np.ptp(profiles, 1, keepdims=True) + np.float32(2 * DIM))
        profiles = along(profiles * shares) / along(shares)
        levels = profiles[:, :INSIDE].mean(1, keepdims=True)
        depths = np.maximum.accumulate(levels - profiles, 1)
        falls = depths[:, -1].clip(1e-6, near.depth)
        within = 1 - (depths / (FOOT * falls[:, None])).clip(0, 1)
        places = outline.points + offset
        room = np.minimum(places, self._limits - 1 - places).min(1)
        seen = near.lit(levels[:, 0]) & (falls > LEAST_FALL) & (room > RIM * self._softness)
        return np.array(
            [steps[0] + within.sum(1) * (steps[1] - steps[0]), seen * falls**2 / (falls**2 + (2 * DIM) ** 2)]
        )

    def _fit(self, match: _Match) -> _Fit:
        offset, growth = match.offset, np.zeros(2)
        design = np.column_stack([self._normals, self._normals**2 @ GROWTHS])
        for tolerance in TOLERANCES:
            holes = zip(match.around, self._outlines, strict=True)
            edges, trust = np.hstack([self._edges(near, outline, offset) for near, outline in holes])
            edges -= self._biases
            errors = edges - design[:, 2:] @ growth
            weights = trust * self._weights * (1 - (errors / (tolerance * self._softness)) ** 2).clip(0) ** 2
            normal = design.T * weights @ design + np.diag(1e-6 + STIFFNESS * weights.sum())
            solution = np.linalg.solve(normal, design.T * weights @ edges)
            offset, growth, errors = offset + solution[:2], solution[2:], edges - design @ solution
        agreeing = (trust > 0) & (abs(errors) < ASTRAY * self._softness)
        sure = (agreeing @ self._shares > FOUND_AXIS) & (np.mean(agreeing @ self._shares) > FOUND) & ~match.doubtful
        return _Fit(np.where(sure, offset, np.nan), np.where((trust > 0) & sure.any(), errors, np.nan))

    def _snapped(self, hole: int, matches: list[_Match]) -> Outline:
        """On clear film the network may take the picture's edge for the hole's."""
        outline, reach = self._outlines[hole], round(STRAY * self._softness)
        steps, near = np.arange(-reach, reach + 1), np.ones((1, 2 * round(self._softness) + 3), np.uint8)
        profiles = np.median([match.around[hole].profiles(outline, match.offset, steps) for match in matches], 0)
        profiles = cv2.GaussianBlur(along(profiles), (0, 1), self._softness)
        slopes = -np.gradient(profiles, axis=1) * np.float32(self._softness)
        depth = profiles.max(1, keepdims=True) - cv2.dilate(profiles, near)
        trust = 1 - DIM_DISCOUNT * (depth / (DIM + slopes.clip(0)) - 0.5).clip(0, 1)
        scores = trust * slopes / (cv2.dilate(abs(slopes), near) + FAINTEST) - STRAY_COST * abs(steps) / reach
        moves = along(steps[along(scores).argmax(1), None].astype(float))
        return outline._replace(points=(outline.points + outline.normals * moves).clip(0, self._limits - 1))

    def calibrate(self, samples: Sequence[Reader]) -> None:
        """Learn where each point lies against the others, so that losing some moves no frame, and how steady it is."""
        if not self._outlines:
            return
        matches = [self._match(read) for read in samples]
        self._outlines = [self._snapped(hole, matches) for hole in range(len(self._outlines))]
        for _ in range(2):
            errors = np.array([self._fit(match).errors for match in matches])
            self._biases = self._biases + np.nan_to_num(usual(errors))
            squares = np.nan_to_num((errors - usual(errors)) / self._softness, nan=ASTRAY).clip(-ASTRAY, ASTRAY) ** 2
            self._weights = 1 / (along(squares.mean(0)[:, None], 4)[:, 0] + PRECISION**2)

    def offset(self, read: Reader) -> NDArray:
        """How far right and down the holes lie in a frame, with NaN for an axis on which they do not tell."""
        return self._fit(self._match(read)).offset if self._outlines else np.full(2, np.nan)


def usual(values: NDArray) -> NDArray:
    """The median over the first axis of what is known, and NaN where nothing is."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.nanmedian(values, 0)
