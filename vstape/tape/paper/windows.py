"""Swin's shifted windows as index tables, so that nothing is padded, rolled or masked at full size."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

SIDE = 8
TOKENS = SIDE * SIDE
APART = -100.0
"""Added to the attention between tokens that are neighbours only because the picture was rolled."""


class Windows(NamedTuple):
    sources: Tensor
    """(window, token): each token's position in the flattened picture, or 0 for padding."""
    real: Tensor | None
    """(window, token): False for padding. None if there is none."""
    places: Tensor
    """For each position in the picture, its index in the flattened windows."""
    kinds: list[tuple[Tensor, Tensor]]
    """There are at most four masks. For each: the windows that have it, and which token pairs it parts."""


@lru_cache(32)
def windows(height: int, width: int, shifted: bool, device: torch.device) -> Windows:
    with torch.inference_mode(False):
        axes = []
        for length in (height, width):
            padded = -(-length // SIDE) * SIDE
            axes.append((torch.arange(padded).view(-1, SIDE) + (SIDE // 2 if shifted and length > SIDE else 0), padded))
        (y, tall), (x, wide) = axes
        y, x = (part.reshape(-1, TOKENS) for part in torch.broadcast_tensors(y[:, None, :, None], x[:, None, :]))
        regions = (y >= tall) * 2 + (x >= wide)
        y, x = y % tall, x % wide
        real = (y < height) & (x < width)
        sources = (y * width + x) * real
        places = torch.empty(height * width, dtype=torch.long)
        places[sources[real]] = real.flatten().nonzero()[:, 0]
        patterns, which = regions.unique(dim=0, return_inverse=True)
        kinds = [
            ((which == kind).nonzero()[:, 0].to(device), (pattern[:, None] != pattern).to(device))
            for kind, pattern in enumerate(patterns)
        ]
        return Windows(sources.to(device), None if real.all() else real.to(device), places.to(device), kinds)


def batches(layout: Windows, most: int | None, bias: Callable[[Tensor], Tensor]) -> Iterator[tuple[Tensor, Tensor]]:
    """Runs of at most `most` windows that share a mask, each with the `bias` for that mask."""
    for members, parted in layout.kinds:
        shared = bias(parted)
        # Equal runs, so that no core is left with a long one at the end.
        for run in members.tensor_split(-(-len(members) // most) if most else 1):
            yield run, shared


def normalised(tokens: Tensor, norm: nn.Module, layout: Windows, numbers: Tensor) -> Tensor:
    """Apply a norm to the tokens of some windows. Padding takes part as zeros."""
    return norm(tokens) if layout.real is None else norm(tokens) * layout.real[numbers, :, None]


def partition(pictures: Tensor, layout: Windows) -> Tensor:
    """(n, height, width, channel) to (n, window, token, channel)."""
    return pictures.flatten(1, 2).index_select(1, layout.sources.flatten()).unflatten(1, (-1, TOKENS))


def merge(tokens: Tensor, layout: Windows, like: Tensor) -> Tensor:
    """The inverse of `partition`."""
    return tokens.flatten(1, 2).index_select(1, layout.places).unflatten(1, like.shape[1:3])


def offset_table(*sides: int) -> Tensor:
    """For each pair of tokens in a window, the row of the position bias for query minus key."""
    positions = torch.cartesian_prod(*(torch.arange(side) for side in sides))
    rows = torch.zeros((), dtype=torch.long)
    for axis, side in enumerate(sides):
        rows = rows * (2 * side - 1) + positions[:, None, axis] - positions[:, axis] + side - 1
    return rows
