"""What Restore asks of the code that feeds a network."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.filters.analyze import Verdict
from vstape.filters.vs.requests import Request
from vstape.runtime.throttle import Throttle
from vstape.video.pixel_format import Space

type Proposal = tuple[list[Request], Callable[[list[vs.VideoFrame], NDArray | None], NDArray]]
"""The frames needed, and a function of them and a mask that gives the change to make to a frame."""


class Settings(NamedTuple):
    references: int
    stride: int
    tile: int
    devices: list[torch.device]
    dtype: torch.dtype


class Backend(Protocol):
    space: Space
    throttle: Throttle
    reach: int
    """How many frames to each side `plan` needs verdicts on."""
    uses: list[vs.VideoNode]

    def plan(self, number: int, verdicts: dict[int, Verdict]) -> Proposal: ...
