"""Whether a frame is damaged, by what the stages find in it. CLIP's scores only rank the frames of a shot."""

import numpy as np
from numpy.typing import NDArray

from vstape.tape.inspection import Inspecting
from vstape.tape.timing import passes

PLAIN_LOSS, PLAIN_JITTER = 0.003, 1.2
"""A share of the picture, and pixels. Every sound tape has a little of both."""
SUSPECT = 0.5
"""This share of either is enough in a frame that also scores among the worse of its shot."""


def shares_of_limit[T: (float, NDArray)](lost: T, jitter: T) -> tuple[T, T]:
    """A frame is damaged if the two add up to over 1."""
    return lost / PLAIN_LOSS, jitter / PLAIN_JITTER


def is_damaged(stages: Inspecting, frame: int, suspect: bool) -> bool:
    """Head switching, which every frame has, does not count."""
    inspections = stages.inspections(frame)
    loss = float(np.mean([found.marks[: -passes.HEAD_SWITCH].mean() for found in inspections]))
    severity = sum(shares_of_limit(loss, passes.jitter(stages.timings(frame))))
    return bool(severity > (SUSPECT if suspect else 1) or any(stages.hops(frame)))
