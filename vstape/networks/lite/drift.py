"""How a straightened frame moves against its guides, on a coarse grid. Part of that is bend that the aligner left."""

import torch
import torch.nn.functional as F
from torch import Tensor

from vstape.networks.fields import separate, weave
from vstape.networks.lite import motion
from vstape.networks.lite.fusion import NEIGHBOURS, REFERENCES, SLOTS
from vstape.networks.lite.view import Guide, View
from vstape.networks.lite.warping import warp

COLUMNS = 24
ROW = 8
"""Lines to a row of the grid."""


def by_row(lines: Tensor, fields: int, rows: int) -> Tensor:
    """Average (n, lines) values onto the grid's rows, which alternate between fields as lines do."""
    parts = F.adaptive_avg_pool2d(separate(lines[None, :, :, None], fields), (rows // fields, 1))
    return weave(parts, fields)[0, :, :, 0]


def by_line(rows: Tensor, fields: int, lines: int) -> Tensor:
    """Interpolate (batch, rows) values to every line."""
    parts = motion.resize(separate(rows[:, None, :, None], fields), (lines // fields, 1))
    return weave(parts, fields)[:, 0, :, 0]


def gather(centre: View, neighbours: list[Guide], references: list[Guide], flow: Tensor) -> tuple[Tensor, Tensor]:
    """Describe the frame, and then each of its `SLOTS` guides, with zeros for those that it lacks.

    Returns:
        For each cell, (1 + `SLOTS`, 3, rows, `COLUMNS`): the frame's slopes and contrast, and each guide's flow in
        pixels and mismatch. For each row, (1 + `SLOTS`, 5, rows): the shift already made, its size and raggedness,
        the offset in time (for the frame itself, its count of fields), and the cells' height over their width.
    """
    fields, (_, height, width), own = centre.fields, centre.picture.shape, centre.pyramid[1]
    guides = neighbours + references[:REFERENCES]
    flow, grid = flow[: len(guides) * fields], (flow.shape[2], COLUMNS)
    slopes = (F.pad(own.diff(dim=3), (0, 1)), F.pad(own.diff(dim=2), (0, 0, 0, 1)), own)
    texture = F.adaptive_avg_pool2d(torch.cat(slopes, 1).abs(), grid)
    moved = warp(torch.cat([guide.view.pyramid[1] for guide in guides]), flow)
    misses = F.adaptive_avg_pool2d((moved.unflatten(0, (-1, fields)) - own).abs_().flatten(0, 1), grid)
    moves = F.adaptive_avg_pool2d(flow, grid) * flow.new_tensor([width / 2, height / 2])[:, None, None]

    shifts = torch.stack([centre.shifts, *(guide.view.shifts for guide in guides)])
    offsets = shifts.new_tensor([fields, *(guide.offset for guide in guides)])[:, None].expand_as(shifts)
    lines = torch.stack([shifts, shifts.abs(), (shifts - shifts.roll(fields, 1)).abs(), offsets], 1)

    slots = [*range(1 + len(neighbours)), *range(1 + NEIGHBOURS, 1 + SLOTS)][: 1 + len(guides)]
    cells = flow.new_zeros(1 + SLOTS, 3, grid[0] * fields, COLUMNS)
    rows = flow.new_zeros(1 + SLOTS, 5, grid[0] * fields)
    cells[slots] = weave(torch.cat([texture, torch.cat([moves, misses], 1)]), fields)
    rows[slots, :4] = by_row(lines.flatten(0, 1), fields, rows.shape[2]).unflatten(0, (-1, 4))
    rows[:, 4] = ROW * COLUMNS / width
    return cells, rows
