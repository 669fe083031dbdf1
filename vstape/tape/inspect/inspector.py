"""The inspector: a small U-Net that tells lost signal from picture.

Most of a picture is plainly sound, so a screen picks the tiles that are worth the last and costliest level.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from vstape.runtime.layers.modules import Convolution, Dense, merged, on_kernels
from vstape.tape.inspect.features import CELL, CHANNELS, ROW_CUES, TALL, TYPICAL, WIDE
from vstape.tape.layers import Residual, along_row

GAIN, PRIOR = 4, -1
"""From the last layer to logits, and that layer's first bias."""
SOUND = -12.0
"""The logit of what the screen passes over."""
TILE = 4, 16
WINDOW = TILE[0] + 2, TILE[1] + 2
"""In fine cells."""


@dataclass(frozen=True)
class InspectorConfig:
    """Channels on cells of 2x4, 4x8 and 8x16 pixels."""

    fine: int = 32
    medium: int = 48
    coarse: int = 64


class Inspector(nn.Module):
    def __init__(self, config: InspectorConfig) -> None:
        super().__init__()
        fine, medium, coarse = config.fine, config.medium, config.coarse
        self.read = Convolution(CHANNELS, fine, 1, gain=1 / TYPICAL)
        self.rows = Dense(ROW_CUES, fine)
        self.down = nn.ModuleList([Convolution(fine, medium, 2, 2), Convolution(medium, coarse, 2, 2)])
        self.before = Convolution(medium, medium, 3, padding=1)
        self.middle = nn.ModuleList([Residual(coarse), Residual(coarse)])
        self.along = Convolution(coarse, coarse, 1)
        self.up = nn.ModuleList([Convolution(medium, fine, 1), Convolution(coarse, medium, 1)])
        self.after = Convolution(medium, medium, 3, padding=1)
        self.screen = nn.Sequential(Convolution(medium, fine, 1), nn.ReLU(inplace=True), Convolution(fine, 1, 1))
        self.decode = Convolution(fine, fine, 3, padding=1)
        self.write = Convolution(fine, TALL * WIDE, 1)
        with torch.no_grad():
            self.write.weight.mul_(0.2)
            self.write.bias.fill_(PRIOR)  # type: ignore[union-attr]

    def encoded(self, cells: Tensor, row_cues: Tensor) -> tuple[Tensor, Tensor]:
        """A batch of `observe`'s results as features of the fine and the medium cells."""
        rows = self.rows(row_cues.to(self.rows.weight.dtype)).mT[..., None]
        fine = self.read(cells.movedim(3, 1), rows, relu=True)
        medium = self.down[0](fine, relu=True)
        medium = self.before(medium, relu=True) + medium
        coarse = self.middle[0](self.down[1](medium))
        coarse = self.middle[1](self.along(along_row(coarse), coarse))
        medium = self.after(merged(medium, self.up[1](coarse)), relu=True)
        return merged(fine, self.up[0](medium)), medium

    def decoded(self, fine: Tensor) -> Tensor:
        logits = self.write(self.decode(fine.relu(), fine, relu=True)) * GAIN
        return rearrange(logits, "n (line pixel) y x -> n (y line) (x pixel)", line=TALL)

    def _decoded_in(self, tiles: Tensor, fine: Tensor) -> Tensor:
        """`decoded` in a few (picture, row, column) tiles. A window stops at an edge, so that it is padded alike."""
        count, _, *size = fine.shape
        logits = np.full((count, size[0] * TALL, size[1] * WIDE), SOUND, np.float32)
        if not len(tiles):
            return torch.from_numpy(logits)
        numbers, starts = tiles.numpy()[:, :1], tiles.numpy()[:, 1:] * TILE
        corners = (starts - 1).clip(0, np.subtract(size, WINDOW))
        y, x = (corners[:, axis, None] + np.arange(WINDOW[axis]) for axis in range(2))
        cells = ((numbers * size[0] + y)[:, :, None] * size[1] + x[:, None]).ravel()
        windows = fine.movedim(1, 3).flatten(0, 2).index_select(0, torch.from_numpy(cells))
        found = self.decoded(windows.unflatten(0, (-1, *WINDOW)).movedim(3, 1)).float().numpy(force=True)
        tall, wide = np.multiply(TILE, CELL).tolist()
        places = np.hstack([numbers, starts * CELL, (starts - corners) * CELL])
        for window, (n, row, column, top, left) in zip(found, places.tolist(), strict=True):
            logits[n, row : row + tall, column : column + wide] = window[top : top + tall, left : left + wide]
        return torch.from_numpy(logits)

    def forward(self, cells: Tensor, row_cues: Tensor) -> Tensor:
        """(n, height, width) logits that a pixel is worth filling."""
        fine, medium = self.encoded(cells, row_cues)
        wanted = F.max_pool2d(self.screen(medium), [side // 2 for side in TILE], ceil_mode=True) > 0
        if on_kernels(fine) and fine.shape[3] >= WINDOW[1]:
            tiles = wanted[:, 0].nonzero()
            if len(tiles) * math.prod(WINDOW) < fine[:, 0].numel():
                return self._decoded_in(tiles, fine)
        logits = self.decoded(fine)
        shares = F.interpolate(wanted.to(logits), scale_factor=np.multiply(TILE, CELL).tolist())
        shares = shares[:, 0, : logits.shape[1], : logits.shape[2]]
        return logits * shares + SOUND * (1 - shares)
