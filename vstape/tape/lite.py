"""The default model: a line aligner, a steadier and a fusion network."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vstape.runtime.devices import CPU, placed
from vstape.runtime.weights import Network
from vstape.tape.fill.fusion import REFERENCES, Fusion, assemble
from vstape.tape.picture import Guide, Picture
from vstape.tape.timing import drift
from vstape.tape.timing.aligner import Aligner, settled
from vstape.tape.timing.steadier import Steadier
from vstape.video.fields import separate


@dataclass(frozen=True)
class LiteConfig:
    aligner: int = 80
    steadier: int = 48
    half: int = 32
    quarter: int = 48
    eighth: int = 80


class Lite(Network):
    """Works on YUV with luma in [0, 1] and chroma in [-0.5, 0.5], at sizes that are multiples of 8."""

    kind, Config = "lite", LiteConfig
    references = REFERENCES

    def __init__(self, config: LiteConfig) -> None:
        super().__init__(config)
        self.aligner = Aligner(config.aligner)
        self.steadier = Steadier(config.steadier)
        self.fusion = Fusion((config.half, config.quarter, config.eighth))

    def prepared(self, dtype: torch.dtype) -> Lite:
        """A copy that is ready to run. Whatever holds a line's shift stays in float32."""
        ready = placed(self, CPU, torch.float32)
        for layer in ready.aligner.blocks.modules():
            if isinstance(layer, nn.Linear):
                layer.to(dtype)
        return ready

    def shifts(self, raw: Picture, neighbours: list[Guide], references: list[Guide]) -> Tensor:
        """How far right each of a frame's lines is, given its nearest neighbours and best references as captured."""
        *_, (_, shifts) = self.aligner.passes(raw, neighbours, references)
        return shifts

    def steadied(
        self, raw: Picture, centre: Picture, neighbours: list[Guide], references: list[Guide]
    ) -> tuple[Picture, Tensor]:
        """A straightened frame with its slow bends taken out too, and its flow to each guide.

        Args:
            neighbours: Straightened, and nearest first.
        """
        if not (guides := neighbours + references):
            return centre, centre.shifts.new_empty(0)
        flow = centre.flow_to([guide.view for guide in guides], 2)
        if not centre.shifts.any():
            return centre, flow
        cells, rows = drift.gather(centre, neighbours, references, flow)
        bend = settled(self.steadier(cells[None], rows[None])[-1])
        if not bend.any():
            return centre, flow
        _, height, width = raw.picture.shape
        flow[:, :1] += separate(bend[:, None, :, None], raw.fields).repeat(len(guides), 1, 1, 1) * (2 / width)
        shifts = centre.shifts + drift.by_line(bend, raw.fields, height)[0]
        return Picture.of(raw.picture, raw.fields, shifts, tracked=False), flow

    def cells(
        self, raw: Picture, centre: Picture, neighbours: list[Guide], references: list[Guide], dtype: torch.dtype
    ) -> tuple[Picture, Tensor]:
        """The `steadied` frame, and the fusion network's input for it."""
        centre, flow = self.steadied(raw, centre, neighbours, references)
        near, far = ([guide.view for guide in guides] for guides in (neighbours, references))
        return centre, assemble(centre, near, far, flow, dtype)


def nearest(number: int, shot: range, count: int, step: int = 1) -> list[int]:
    """The frames of a shot closest to one, in steps of `step`, closest first. At a cut they all come from one side."""
    around = (other for other in range(number - count * step, number + count * step + 1, step) if other in shot)
    return sorted(around, key=lambda other: abs(other - number))[1 : count + 1]
