"""The fusion network: chooses, pixel by pixel, between a frame and its motion-compensated guides."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vstape.tape.picture import Picture
from vstape.video import motion
from vstape.video.warping import warp

NEIGHBOURS = 4
REFERENCES = 2
SLOTS = NEIGHBOURS + REFERENCES
CELL = 8
"""Channels that hold a 2x2 cell: four of luma, then U and V for each of its two rows."""
INPUTS = (SLOTS + 1) * CELL + SLOTS + 6
MULTIPLE = 8
GAIN = 8
"""Brings differences between frames to about the size of the pixels themselves."""
BAND = 12_000
"""Cells that go through the layers at each end together, which keeps them in a CPU's cache."""


def occupied(neighbours: int, references: int) -> list[int]:
    """The slots that these numbers of guides fill."""
    return [*range(neighbours), *range(NEIGHBOURS, SLOTS)[:references]]


def _pack(luma: Tensor, chroma: Tensor, cells: Tensor) -> None:
    """Copy (1, h, w) luma and (2, h, w / 2) chroma into (`CELL`, h / 2, w / 2)."""
    cells[:4].unflatten(0, (2, 2)).copy_(luma[0].unflatten(1, (-1, 2)).unflatten(0, (-1, 2)).permute(1, 3, 0, 2))
    cells[4:].unflatten(0, (2, 2)).copy_(chroma.unflatten(1, (-1, 2)).transpose(1, 2))


def _unpack(cells: Tensor) -> Tensor:
    """(n, `CELL`, h / 2, w / 2) to (n, 3, h, w)."""
    return F.pixel_shuffle(torch.cat([cells[:, :4], cells[:, 4:].repeat_interleave(2, 1)], 1), 2)


def _differences(cells: Tensor) -> Tensor:
    return cells[:, : SLOTS * CELL].unflatten(1, (SLOTS, CELL))


def _pooled(differences: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """Merge references into one, attending in each region to those most like the frame."""
    size = seen.shape[1:]
    distance = F.adaptive_avg_pool2d(
        differences[:, :4].abs().mean(1, keepdim=True).float(), (-(-size[0] // 8), -(-size[1] // 8))
    )
    attention = (motion.resize(distance, size).add(1e-3).log() * -4 + 20 * seen[:, None]).softmax(0)
    return (differences * attention).sum(0), (seen * attention[:, 0]).sum(0)


def assemble(
    centre: Picture, neighbours: list[Picture], references: list[Picture], flow: Tensor, dtype: torch.dtype
) -> Tensor:
    """The network's input, (`INPUTS`, h / 2, w / 2): the guides' differences, the frame, and what is known."""
    luma, (_, height, width) = centre.picture[:1], centre.picture.shape
    cells = torch.zeros(INPUTS, height // 2, width // 2, dtype=dtype, device=luma.device)
    slots, own, usable, known, unrest = cells.split([SLOTS * CELL, CELL, SLOTS, 2, 4])
    slots = slots.unflatten(0, (SLOTS, CELL))
    _pack(luma * 2 - 1, centre.chroma * 2, own)
    known[:] = 1 - centre.known.unflatten(0, (-1, 2)).transpose(0, 1)
    moves = torch.stack([centre.shifts, centre.shifts - centre.shifts.roll(1)]).abs().log1p() / 2
    unrest[:] = moves.unflatten(1, (-1, 2)).mT.flatten(0, 1)[..., None]
    if not (guides := neighbours + references):
        return cells

    lumas = warp([guide.picture[:1] for guide in guides], flow, cubic=True).sub_(luma).mul_(GAIN)
    chromas = warp([guide.chroma for guide in guides], flow).sub_(centre.chroma).mul_(GAIN)
    seen = warp([guide.known[None, ::2] for guide in guides], flow[:: centre.fields], fade=True)[:, 0]
    direct = len(guides) if len(references) <= REFERENCES else len(neighbours)
    for i, slot in enumerate(occupied(len(neighbours), direct - len(neighbours))):
        _pack(lumas[i], chromas[i], slots[slot])
        usable[slot] = seen[i]
    if len(references) == 1:
        slots[-1], usable[-1] = slots[NEIGHBOURS], usable[NEIGHBOURS]
    if direct < len(guides):
        many = slots.new_empty(len(references), *slots.shape[1:])
        for parts in zip(lumas[direct:], chromas[direct:], many, strict=True):
            _pack(*parts)
        for slot in range(REFERENCES):
            slots[NEIGHBOURS + slot], usable[NEIGHBOURS + slot] = _pooled(
                many[slot::REFERENCES], seen[direct + slot :: REFERENCES]
            )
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
        self.write = nn.Linear(2 * half, CELL + (SLOTS + 1) * 6)
        with torch.no_grad():
            self.write.weight.mul_(0.1)
            self.write.bias.zero_()
            self.write.bias[CELL:].view(SLOTS + 1, 6)[SLOTS] = 2

    def _read(self, cells: Tensor) -> Tensor:
        """Planes to (n, h, w, channel). The first and last layers are matrix products, which transpose for free."""
        sizes = _differences(cells)[:, :, :4].abs().flatten(1, 2)
        weight = torch.cat([self.read.weight, self.read_sizes.weight], 1).T.expand(len(cells), -1, -1)
        read = torch.baddbmm(self.read.bias, torch.cat([cells, sizes], 1).flatten(2).mT, weight)
        return read.relu_().unflatten(1, cells.shape[2:])

    def _write(self, cells: Tensor, read: Tensor, half: Tensor) -> Tensor:
        mixed = F.linear(half, self.mix.weight.flatten(1), self.mix.bias).add_(read).relu_().flatten(1, 2).mT
        output = torch.baddbmm(self.write.bias[:, None], self.write.weight.expand(len(cells), -1, -1), mixed)
        output = output.unflatten(2, cells.shape[2:])
        # A score for each luma pixel and each row's chroma. The last slot is the frame, whose difference is zero.
        weights = output[:, CELL:].unflatten(1, (SLOTS + 1, 6)).softmax(1)[:, :SLOTS]
        weights = torch.cat([weights, weights[:, :, 4:]], 2)
        return (weights * _differences(cells)).sum(1) + output[:, :CELL]

    def _body(self, read: Tensor) -> Tensor:
        half = self.encode(read).relu_()
        quarter = self.before(self.down[0](half))
        eighth = self.middle[0](self.down[1](quarter))
        # Tape damage runs along lines, so each row also sees a long stretch of itself.
        row = F.avg_pool2d(eighth.relu(), (1, 15), 1, (0, 7), count_include_pad=False)
        eighth = self.middle[1](eighth + self.along(row))
        quarter = self.after(F.interpolate(self.up[1](eighth), scale_factor=2).add_(quarter))
        half = F.interpolate(self.up[0](quarter), scale_factor=2).add_(half)
        return self.decode(half)

    def forward(self, cells: Tensor) -> Tensor:
        """(n, `INPUTS`, h / 2, w / 2) to the correction, (n, 3, h, w)."""
        height, width = cells.shape[2:]
        rows = -(-BAND // width) if cells.is_cpu else height
        bands = [band.to(self.read.weight.dtype) for band in cells.split(rows, 2)]
        read = torch.cat([self._read(band) for band in bands], 1)
        half = self._body(read.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        parts = zip(bands, read.split(rows, 1), half.split(rows, 1), strict=True)
        return _unpack(torch.cat([self._write(*part) for part in parts], 2)).float().div_(GAIN)
