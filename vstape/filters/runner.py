"""What Restore asks of the code that feeds a network."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
import vapoursynth as vs
from torch import Tensor

from vstape.filters.analysis import Verdict
from vstape.filters.graph import Request
from vstape.networks.lanes import Lanes
from vstape.networks.planes import Space

type Proposal = tuple[list[Request], Callable[[list[vs.VideoFrame], torch.device, Tensor | None], Tensor]]
"""The frames needed, and a function of them, a device and a mask that gives the change to make to a frame."""


class Settings(NamedTuple):
    references: int
    stride: int
    tile: int
    devices: list[torch.device]
    dtype: torch.dtype


class Runner(Protocol):
    space: Space
    lanes: Lanes
    reach: int
    """How many frames to each side `plan` needs verdicts on."""
    uses: list[vs.VideoNode]

    def plan(self, number: int, verdicts: dict[int, Verdict]) -> Proposal: ...
