"""What holds for a whole recording. It comes from fixed sample frames, so no frame depends on the order of requests."""

from collections.abc import Sequence
from itertools import batched

import vapoursynth as vs

from vstape.filters.vs.frames import Frame, chroma_siting
from vstape.filters.vs.tools import vstools
from vstape.tape.chroma import delay
from vstape.tape.recording import Recording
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


def recording_of(samples: Sequence[vs.VideoFrame]) -> Recording:
    """Given the frames at `sample_numbers`."""
    first, order = samples[0], order_of(samples)
    separated = "_Field" in first.props
    # Taking a progressive frame as two fields does little harm, and a flag may tell of parts that were not sampled.
    flags = [flag for flag in (order, *map(vstools.FieldBased.from_video, samples)) if flag.is_inter]
    parities = (0,) if separated or not flags or first.height < 2 else (0, 1) if flags[0].is_tff else (1, 0)
    fields, pictures = len(parities), []
    for index, frame in enumerate(samples[::2]):
        luma, chroma = Frame(frame, fields).narrowed()
        pictures.append((luma[index % fields :: fields], chroma[:, index % fields :: fields]))
    right, down = chroma_siting(first)
    found = delay.measure(pictures, (right, down if fields == 1 else 0))
    return Recording((first.height, first.width), parities, separated or fields > 1, found)
