"""The fusion network's input and output, as planes."""

from typing import NamedTuple

import cv2
import numpy as np
from einops import rearrange
from numpy.typing import NDArray

from vstape.runtime.kernels import kernel
from vstape.tape.fill.fusion import CELL, CHANNELS, GAIN, INPUTS, LUMA, SLOTS
from vstape.tape.fill.mosaic import Mosaic
from vstape.tape.picture import NEIGHBOURS, REFERENCES, Compensated, Picture

LIKENESS_AREA = 33, 17
LIKENESS_POWER, LEAST_DISTANCE, WHEN_LOST = 4, 1e-3, 1e-16


class Repair(NamedTuple):
    """A straight picture with holes, and what may fill them."""

    picture: Picture
    mended: Picture
    holes: NDArray
    neighbours: Compensated
    spares: Compensated
    """More distant pictures and references, which share the last slots."""


@kernel
def _pack(luma: NDArray, chroma: NDArray, own_luma: NDArray, own_chroma: NDArray, gain: float, cells: NDArray) -> None:
    """Put the difference between two pictures into (`CELL`, height / 2, width / 2)."""
    factor = np.float32(gain)
    for y in range(len(luma)):
        line, own, even, odd = luma[y], own_luma[y], cells[y % 2 * 2, y // 2], cells[y % 2 * 2 + 1, y // 2]
        for x in range(len(even)):
            even[x], odd[x] = (line[2 * x] - own[2 * x]) * factor, (line[2 * x + 1] - own[2 * x + 1]) * factor
        for plane in range(2):
            line, own, target = chroma[plane, y], own_chroma[plane, y], cells[LUMA + 2 * plane + y % 2, y // 2]
            for x in range(len(target)):
                target[x] = (line[x] - own[x]) * factor


def packed(luma: NDArray, chroma: NDArray, own_luma: NDArray, own_chroma: NDArray) -> NDArray:
    cells = np.empty((CELL, len(luma) // 2, chroma.shape[2]), np.float32)
    _pack(luma, chroma, own_luma, own_chroma, 1.0, cells)
    return cells


def unpacked(cells: NDArray) -> tuple[NDArray, NDArray]:
    return (
        rearrange(cells[:LUMA], "(row pixel) y x -> (y row) (x pixel)", row=2),
        rearrange(cells[LUMA:], "(plane row) y x -> plane (y row) x", row=2),
    )


def _pooled(guides: Compensated, mended: NDArray) -> Compensated:
    """Merge guides into one, attending in each region to those most like the picture."""
    if len(guides.luma) == 1:
        return guides
    distances = np.array([cv2.blur(np.abs(luma - mended), LIKENESS_AREA) for luma in guides.luma]) + LEAST_DISTANCE
    shares = (distances.min(0) / distances) ** LIKENESS_POWER * np.where(guides.lost, np.float32(WHEN_LOST), 1)
    shares /= shares.sum(0)
    luma, chroma = (guides.luma * shares).sum(0), (guides.chroma * shares[:, None, :, ::2]).sum(0)
    return Compensated(luma[None], chroma[None], guides.lost.min(0)[None])


def _cut(guides: Compensated, mosaic: Mosaic) -> Compensated:
    return Compensated(*map(mosaic.cut, guides))


def assemble(repair: Repair, mosaic: Mosaic) -> NDArray:
    """(`INPUTS`, rows, columns) for one mosaic."""
    picture, neighbours, spares = repair.picture, _cut(repair.neighbours, mosaic), _cut(repair.spares, mosaic)
    luma, chroma, mended_luma, mended_chroma = (
        mosaic.cut(part) for each in (picture, repair.mended) for part in (each.luma, each.chroma)
    )
    cells = np.zeros((INPUTS, len(luma) // 2, chroma.shape[2]), np.float32)
    inputs = {name: cells[channels] for name, channels in CHANNELS.items()}
    differences = inputs["differences"].reshape(SLOTS, CELL, *cells.shape[1:])

    groups = [(0, neighbours)]
    for slot in range(REFERENCES if len(spares.luma) else 0):
        share = Compensated(*(part[slot % len(part) :: REFERENCES] for part in spares))
        groups.append((NEIGHBOURS + slot, _pooled(share, mended_luma)))
    for first, guides in groups:
        for slot, (other_luma, other_chroma) in enumerate(zip(guides.luma, guides.chroma, strict=True), first):
            _pack(other_luma, other_chroma, luma, chroma, float(GAIN), differences[slot])
        slots, usable = slice(first, first + len(guides.lost)), 1 - (guides.lost[..., 0::2] | guides.lost[..., 1::2])
        inputs["usable"][slots] = (usable[:, 0::2] + usable[:, 1::2]) * np.float32(0.5)
        inputs["upper row usable"][slots] = usable[:, 0::2].view(np.int8) - usable[:, 1::2].view(np.int8)

    _pack(luma, chroma, np.full_like(luma, 0.5), np.zeros_like(chroma), 2.0, inputs["picture"])
    _pack(mended_luma, mended_chroma, luma, chroma, float(GAIN), inputs["mending"])
    inputs["holes"][:] = rearrange(mosaic.cut(repair.holes), "(y row) (x pixel) -> (row pixel) y x", row=2, pixel=2)
    inputs["uncovered"][:] = rearrange(mosaic.cut(picture.uncovered)[:, ::2], "(y row) x -> row y x", row=2)
    shifts = picture.timing.shifts
    moves = np.log1p(np.abs([shifts[mosaic.rows], shifts[mosaic.rows] - shifts[mosaic.rows - 1]])) / 2
    moves = rearrange(moves, "kind (y row) tile -> (kind row) y tile", row=2)
    inputs["line shifts"][:] = moves.repeat(cells.shape[2] // moves.shape[2], 2)
    inputs["is field"][:] = picture.is_field
    return cells
