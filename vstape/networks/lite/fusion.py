"""The fusion network: chooses, pixel by pixel, between a frame and its motion-compensated guides."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vstape.networks.lite import motion
from vstape.networks.lite.lines import separate, weave
from vstape.networks.lite.view import View

NEIGHBOURS = 4
REFERENCES = 2
SLOTS = NEIGHBOURS + REFERENCES
CELL = 12
"""Channels that hold a 2x2 cell of YUV pixels."""
INPUTS = 96
MULTIPLE = 8
GAIN = 8
"""Brings differences between frames to about the size of the pixels themselves."""


def _cells(picture: Tensor) -> Tensor:
    """(3, h, w) viewed as (3, 2, 2, h / 2, w / 2), the channel order of `pixel_unshuffle`."""
    return picture.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).permute(0, 2, 4, 1, 3)


def _compensate(centre: View, guides: list[View]) -> tuple[Tensor, Tensor]:
    """Each guide moved onto the centre, (n, 3, h, w), and where it had a picture to give, (n, h / 2, w / 2)."""
    flow = centre.flow_to(guides, 2)
    pictures = separate(torch.stack([guide.picture for guide in guides]), centre.fields)
    grid = motion.sampling_grid(flow, pictures.shape[-2:])
    moved = torch.cat([motion.sample(pictures[:, :1], grid, "bicubic"), motion.sample(pictures[:, 1:], grid)], 1)
    known = torch.stack([guide.known for guide in guides])[:, None]
    seen = F.grid_sample(known, grid[:: centre.fields, :: 2 // centre.fields, ::2], align_corners=False)
    return weave(moved, centre.fields), seen[:, 0]


def _pool(differences: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """Merge references into one, attending in each region to those most like the frame."""
    distance = F.adaptive_avg_pool2d(differences[:, :1].abs(), (-(-seen.shape[1] // 8), -(-seen.shape[2] // 8)))
    attention = (motion.resize(distance, seen.shape[1:]).add(1e-3).log() * -4 + 20 * seen[:, None]).softmax(0)
    return (differences * motion.resize(attention, differences.shape[2:])).sum(0), (seen * attention[:, 0]).sum(0)


def assemble(centre: View, neighbours: list[View], references: list[View], dtype: torch.dtype) -> Tensor:
    """The network's input, (`INPUTS`, h / 2, w / 2): the guides' differences, the frame, and what is known."""
    _, height, width = centre.picture.shape
    cells = torch.zeros(INPUTS, height // 2, width // 2, dtype=dtype, device=centre.picture.device)
    pixels, extras = cells[: (SLOTS + 1) * CELL].unflatten(0, (SLOTS + 1, 3, 2, 2)), cells[(SLOTS + 1) * CELL :]
    pixels[SLOTS] = _cells(centre.picture * 2 - centre.picture.new_tensor([1, 0, 0])[:, None, None])
    extras[SLOTS : SLOTS + 2] = 1 - centre.known[:, ::2].unflatten(0, (-1, 2)).transpose(0, 1)
    unrest = torch.stack([centre.shifts, centre.shifts - centre.shifts.roll(1)]).abs().log1p() / 2
    extras[SLOTS + 2 :] = unrest.unflatten(1, (-1, 2)).mT.flatten(0, 1)[..., None]

    if neighbours or references:
        moved, seen = _compensate(centre, neighbours + references)
        differences = moved.sub_(centre.picture).mul_(GAIN)
        slots = dict(enumerate(zip(differences[: len(neighbours)], seen, strict=False)))
        for slot in range(min(REFERENCES, len(references))):
            group = slice(len(neighbours) + slot, None, REFERENCES)
            alone = len(references) <= slot + REFERENCES
            slots[NEIGHBOURS + slot] = (differences[group][0], seen[group][0]) if alone else _pool(differences[group], seen[group])
        for slot, (difference, where) in slots.items():
            pixels[slot], extras[slot] = _cells(difference), where
    return cells


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x)


class Fusion(nn.Module):
    """A small U-Net. It returns a blend of the guides' differences plus a residual, to add to the frame."""

    def __init__(self, widths: tuple[int, int, int]) -> None:
        super().__init__()
        half, quarter, eighth = widths
        self.read = nn.Linear(INPUTS, 2 * half)
        self.read_sizes = nn.Linear(SLOTS * 4, 2 * half, bias=False)
        self.encode = nn.Conv2d(2 * half, half, 3, padding=1)
        self.down = nn.ModuleList([nn.Conv2d(half, quarter, 2, 2), nn.Conv2d(quarter, eighth, 2, 2)])
        self.before = _Residual(quarter)
        self.middle = nn.Sequential(_Residual(eighth), _Residual(eighth))
        self.along = nn.Conv2d(eighth, eighth, 1)
        self.up = nn.ModuleList([nn.Conv2d(quarter, half, 1), nn.Conv2d(eighth, quarter, 1)])
        self.after = _Residual(quarter)
        self.decode = _Residual(half)
        self.mix = nn.Conv2d(half, 2 * half, 1)
        self.write = nn.Linear(2 * half, CELL + 2 * (SLOTS + 1) * 4)
        with torch.no_grad():
            self.write.weight.mul_(0.1)
            self.write.bias.zero_()
            self.write.bias[CELL:].view(2, SLOTS + 1, 4)[:, SLOTS] = 2

    def forward(self, cells: Tensor) -> Tensor:
        """(n, `INPUTS`, h / 2, w / 2) to the correction, (n, 3, h, w)."""
        # The first and last layers are matrix products, which turn planes to channels-last and back for free.
        count, size = len(cells), cells.shape[2:]
        planes = cells.flatten(2)
        differences = planes[:, : SLOTS * CELL].unflatten(1, (SLOTS, 3, 4))
        sizes = differences[:, :, 0].abs().flatten(1, 2)
        read = torch.baddbmm(self.read.bias, planes.mT, self.read.weight.T.expand(count, -1, -1))
        read = torch.baddbmm(read, sizes.mT, self.read_sizes.weight.T.expand(count, -1, -1))
        read = read.relu_().unflatten(1, size).permute(0, 3, 1, 2)
        half = self.encode(read).relu_()
        quarter = self.before(self.down[0](half))
        eighth = self.middle[0](self.down[1](quarter))
        # Tape damage runs along lines, so each row also sees a long stretch of itself.
        row = F.avg_pool2d(eighth.relu(), (1, 15), 1, (0, 7), count_include_pad=False)
        eighth = self.middle[1](eighth + self.along(row))
        quarter = self.after(F.interpolate(self.up[1](eighth), scale_factor=2).add_(quarter))
        half = self.decode(F.interpolate(self.up[0](quarter), scale_factor=2).add_(half))
        mixed = self.mix(half).add_(read).relu_().flatten(2)

        output = torch.baddbmm(self.write.bias[:, None], self.write.weight.expand(count, -1, -1), mixed)
        residual, scores = output.split([CELL, 2 * (SLOTS + 1) * 4], 1)
        # The last slot stands for the frame itself, whose difference is zero.
        weights = scores.unflatten(1, (2, SLOTS + 1, 1, 4)).softmax(2)[:, :, :SLOTS]
        luma, chroma = weights.unbind(1)
        blend = torch.cat([(luma * differences[:, :, :1]).sum(1), (chroma * differences[:, :, 1:]).sum(1)], 1)
        return F.pixel_shuffle((blend.flatten(1, 2) + residual).unflatten(2, size), 2).float() / GAIN
