"""Telling from the picture whether video is interlaced, and which field comes first."""

from collections import Counter
from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel

PROGRESSIVE, BOTTOM_FIRST, TOP_FIRST = range(3)
"""As in `_FieldBased`."""
NARROWING = 4
"""Lines are averaged along this many pixels, which takes out noise and slight jitter."""
PLAINLY = 1.15
"""A ratio of combing that is evidence."""
TEETH = 5
"""Steps up and down in turn that make a comb. An edge has one, and a thin line two."""
INTERLACED_EXCESS, PROGRESSIVE_EXCESS = 0.2, 0.5
"""The near pair's combing, from the frame's own at 0 to the far pair's at 1. Between these, jitter may be the cause."""
FAINTEST = 1e-3
INTERLACED_SHARE = 0.2
"""Telecined film shows its field order in only some frames, and the rest look progressive."""
STRAY_SHARE = 0.1
"""Damage makes a few progressive frames look interlaced."""
OVERRULING = 3
"""How many votes it takes to contradict a flag, and how many times those for it."""


@kernel
def _combing(top: NDArray, bottom: NDArray) -> float:
    """How combed the frame is that these two frames' top and bottom fields make."""
    height, width = top.shape
    steps, total, zero = np.empty((height - 1, width), np.float32), 0.0, np.float32(0)
    for y in range(height - 1):
        even, odd, step = top[y + y % 2], bottom[y + 1 - y % 2], steps[y]
        for x in range(width):
            step[x] = odd[x] - even[x]
    for y in range(height - TEETH):
        a, b, c, d, e, depth = steps[y], steps[y + 1], steps[y + 2], steps[y + 3], steps[y + 4], zero
        for x in range(width):
            depth += max(min(a[x], b[x], c[x], d[x], e[x]), -max(a[x], b[x], c[x], d[x], e[x]), zero)
        total += float(depth)
    return total / ((height - TEETH) * width) + FAINTEST / TEETH


def vote(luma: NDArray, following: NDArray) -> int | None:
    """The order that two consecutive frames show, or None if nothing moves."""
    height, width = luma.shape
    if width < NARROWING or height <= TEETH:
        return None
    now, then = (
        cv2.resize(each, (width // NARROWING, height), interpolation=cv2.INTER_AREA) for each in (luma, following)
    )
    roughness = [np.abs(np.diff(each[first::2], axis=0)).mean() + FAINTEST for each in (now, then) for first in (0, 1)]
    if max(roughness) > PLAINLY * min(roughness):
        return None  # One field is damaged, or there is a cut.
    within = (_combing(now, now) + _combing(then, then)) / 2
    top_first, bottom_first = _combing(then, now), _combing(now, then)
    # Of the two pairs across frames, one is a field apart in time, like the pair within a frame, and the other three.
    near, far = sorted([top_first, bottom_first])
    if far > PLAINLY * max(near, within) and near - within < INTERLACED_EXCESS * (far - within):
        return TOP_FIRST if near == top_first else BOTTOM_FIRST
    plain = near > PLAINLY * within and near - within > PROGRESSIVE_EXCESS * (far - within)
    return PROGRESSIVE if plain else None


def decide(votes: Iterable[int | None], flags: Iterable[int]) -> int:
    """A recording's order, from the votes and flags of frames from all through it."""
    seen = Counter(votes)
    undecided = seen.pop(None, 0)
    [(flag, _)] = Counter(flags).most_common(1)
    likelier = max((flag or TOP_FIRST, TOP_FIRST, BOTTOM_FIRST), key=lambda order: seen[order])
    if not flag:
        other = seen.total() - seen[PROGRESSIVE] - seen[likelier]
        return likelier if seen[likelier] - other > INTERLACED_SHARE * seen.total() else PROGRESSIVE
    if seen[likelier] >= OVERRULING * max(seen[flag], 1):
        return likelier
    # Taking interlaced video for progressive does the most harm, so a few votes among many blanks are not enough.
    needed = max(OVERRULING, (1 - STRAY_SHARE) * seen.total(), undecided)
    return PROGRESSIVE if seen[PROGRESSIVE] >= needed else flag
