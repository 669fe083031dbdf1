"""The default model: a line aligner and a fusion network."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vstape.networks.devices import placed
from vstape.networks.lite.aligner import Aligner
from vstape.networks.lite.fusion import REFERENCES, Fusion, assemble
from vstape.networks.lite.view import Guide, View
from vstape.networks.tiles import tiled


@dataclass(frozen=True)
class LiteConfig:
    aligner: int = 80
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
        self.fusion = Fusion((config.half, config.quarter, config.eighth))

    def prepared(self, device: torch.device, dtype: torch.dtype) -> "Lite":
        """A copy that is ready to run. The aligner is small and needs its precision, so it stays in float32."""
        ready = placed(self, device, torch.float32)
        ready.fusion.to(dtype)
        return ready

    def shifts(self, raw: View, neighbours: list[Guide], references: list[Guide]) -> Tensor:
        """How far right each of a frame's lines is, given its nearest neighbours and best references as captured."""
        *_, (_, shifts) = self.aligner.passes(raw, neighbours, references)
        return shifts

    def correct(self, centre: View, neighbours: list[View], references: list[View], tile: int = 0) -> Tensor:
        """What to add to a straightened frame, given its straightened neighbours, nearest first."""
        cells = assemble(centre, neighbours, references, self.fusion.read.weight.dtype)

        def run(rows: slice, columns: slice) -> Tensor:
            return self.fusion(
                cells[None, :, rows.start // 2 : rows.stop // 2, columns.start // 2 : columns.stop // 2]
            )[0]

        return tiled(run, centre.picture.shape[1], centre.picture.shape[2], tile)


def nearest(number: int, shot: range, count: int) -> list[int]:
    """The frames of a shot closest to one, closest first. At a cut they all come from one side."""
    around = range(max(number - count, shot.start), min(number + count + 1, shot.stop))
    return sorted(around, key=lambda other: abs(other - number))[1 : count + 1]
