"""Signs that a marked patch is scenery, which take a wider search than the inspector can make."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.tape.inspect.features import BLACKEST
from vstape.tape.picture import Picture
from vstape.video.planes import clamp, median

LARGEST_OBJECT = 24, 72
MOST_OBJECTS = 60
"""In a thicker shower of marks, a path could be found for any of them."""
DASH, MOST_DASHES = 12, 8
"""The same goes sooner for dashes, which are so many times as long as tall, and match anywhere along each other."""
FASTEST = 12, 40
"""Lines and pixels from one picture to the next."""
RIM = 2
FAINTEST = 0.06
"""A patch with less contrast than this is not worth following."""
FOUND = 0.55
"""A neighbour holds a patch if this share of its contrast is there."""
WITNESSES = 3
SAMPLES = 24
STOUT, LONGEST_BLOB, SIDE = {True: 7, False: 12}, 9, 16
"""Damage runs along lines. A patch this many lines of a field or frame tall, and under this many times as long, is
something in fast flight unless it comes within this many pixels of a side, and that is not black, or its
lines have other marks."""
STEADY = 0.25
"""A patch is scenery if the guides on one side differ from it by under this share of what the others do."""
THIN = 3
UNMOVED, JUTTING = 0.35, 0.75
"""A thin patch is scenery if a guide as it is differs by under the first share of what a moved guide does, and it
stands out from the lines around it by under the second."""
PIXELS, TOP, BOTTOM, LEFT, RIGHT = range(5)


@kernel
def _contrast(guide: NDArray, luma: NDArray, places: NDArray, down: int, right: int) -> float:
    """The mean of a guide less the picture at some (y, x) places, once they are moved."""
    height, width = luma.shape
    total = np.float32(0)
    for index in range(len(places)):
        y, x = clamp(places[index, 0] + down, 0, height - 1), clamp(places[index, 1] + right, 0, width - 1)
        total += guide[y, x] - luma[y, x]
    return float(total / len(places))


@kernel
def _flies(luma: NDArray, guides: NDArray, offsets: NDArray, pixels: NDArray, patch: NDArray) -> bool:
    """Whether a patch is in nearly all the guides too, along a straight path."""
    width, count = luma.shape[1], min(len(pixels), SAMPLES)
    inside, rim = np.empty((count, 2), np.int64), np.empty((4, 2), np.int64)
    for index in range(count):
        inside[index, 0], inside[index, 1] = divmod(pixels[index * len(pixels) // count], width)
    middle, centre = (patch[TOP] + patch[BOTTOM] - 1) // 2, (patch[LEFT] + patch[RIGHT] - 1) // 2
    rim[:2, 0], rim[0, 1], rim[1, 1] = middle, patch[LEFT] - 2 * RIM, patch[RIGHT] - 1 + 2 * RIM
    rim[2:, 1], rim[2, 0], rim[3, 0] = centre, patch[TOP] - RIM, patch[BOTTOM] - 1 + RIM
    contrasts = np.empty(len(guides), np.float32)
    for slot in range(len(guides)):
        contrasts[slot] = -_contrast(guides[slot], luma, inside, 0, 0)
    contrast = median(contrasts)
    if abs(contrast) < FAINTEST:
        return False
    for down in range(-2 * FASTEST[0], 2 * FASTEST[0] + 1):
        for right in range(-FASTEST[1], FASTEST[1] + 1):
            misses = 0
            for slot in range(len(guides)):
                y, x = (down * offsets[slot] + 1) // 2, right * offsets[slot]
                found = _contrast(guides[slot], luma, inside[:: -(-count // 3)], y, x) / contrast > FOUND / 2
                if found:
                    share = _contrast(guides[slot], luma, inside, y, x) / contrast
                    found = (
                        FOUND < share < 1 / FOUND and _contrast(guides[slot], luma, rim, y, x) / contrast < share / 3
                    )
                misses += not found
                if misses > len(guides) - WITNESSES:
                    break
            else:
                return True
    return False


@kernel
def _borders_motion(luma: NDArray, moved: NDArray, unmoved: NDArray, pixels: NDArray, patch: NDArray) -> bool:
    """Whether a thin patch is only the still edge of something whose inside moves, and which the flows followed."""
    (height, width), misses, jutting = luma.shape, np.zeros((2, len(moved)), np.float32), 0.0
    above, below = luma[max(patch[TOP] - 1, 0)], luma[min(patch[BOTTOM], height - 1)]
    for pixel in pixels:
        y, x = divmod(pixel, width)
        jutting += abs(luma[y, x] - clamp(luma[y, x], min(above[x], below[x]), max(above[x], below[x])))
        for slot in range(len(moved)):
            misses[0, slot] += abs(luma[y, x] - moved[slot, y, x])
            misses[1, slot] += abs(luma[y, x] - unmoved[slot, y, x])
    return bool(misses[1].min() < UNMOVED * misses[0].max() and jutting < JUTTING * misses[0].max())


@kernel
def _stays(luma: NDArray, unmoved: NDArray, offsets: NDArray, pixels: NDArray) -> bool:
    """Whether all the guides on one side hold a patch where it is, as they do what a wipe or an overlay shows."""
    worst, counts, flat = np.zeros(2), np.zeros(2), luma.reshape(-1)
    for slot in range(len(offsets)):
        side, guide, miss = int(offsets[slot] > 0), unmoved[slot].reshape(-1), 0.0
        for pixel in pixels:
            miss += abs(flat[pixel] - guide[pixel])
        worst[side], counts[side] = max(worst[side], miss), counts[side] + 1
    return bool(counts[worst.argmin()] > 1 and worst.min() < STEADY * worst.max())


def release(
    marks: NDArray,
    pixels: NDArray,
    patches: NDArray,
    picture: Picture,
    views: Sequence[NDArray],
    offsets: list[int],
    streaks: NDArray,
) -> None:
    """In place: unmark the patches that prove to be scenery, but for thin ones on lines known as `streaks`."""
    if not len(patches):
        return
    ends, luma = patches[:, PIXELS].cumsum(), picture.luma
    tall, wide = patches[:, BOTTOM] - patches[:, TOP], patches[:, RIGHT] - patches[:, LEFT]
    middles = (patches[:, TOP] + patches[:, BOTTOM]) // 2
    lit, alone = luma[middles][:, [0, -1]] > BLACKEST, marks[middles].sum(1) < wide + SIDE
    inside = ~(lit & np.stack([patches[:, LEFT] <= SIDE, patches[:, RIGHT] >= luma.shape[1] - SIDE], 1)).any(1)
    blob = inside & alone & (tall >= STOUT[picture.is_field]) & (wide < LONGEST_BLOB * tall)
    # No guide can vouch for what a pan brings into view, and lost signal reaches further in.
    blob |= ~inside & (wide <= SIDE) & (tall > THIN) & (marks[middles].sum(1) <= 2 * SIDE)
    small = (tall <= LARGEST_OBJECT[0]) & (wide <= LARGEST_OBJECT[1])
    small &= len(offsets) >= WITNESSES and small.sum() <= MOST_OBJECTS
    dashes = wide > DASH * tall
    small &= ~dashes | (dashes.sum() <= MOST_DASHES)
    thin = (tall <= THIN) & bool(views)
    for index in np.flatnonzero((blob | bool(views)) & ~(thin & streaks[middles])):
        patch, end = patches[index], ends[index]
        own = pixels[end - patch[PIXELS] : end]
        if (
            blob[index]
            or (views and _stays(luma, views[1], np.array(offsets, np.int64), own))
            or (thin[index] and _borders_motion(luma, views[0], views[1], own, patch))
            or (small[index] and any(_flies(luma, guides, np.array(offsets), own, patch) for guides in views))
        ):
            marks.reshape(-1)[own] = 0
