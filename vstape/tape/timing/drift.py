"""How a straightened picture moves against its guides, on a coarse grid. Part of that is bend that the aligner left."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from vstape.tape.picture import NEIGHBOURS, REFERENCES, Guide, Picture
from vstape.video import motion
from vstape.video.warping import warp

COLUMNS = 24


def by_line(rows: Tensor) -> Tensor:
    """Interpolate (batch, row) values to every line."""
    return F.interpolate(rows[:, None], scale_factor=motion.BLOCK, mode="linear")[:, 0]


def gather(picture: Picture, neighbours: list[Guide], references: list[Guide]) -> tuple[Tensor, Tensor]:
    """Describe the picture, and then the guide in each slot, with zeros for those that it lacks.

    Returns:
        For each cell, (1 + slots, 3, rows, `COLUMNS`): the picture's slopes and contrast, and each guide's flow in
        pixels and mismatch. For each row, (1 + slots, 5, rows): the shift already made, its size and raggedness,
        the offset in time, and the cells' height over their width.
    """
    (height, width), own = picture.luma.shape, motion.without_margin(picture.pyramid[motion.QUARTER])
    grid, line_height = (height // motion.BLOCK, COLUMNS), 1 + picture.is_field
    cells = np.zeros((1 + NEIGHBOURS + REFERENCES, 3, *grid), np.float32)
    rows = np.zeros((len(cells), 5, grid[0]), np.float32)

    def describe(slot: int, planes: list[NDArray], shifts: NDArray, offset: int) -> None:
        cells[slot] = [cv2.resize(plane, grid[::-1], interpolation=cv2.INTER_AREA) for plane in planes]
        lines = np.array([shifts, np.abs(shifts), np.abs(shifts - np.roll(shifts, 1))])
        rows[slot, :3], rows[slot, 3] = lines.reshape(3, -1, motion.BLOCK).mean(2), offset

    slopes = np.diff(own, axis=1, append=own[:, -1:]), np.diff(own, axis=0, append=own[-1:]), own
    describe(0, list(map(np.abs, slopes)), picture.timing.shifts, 0)
    for slot, guide in [*enumerate(neighbours, 1), *enumerate(references[:REFERENCES], 1 + NEIGHBOURS)]:
        [flow], moved = picture.flows([guide], motion.HALF), np.empty_like(own)
        warp(motion.without_margin(guide.picture.pyramid[motion.QUARTER]), flow, moved)
        describe(slot, [flow[0], flow[1] * line_height, np.abs(moved - own)], guide.picture.timing.shifts, guide.offset)
    rows[:, 4] = line_height * motion.BLOCK * COLUMNS / width
    return torch.from_numpy(cells), torch.from_numpy(rows)
