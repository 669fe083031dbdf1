"""Running a network on overlapping squares, to bound its memory."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from vstape.errors import TapeError

SMALLEST_TILE = 128
OVERLAP = 32
GRID = 16


def _spans(length: int, tile: int) -> list[slice]:
    if not tile or length <= tile:
        return [slice(0, length)]
    count = math.ceil((length - OVERLAP) / (tile // GRID * GRID - OVERLAP))
    step = math.ceil((length - OVERLAP) / count / GRID) * GRID
    return [slice(start, min(start + step + OVERLAP, length)) for start in range(0, length - OVERLAP, step)]


def _fade(span: slice, length: int, device: torch.device) -> Tensor:
    """Weights that sum to 1 across each overlap."""
    position = torch.arange(span.start, span.stop, device=device) + 0.5
    rise = ((position - span.start) / OVERLAP).clamp(max=1) if span.start else torch.ones_like(position)
    return rise * ((span.stop - position) / OVERLAP).clamp(max=1) if span.stop < length else rise


def tiled(run: Callable[[slice, slice], Tensor], height: int, width: int, tile: int) -> Tensor:
    """Blend `run(rows, columns)` over tiles of at most `tile` pixels a side, or run it once if `tile` is 0."""
    areas = [(rows, columns) for rows in _spans(height, tile) for columns in _spans(width, tile)]
    if len(areas) == 1:
        return run(*areas[0])
    result = None
    for rows, columns in areas:
        part = run(rows, columns)
        result = part.new_zeros(*part.shape[:-2], height, width) if result is None else result
        result[..., rows, columns] += (
            part * _fade(rows, height, part.device)[:, None] * _fade(columns, width, part.device)
        )
    assert result is not None
    return result


@contextmanager
def explaining_memory(device: torch.device, side: int, bytes_per_pixel: int) -> Iterator[None]:
    """Turn running out of GPU memory into advice, for a network now working on squares of `side` pixels."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        free = (
            torch.cuda.mem_get_info(device)[0]
            + torch.cuda.memory_reserved(device)
            - torch.cuda.memory_allocated(device)
        )
        fits = max(SMALLEST_TILE, int(min(math.sqrt(0.7 * free / bytes_per_pixel), 0.75 * side)) // 64 * 64)
        remedy = f"use tile={fits}" if fits < side else 'close other programs that use it, or use device="cpu"'
        raise TapeError(f"{device} is out of memory; {remedy}") from error
