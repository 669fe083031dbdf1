"""From the inspector's logits to marks."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.tape.inspect import scenery, streaks
from vstape.tape.inspect.scenery import BOTTOM, LEFT, PIXELS, RIGHT, TOP
from vstape.tape.picture import NEIGHBOURS, Picture
from vstape.video.planes import median_of_five

PLAUSIBLE, CERTAIN = -1.0, 1.25
"""Logits. A patch of plausible pixels is marked whole if any is certain, which leaves no faint rim."""
ONE_SIDED = 4.25
"""With neighbours on one side only, what comes into view looks like damage. Certainty takes this much more,
or a share of it if most are on one side."""
FEW, MANY = 2, 8
"""Between so many certain marks, a picture becomes one where a doubtful dash is more likely damage too."""
BENEFIT, STARK = 5.0, 0.2
"""What a pixel's logit gains there, if it stands out by this much both in time and from the lines around it."""
NEVER = -100
JOINING = np.ones((1, 17), np.uint8)
"""Marks this close along a line count as one dropout."""


@kernel
def _patches(logits: NDArray, certain: float) -> tuple[NDArray, NDArray, NDArray]:
    """The marks; their pixels' flat indexes, patch after patch; and each patch's count of `PIXELS` and its bounds."""
    height, width = logits.shape
    marks, queue = np.zeros((height, width), np.uint8), np.empty(height * width, np.int32)
    patches, count, end = np.empty((height * width // 4 + height + width, 5), np.int32), 0, 0
    for y in range(height):
        line, seeds = logits[y], 0
        for x in range(width):
            seeds += line[x] > np.float32(certain)
        for x in range(width if seeds else 0):
            if line[x] <= np.float32(certain) or marks[y, x]:
                continue
            start, top, bottom, left, right = end, y, y, x, x
            marks[y, x], queue[end], at, end = 1, y * width + x, end, end + 1
            while at < end:
                row, column, at = queue[at] // width, queue[at] % width, at + 1
                top, bottom, left, right = min(top, row), max(bottom, row), min(left, column), max(right, column)
                for i in range(max(row - 1, 0), min(row + 2, height)):
                    for j in range(max(column - 1, 0), min(column + 2, width)):
                        if logits[i, j] > PLAUSIBLE and not marks[i, j]:
                            marks[i, j], queue[end], end = 1, i * width + j, end + 1
            patches[count, PIXELS], patches[count, TOP], patches[count, BOTTOM] = end - start, top, bottom + 1
            patches[count, LEFT], patches[count, RIGHT], count = left, right + 1, count + 1
    return marks, queue[:end], patches[:count]


@kernel
def _favoured(logits: NDArray, luma: NDArray, moved: NDArray, benefit: float) -> NDArray:
    out, last, zero = np.empty_like(logits), len(luma) - 1, np.float32(0)
    for y in range(len(luma)):
        own, target, given = luma[y], out[y], logits[y]
        p, q, r, s = luma[abs(y - 2)], luma[abs(y - 1)], luma[last - abs(last - 1 - y)], luma[last - abs(last - 2 - y)]
        a, b, c, d = moved[0, y], moved[1, y], moved[2, y], moved[3, y]
        for x in range(len(own)):
            upright = own[x] - median_of_five(p[x], q[x], r[x], s[x], own[x])
            timely = own[x] - median_of_five(a[x], b[x], c[x], d[x], own[x])
            stark = max(min(upright, timely), -max(upright, timely), zero)
            target[x] = given[x] + np.float32(benefit) * min(stark * np.float32(1 / STARK), np.float32(1))
    return out


def accepted(logits: NDArray, picture: Picture, views: Sequence[NDArray], offsets: list[int]) -> tuple[NDArray, int]:
    """A mask of bytes, and its number of patches. Those that prove to be scenery are let go.

    Args:
        views: The neighbours' luma, moved onto the picture and as it is, or nothing.
    """
    restless = np.zeros(len(logits), bool)
    if views:
        alike = sum(not (picture.is_field and offset % 2) for offset in offsets)
        plausible = logits > PLAUSIBLE
        steady = streaks.steady_lines(plausible, picture.luma, views[0], views[1], 1 + (alike > 1))
        restless = streaks.restless_lines(plausible, picture.luma, views[1], np.array(offsets, np.int64))
        logits = np.where((steady & ~restless)[:, None], np.float32(NEVER), logits)
    lopsided = abs(np.sign(offsets).mean()) if offsets else 1

    def marked(scores: NDArray) -> tuple[NDArray, int]:
        marks, pixels, patches = _patches(scores, CERTAIN + ONE_SIDED * float(lopsided))
        scenery.release(marks, pixels, patches, picture, views, offsets, restless)
        return marks, cv2.connectedComponents(cv2.dilate(marks, JOINING))[0] - 1 if len(patches) else 0

    marks, count = marked(logits)
    if count <= FEW or not views or len(offsets) < NEIGHBOURS:
        return marks, count
    return marked(_favoured(logits, picture.luma, views[0], BENEFIT * min((count - FEW) / (MANY - FEW), 1)))
