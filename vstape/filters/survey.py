"""What holds for a whole recording. It comes from fixed sample frames, so no frame depends on the order of requests."""

from collections.abc import Sequence
from itertools import batched

import vapoursynth as vs

from vstape.filters.vs.frames import Frame
from vstape.filters.vs.tools import vstools
from vstape.video import field_order

SAMPLES = 12


def sample_numbers(length: int, count: int = SAMPLES) -> list[int]:
    """Pairs of consecutive frames from all through a clip, one after the other."""
    firsts = sorted({(2 * i + 1) * (length - 1) // (2 * count) for i in range(count)})
    return [number for first in firsts for number in (first, min(first + 1, length - 1))]


def order_of(samples: Sequence[vs.VideoFrame]) -> vstools.FieldBased:
    """The field order, given the frames at `sample_numbers`. Their flags count where the picture does not tell."""
    votes = [field_order.vote(*(Frame(frame).luma() for frame in pair)) for pair in batched(samples, 2, strict=True)]
    return vstools.FieldBased(field_order.decide(votes, map(vstools.FieldBased.from_video, samples)))
