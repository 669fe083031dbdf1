"""How a straightened frame moves against its guides, on a coarse grid. Part of that is bend that the aligner left."""

import torch
import torch.nn.functional as F
from torch import Tensor

from vstape.tape.fill.fusion import REFERENCES, SLOTS, occupied
from vstape.tape.picture import Guide, Picture, in_slots, offsets
from vstape.video import motion
from vstape.video.fields import separate, weave
from vstape.video.warping import warp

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


def gather(centre: Picture, neighbours: list[Guide], references: list[Guide], flow: Tensor) -> tuple[Tensor, Tensor]:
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
    moves = F.adaptive_avg_pool2d(flow, grid) * flow.new_tensor((width / 2, height / 2))[:, None, None]

    shifts = torch.stack([centre.shifts, *(guide.view.shifts for guide in guides)])
    times = offsets([Guide(centre, fields), *guides], shifts)[:, None].expand_as(shifts)
    lines = torch.stack([shifts, shifts.abs(), (shifts - shifts.roll(fields, 1)).abs(), times], 1)

    cells = weave(torch.cat([texture, torch.cat([moves, misses], 1)]), fields)
    rows = by_row(lines.flatten(0, 1), fields, cells.shape[2]).unflatten(0, (-1, 4))
    slots = [0, *(1 + slot for slot in occupied(len(neighbours), len(references)))]
    rows = F.pad(in_slots(rows, slots, 1 + SLOTS), (0, 0, 0, 1), value=ROW * COLUMNS / width)
    return in_slots(cells, slots, 1 + SLOTS), rows
