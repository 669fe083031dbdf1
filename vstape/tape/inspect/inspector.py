"""The inspector: a small U-Net that tells lost signal from picture.

Most of a picture is plainly sound, so a screen picks the tiles that are worth the last and costliest level.
"""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange
from numpy.typing import NDArray
from torch import Tensor, nn

from vstape.runtime.kernels import kernel
from vstape.runtime.layers.modules import Convolution, Dense, Values, merged, rectified
from vstape.tape.inspect.features import CELL, CHANNELS, ROW_CUES, TALL, TYPICAL, WIDE
from vstape.tape.layers import Residual, along_row
from vstape.video.planes import clamp, copy_line

GAIN, PRIOR = 4, -1
"""From the last layer to logits, and that layer's first bias."""
SOUND = -12.0
"""The logit of what the screen passes over."""
TILE = 4, 16
"""In fine cells."""


@dataclass(frozen=True)
class InspectorConfig:
    """Channels on cells of 2x4, 4x8 and 8x16 pixels."""

    fine: int = 32
    medium: int = 48
    coarse: int = 64


@kernel
def _windows(screened: NDArray, fine: NDArray) -> tuple[NDArray, NDArray]:
    """The (n, y, x, channel) cells around each wanted tile; and its picture, its corner, and where that is in them.

    A window stops at an edge, so that it is padded as the whole picture would be.
    """
    count, height, width, depth = fine.shape
    wanted = np.zeros((count, -(-height // TILE[0]), -(-width // TILE[1])), np.bool_)
    for n, y, x in np.ndindex(screened.shape):
        wanted[n, 2 * y // TILE[0], 2 * x // TILE[1]] |= screened[n, y, x] > 0
    tall, wide, at = min(TILE[0] + 2, height), min(TILE[1] + 2, width), 0
    windows, places = np.empty((wanted.sum(), tall, wide, depth), np.float32), np.empty((wanted.sum(), 5), np.int64)
    for n, row, column in np.ndindex(wanted.shape):
        if wanted[n, row, column]:
            y, x = row * TILE[0], column * TILE[1]
            top, left = clamp(y - 1, 0, height - tall), clamp(x - 1, 0, width - wide)
            for i, place in enumerate((n, y, x, y - top, x - left)):
                places[at, i] = place
            for i in range(tall):
                copy_line(fine[n, top + i, left : left + wide].reshape(-1), windows[at, i].reshape(-1))
            at += 1
    return windows, places


@kernel
def _pasted(windows: NDArray, places: NDArray, count: int, height: int, width: int) -> NDArray:
    logits = np.full((count, height * TALL, width * WIDE), SOUND, np.float32)
    for at in range(len(places)):
        n, y, x, top, left = places[at]
        wide = min(TILE[1], width - x) * WIDE
        for i in range(min(TILE[0], height - y) * TALL):
            copy_line(windows[at, top * TALL + i, left * WIDE :], logits[n, y * TALL + i, x * WIDE :][:wide])
    return logits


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
        self.screen = nn.Sequential(Convolution(medium, fine, 1), nn.ReLU(), Convolution(fine, 1, 1))
        self.decode = Convolution(fine, fine, 3, padding=1)
        self.write = Convolution(fine, TALL * WIDE, 1)
        with torch.no_grad():
            self.write.weight.mul_(0.2)
            self.write.bias.fill_(PRIOR)  # type: ignore[union-attr]

    def encoded(self, cells: Values, row_cues: Values) -> tuple[Values, Values]:
        """A batch of `observe`'s results as features of the fine and the medium cells."""
        fine = self.read(cells.swapaxes(2, 3).swapaxes(1, 2), self.rows(row_cues).mT[..., None], relu=True)
        medium = self.down[0](fine, relu=True)
        medium = self.before(medium, relu=True) + medium
        coarse = self.middle[0](self.down[1](medium))
        coarse = self.middle[1](self.along(along_row(coarse), coarse))
        medium = self.after(merged(medium, self.up[1](coarse)), relu=True)
        return merged(fine, self.up[0](medium)), medium

    def screened(self, medium: Values) -> Values:
        """Above zero for the medium cells that are worth decoding."""
        return self.screen[2](self.screen[0](medium, relu=True))

    def decoded(self, fine: Values) -> Values:
        logits = self.write(self.decode(rectified(fine), fine, relu=True)) * GAIN
        return rearrange(logits, "n (line pixel) y x -> n (y line) (x pixel)", line=TALL)

    def forward(self, cells: Tensor, row_cues: Tensor) -> Tensor:
        """(n, height, width) logits that a pixel is worth filling."""
        fine, medium = self.encoded(self.read.quickest(cells), self.rows.quickest(row_cues))
        if not isinstance(fine, Tensor):
            screened, fine = self.screened(medium)[:, 0].copy(), np.ascontiguousarray(fine.transpose(0, 2, 3, 1))
            windows, places = _windows(screened, fine)
            found = np.ascontiguousarray(self.decoded(windows.transpose(0, 3, 1, 2)))
            return torch.from_numpy(_pasted(found, places, *fine.shape[:3]))
        wanted = F.max_pool2d(self.screened(medium), [side // 2 for side in TILE], ceil_mode=True) > 0
        logits = self.decoded(fine)
        shares = F.interpolate(wanted.to(logits), scale_factor=np.multiply(TILE, CELL).tolist())
        shares = shares[:, 0, : logits.shape[1], : logits.shape[2]]
        return logits * shares + SOUND * (1 - shares)
