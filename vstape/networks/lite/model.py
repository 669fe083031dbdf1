"""The default model: a line aligner, a steadier and a fusion network."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vstape.networks import host
from vstape.networks.devices import placed
from vstape.networks.fields import separate
from vstape.networks.lite import drift
from vstape.networks.lite.aligner import Aligner, settled
from vstape.networks.lite.fusion import REFERENCES, Fusion, assemble
from vstape.networks.lite.steadier import Steadier
from vstape.networks.lite.view import Guide, View
from vstape.networks.tiles import tiled


@dataclass(frozen=True)
class LiteConfig:
    aligner: int = 80
    steadier: int = 48
    half: int = 32
    quarter: int = 48
    eighth: int = 80


class Lite(nn.Module):
    """Works on YUV with luma in [0, 1] and chroma in [-0.5, 0.5], at sizes that are multiples of 8."""

    references = REFERENCES

    def __init__(self, config: LiteConfig) -> None:
        super().__init__()
        self.config = config
        self.aligner = Aligner(config.aligner)
        self.steadier = Steadier(config.steadier)
        self.fusion = Fusion((config.half, config.quarter, config.eighth))

    def prepared(self, device: torch.device, dtype: torch.dtype) -> "Lite":
        """A copy that is ready to run. Whatever holds a line's shift stays in float32."""
        ready = placed(self, device, torch.float32)
        ready.fusion.to(dtype)
        for layer in ready.aligner.blocks.modules():
            if isinstance(layer, nn.Linear):
                layer.to(dtype)
        return ready

    def shifts(self, raw: View, neighbours: list[Guide], references: list[Guide]) -> Tensor:
        """How far right each of a frame's lines is, given its nearest neighbours and best references as captured."""
        *_, (_, shifts) = self.aligner.passes(raw, neighbours, references)
        return shifts

    def steadied(
        self, raw: View, centre: View, neighbours: list[Guide], references: list[Guide]
    ) -> tuple[View, Tensor]:
        """A straightened frame with its slow bends taken out too, and its flow to each guide.

        Args:
            neighbours: Straightened, and nearest first.
        """
        if not (guides := neighbours + references):
            return centre, centre.shifts.new_empty(0)
        flow = centre.flow_to([guide.view for guide in guides], 2)
        moved = centre.shifts.any()
        if host.surely(~moved):
            return centre, flow
        cells, rows = drift.gather(centre, neighbours, references, flow)
        bend = settled(self.steadier(cells[None], rows[None])[-1]).where(moved, 0)
        if host.surely(~bend.any()):
            return centre, flow
        _, height, width = raw.picture.shape
        flow[:, :1] += separate(bend[:, None, :, None], raw.fields).repeat(len(guides), 1, 1, 1) * (2 / width)
        shifts = centre.shifts + drift.by_line(bend, raw.fields, height)[0]
        return View.of(raw.picture, raw.fields, shifts, tracked=False), flow

    def cells(
        self, raw: View, centre: View, neighbours: list[Guide], references: list[Guide], dtype: torch.dtype
    ) -> tuple[View, Tensor]:
        """The `steadied` frame, and the fusion network's input for it."""
        centre, flow = self.steadied(raw, centre, neighbours, references)
        near, far = ([guide.view for guide in guides] for guides in (neighbours, references))
        return centre, assemble(centre, near, far, flow, dtype)

    def repair(
        self, raw: View, centre: View, neighbours: list[Guide], references: list[Guide], tile: int = 0
    ) -> tuple[Tensor, Tensor]:
        """The finished picture, and how far its lines were moved."""
        centre, cells = self.cells(raw, centre, neighbours, references, self.fusion.read.weight.dtype)

        def run(rows: slice, columns: slice) -> Tensor:
            return self.fusion(
                cells[None, :, rows.start // 2 : rows.stop // 2, columns.start // 2 : columns.stop // 2]
            )[0]

        return tiled(run, raw.picture.shape[1], raw.picture.shape[2], tile).add_(centre.picture), centre.shifts


def nearest(number: int, shot: range, count: int, step: int = 1) -> list[int]:
    """The frames of a shot closest to one, in steps of `step`, closest first. At a cut they all come from one side."""
    around = (other for other in range(number - count * step, number + count * step + 1, step) if other in shot)
    return sorted(around, key=lambda other: abs(other - number))[1 : count + 1]
