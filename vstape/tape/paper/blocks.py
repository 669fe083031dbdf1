"""The Swin 3D and MRSFF blocks. Attribute names are those of the published checkpoint."""

from collections import OrderedDict
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vstape.runtime.cores import spread
from vstape.tape.paper.windows import (
    APART,
    SIDE,
    TOKENS,
    Windows,
    batches,
    merge,
    normalised,
    offset_table,
    partition,
    windows,
)

SCORES = 1 << 20
"""Attention scores worked on at a time on a CPU, so that they stay in its cache."""

type Frames = dict[int, Tensor]
"""(batch, height, width, channel) features by position in the window. Frames that nothing needs are left out."""


def _mlp(width: int) -> nn.Module:
    return nn.Sequential(OrderedDict(fc1=nn.Linear(width, 4 * width), act=nn.GELU(), fc2=nn.Linear(4 * width, width)))


def _unfused(x: Tensor) -> bool:
    """For windows this small, torch's fused CPU kernel spends more time repacking bfloat16 than it saves."""
    return x.is_cpu and x.dtype == torch.bfloat16 and torch.is_inference_mode_enabled()


def _attend_directly(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
    """Bfloat16 has the range to do without softmax's search for the maximum, unless the totals say otherwise."""
    scores = q @ k.mT
    weights = (scores if bias is None else scores.add_(bias)).exp_()
    totals = weights.sum(-1, keepdim=True)
    least, most = totals.aminmax()
    if least.item() > 1e-25 and most.item() < 1e25:
        return (v.mT @ weights.mT).div_(totals.mT)
    return F.scaled_dot_product_attention(q, k, v, bias, scale=1).mT


def _attend(q: Tensor, k: Tensor, v: Tensor, heads: int, bias: Tensor | None = None) -> Tensor:
    """Multi-head attention on (..., token, channel). Returns (n, head, token, channel / heads)."""
    q, k, v = (part.flatten(0, -3).unflatten(-1, (heads, -1)).transpose(1, 2) for part in (q, k, v))
    if _unfused(q):
        q, k = q * q.shape[-1] ** -0.5, k if k.mT.is_contiguous() else k.contiguous()
        step = max(1, SCORES // (heads * q.shape[2] * k.shape[2]))
        parts = [
            _attend_directly(*part, bias) for part in zip(q.split(step), k.split(step), v.split(step), strict=True)
        ]
        return (torch.cat(parts) if len(parts) > 1 else parts[0]).mT
    return F.scaled_dot_product_attention(q, k, v, None if bias is None else bias[None].to(q.dtype))


def _each(run: Callable[..., None], layout: Windows, chunk: int | None, size: int, bias: Callable) -> None:
    """Run on all the windows, about `chunk` values at a time, given how many values go with one window."""
    if chunk:
        spread(run, batches(layout, max(1, chunk // size), bias), layout.sources.device)
    else:
        for piece in batches(layout, None, bias):
            run(*piece)


def _joined(heads: Tensor) -> Tensor:
    return heads.transpose(-3, -2).flatten(-2)


class _Positioned(nn.Module):
    relative_position_index: Tensor

    def __init__(self, width: int, heads: int, *sides: int) -> None:
        super().__init__()
        self.heads = heads
        self.register_buffer("relative_position_index", offset_table(*sides))
        rows = torch.Size(2 * side - 1 for side in sides).numel()
        self.relative_position_bias_table = nn.Parameter(nn.init.normal_(torch.empty(rows, heads), std=0.02))
        self.proj = nn.Linear(width, width)

    def position_bias(self) -> Tensor:
        return self.relative_position_bias_table[self.relative_position_index].permute(2, 0, 1).contiguous()


class _SelfAttention(_Positioned):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__(width, heads, 2, SIDE, SIDE)
        self.qkv = nn.Linear(width, 3 * width)


class SwinBlock(nn.Module):
    """Self-attention within windows of 2 frames by 8 by 8."""

    def __init__(self, width: int, heads: int, shifted: bool) -> None:
        super().__init__()
        self.shifted = shifted
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = _SelfAttention(width, heads)
        self.mlp = _mlp(width)

    def pairs(self, count: int) -> list[tuple[int, int]]:
        """The frames that share windows. Frame `count`, if it appears, is padding."""
        padded, shift = count + count % 2, int(self.shifted and count > 2)
        return [(first, (first + 1) % padded) for first in range(shift, padded, 2)]

    def needs(self, wanted: set[int], count: int) -> set[int]:
        return {frame for pair in self.pairs(count) if wanted & set(pair) for frame in pair} - {count}

    def _pair(self, frames: Frames, pair: tuple[int, int], wanted: set[int], count: int, chunk: int | None) -> Frames:
        present, asking = ([frame for frame in pair if frame in group] for group in (range(count), wanted))
        like = frames[present[0]]
        size, height, width, channels = like.shape
        layout, position = windows(height, width, self.shifted, like.device), self.attn.position_bias()
        tokens = torch.stack([partition(frames[frame], layout) for frame in present], 2)
        output = torch.empty_like(tokens[:, :, : len(asking)])
        rows = slice(pair.index(asking[0]) * TOKENS, (pair.index(asking[-1]) + 1) * TOKENS)
        own = slice(present.index(asking[0]), present.index(asking[-1]) + 1)
        wrapped = torch.arange(2 * TOKENS, device=like.device) * (pair[1] < pair[0]) // TOKENS

        def masked(parted: Tensor) -> Tensor:
            return (position + APART * (parted.repeat(2, 2) | (wrapped[:, None] != wrapped)))[:, rows].to(position)

        def run(numbers: Tensor, bias: Tensor) -> None:
            x = tokens.index_select(1, numbers)
            qkv = self.attn.qkv(normalised(x, self.norm1, layout, numbers[:, None]))
            keys = qkv[..., channels:]
            if len(present) == 1:
                blank = self.attn.qkv.bias[channels:].to(keys.dtype).expand_as(keys)
                keys = torch.cat([keys, blank] if pair[1] == count else [blank, keys], 2)
            k, v = keys.flatten(2, 3).chunk(2, -1)
            attended = _attend(qkv[:, :, own, :, :channels].flatten(2, 3), k, v, self.attn.heads, bias)
            x = x[:, :, own] + self.attn.proj(_joined(attended)).view(size, len(numbers), -1, TOKENS, channels)
            output.index_copy_(1, numbers, x + self.mlp(self.norm2(x)))

        _each(run, layout, chunk, 2 * TOKENS * channels, masked)
        return {frame: merge(output[:, :, i], layout, like) for i, frame in enumerate(asking)}

    def forward(self, frames: Frames, wanted: set[int], count: int, chunk: int | None) -> Frames:
        parts = (self._pair(frames, pair, wanted, count, chunk) for pair in self.pairs(count) if wanted & set(pair))
        return {frame: features for part in parts for frame, features in part.items()}


class _AttentionPool(nn.Module):
    """Equations 3 to 5: merges what each reference gave, asking with their mean."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.pos_embedding = nn.Parameter(nn.init.normal_(torch.empty(TOKENS, width), std=width**-0.5))
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(4))

    def forward(self, sets: Tensor, with_mean: bool) -> Tensor:
        """(n, reference, token, channel) to (n, token, channel). With `with_mean`, the mean is among the keys too."""
        sets = sets + self.pos_embedding.to(sets.dtype)
        mean = sets.mean(1, keepdim=True)
        keys = (torch.cat([mean, sets], 1) if with_mean else sets).flatten(1, 2)
        # A bias on every key changes nothing. Channels first, each head is one block and needs no copy.
        k, v = (
            (layer.weight.expand(len(keys), -1, -1) @ keys.mT).mT if _unfused(keys) else F.linear(keys, layer.weight)
            for layer in (self.k_proj, self.v_proj)
        )
        return self.out_proj(_joined(_attend(self.q_proj(mean[:, 0]), k, v, self.heads)) + self.v_proj.bias)


class _CrossAttention(_Positioned):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__(width, heads, SIDE, SIDE)
        self.q, self.kv = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.dim_reduction = _AttentionPool(width, heads)

    def forward(self, x: Tensor, references: Tensor, bias: Tensor, published: bool) -> Tensor:
        """Equations 1 to 5 for groups of windows: x is (group, T, token, channel), references (group, D, ...)."""
        groups, count, _, channels = x.shape
        q, (k, v) = self.q(x).flatten(1, 2), self.kv(references).chunk(2, -1)
        each = torch.stack([_attend(q, k[:, d], v[:, d], self.heads, bias) for d in range(k.shape[1])], 1)
        each = each.unflatten(3, (count, TOKENS))  # (group, D, head, T, token, channel / heads)
        # The checkpoint was trained with these axes read in the wrong order.
        each = each.transpose(2, 3) if published else each.permute(0, 3, 1, 4, 2, 5)
        pooled = self.dim_reduction(each.reshape(groups * count, -1, TOKENS, channels), published)
        return self.proj(F.gelu(pooled)).view_as(x)


class FusionBlock(nn.Module):
    """The MRSFF block: each frame attends to each reference within windows of 8 by 8."""

    def __init__(self, width: int, heads: int, shifted: bool, published: bool) -> None:
        super().__init__()
        self.shifted, self.published = shifted, published
        self.norm_q, self.norm_kv, self.norm2 = (nn.LayerNorm(width) for _ in range(3))
        self.attn = _CrossAttention(width, heads)
        self.mlp = _mlp(width)

    def _items(self, groups: Tensor, count: int, total: int) -> Tensor:
        """(group, count): the members of each group, among `total` windows a frame listed frame by frame."""
        members = torch.arange(count, device=groups.device)
        # The paper groups one window of every frame. The checkpoint groups neighbouring windows of one frame.
        return groups[:, None] * count + members if self.published else groups[:, None] + members * total

    def forward(self, frames: Frames, references: list[Tensor], wanted: set[int], chunk: int | None) -> Frames:
        count, (size, height, width, channels) = len(frames), frames[0].shape
        layout = windows(height, width, self.shifted, frames[0].device)
        total, position = len(layout.sources), self.attn.position_bias()
        tokens = torch.cat([partition(frames[frame], layout) for frame in range(count)], 1)
        guides = torch.cat([partition(reference, layout) for reference in references], 1)
        output = torch.empty_like(tokens)
        needed = torch.tensor([frame in wanted for frame in range(count)], device=tokens.device)

        def run(groups: Tensor, bias: Tensor) -> None:
            if len(wanted) < count:
                groups = groups[needed[self._items(groups, count, total) // total].any(1)]
                if not len(groups):
                    return
            own, others = self._items(groups, count, total), self._items(groups, len(references), total)
            x = tokens.index_select(1, own.flatten()).unflatten(1, own.shape)
            r = guides.index_select(1, others.flatten()).unflatten(1, others.shape)
            q, r = normalised(x, self.norm_q, layout, own % total), normalised(r, self.norm_kv, layout, others % total)
            x = x + self.attn(q.flatten(0, 1), r.flatten(0, 1), bias, self.published).unflatten(0, (size, -1))
            output.index_copy_(1, own.flatten(), (x + self.mlp(self.norm2(x))).flatten(1, 2))

        def masked(parted: Tensor) -> Tensor:
            return (position + APART * parted).repeat(1, count, 1).to(position)

        _each(run, layout, chunk, 2 * count * TOKENS * channels, masked)
        return {frame: merge(output[:, frame * total : (frame + 1) * total], layout, frames[0]) for frame in wanted}
