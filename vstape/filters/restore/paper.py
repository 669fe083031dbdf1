"""Feeds the paper's network: windows on a fixed grid, with each kept frame's best reference in its slot."""

from collections.abc import Callable
from itertools import cycle

import numpy as np
import torch
import torch.nn.functional as F
import vapoursynth as vs
from numpy.typing import NDArray
from torch import Tensor

from vstape.errors import TapeError
from vstape.filters.analyze import Verdict, read_verdict
from vstape.filters.restore.settings import Settings, shown
from vstape.filters.vs.frames import Frame, read_mask
from vstape.filters.vs.requests import Plan, Request, on_demand, shifted
from vstape.runtime.cache import SharedCache
from vstape.runtime.devices import device_for, turn_on
from vstape.runtime.throttle import Throttle
from vstape.tape.paper.model import FRAMES, MULTIPLE, SMALLEST, SwinUNet
from vstape.video.fields import separate, weave
from vstape.video.tiles import explaining_memory, tiled

MIDDLE = FRAMES // 2
VALUES_PER_PIXEL = 1500
"""About how many numbers the network holds at once for each pixel."""


def arrange(kept: dict[int, list[int]], window: list[int], count: int) -> list[int]:
    """Choose `count` references, given the ranked references of each kept slot of the window.

    With the published weights, a frame draws almost only on the reference in the matching slot.
    """
    inside_out = sorted(kept, key=lambda slot: abs(slot - MIDDLE))
    ranked = kept[inside_out[0]]
    if not count or not ranked:
        # The network cannot run without references, so the frames stand in for their own.
        return window
    chosen: dict[int, int] = {}
    for slot in inside_out:
        chosen.setdefault((2 * slot + 1) * count // (2 * FRAMES), (kept[slot] or ranked)[0])
    spare = cycle([number for number in ranked if number not in chosen.values()] + list(chosen.values()))
    return [chosen[place] if place in chosen else next(spare) for place in range(count)]


def _padded(pictures: Tensor, fields: int) -> Tensor:
    """(n, 3, h, w) as (fields, n, 3, H, W), with black below and to the right as the authors have it."""
    pictures = separate(F.pad(pictures, (0, 0, 0, -pictures.shape[2] % fields)), fields)
    below, right = (max(-side % MULTIPLE, SMALLEST - side) for side in pictures.shape[2:])
    return F.pad(pictures, (0, right, 0, below)).unflatten(0, (-1, fields)).transpose(0, 1)


class _Windows:
    def __init__(self, network: SwinUNet, clip: vs.VideoNode, settings: Settings) -> None:
        self.clip, self.settings = clip, settings
        self.references = settings.references
        self.reach = settings.stride - 1
        self.throttle = Throttle(clip.width * clip.height, heavy=True)
        self.networks = {device: network.prepared(device, settings.dtype) for device in settings.devices}
        self.features: SharedCache[list[Tensor]] = SharedCache(2 * max(self.references, FRAMES) * len(settings.devices))
        self.windows: SharedCache[NDArray] = SharedCache(
            2 + vs.core.num_threads // settings.stride if self.reach else 1
        )

    def _run(
        self, frames: list[vs.VideoFrame], references: list[int], keep: list[int], fields: int, device: torch.device
    ) -> NDArray:
        """The changes to the kept frames, (kept, 3, height, width)."""
        network, tile = self.networks[device], self.settings.tile
        pixels = np.stack([Frame(frame).pixels("rgb") for frame in frames]).clip(0, 1)
        pictures = _padded(torch.from_numpy(pixels).to(device), fields)
        height, width = pictures.shape[-2:]

        def run(rows: slice, columns: slice) -> Tensor:
            part = pictures[..., rows, columns]

            def features(place: int) -> list[Tensor]:
                key = references[place], fields, rows.start, columns.start, device
                return self.features.get(key, lambda: network.describe(part[:, FRAMES + place]))

            return network(part[:, :FRAMES], [features(place) for place in range(len(references))], keep)

        size = VALUES_PER_PIXEL * self.settings.dtype.itemsize
        with explaining_memory(device, tile or max(height, width), size):
            output = tiled(run, height, width, tile)
        # Overflow must stay visible, and clamping would hide an infinity.
        change = output.clamp(0, 1) - pictures[:, keep] + 0 * output
        return weave(change.transpose(0, 1).flatten(0, 1), fields)[..., : self.clip.height, : self.clip.width].numpy(
            force=True
        )

    def plan(
        self, number: int, verdicts: dict[int, Verdict]
    ) -> tuple[list[Request], Callable[[list[vs.VideoFrame]], NDArray]]:
        """The frames needed, and a function of them that gives the change to make to a frame."""
        stride, shot = self.settings.stride, verdicts[number].shot
        first = number - number % stride + stride // 2 - MIDDLE
        window = [min(max(first + slot, shot.start), shot.stop - 1) for slot in range(FRAMES)]
        keep = [slot for slot in range(MIDDLE - stride // 2, MIDDLE + stride // 2 + 1) if first + slot in shot]
        references = arrange({slot: verdicts[first + slot].references for slot in keep}, window, self.references)

        def propose(frames: list[vs.VideoFrame]) -> NDArray:
            fields = verdicts[first + keep[0]].fields(frames[keep[0]])
            device = device_for(self.settings.devices, first + keep[0])
            with turn_on(device):
                key = first, *window, *references
                changes = self.windows.get(key, lambda: self._run(frames, references, keep, fields, device))
            return changes[keep.index(number - first)]

        return [(self.clip, other) for other in window + references], propose


def restored(
    network: SwinUNet,
    clip: vs.VideoNode,
    analysis: vs.VideoNode,
    mask: vs.VideoNode | None,
    settings: Settings,
    strength: float,
) -> vs.VideoNode:
    windows = _Windows(network, clip, settings)
    offsets = range(-windows.reach, windows.reach + 1)

    def plan(n: int, hints: list[vs.VideoFrame]) -> Plan:
        verdicts = {
            n + offset: read_verdict(hint, n + offset, clip.num_frames)
            for offset, hint in zip(offsets, hints, strict=True)
            if 0 <= n + offset < clip.num_frames
        }
        spared = settings.keep_clean and verdicts[n].clean
        if spared and not settings.show:
            return clip
        requests, propose = windows.plan(n, verdicts)
        own: list[Request] = [(clip, n)] if mask is None else [(clip, n), (mask, min(n, mask.num_frames - 1))]

        def work(frames: list[vs.VideoFrame]) -> vs.VideoFrame:
            with windows.throttle.enter():
                picture, inside = Frame(frames[0]), None if mask is None else read_mask(frames[1])
                change = propose(frames[len(own) :]) * (0 if spared else strength)
                if not np.isfinite(change.sum()):
                    raise TapeError(f'the network overflowed at frame {n}; use precision="float32"')
                if settings.show:
                    return shown(picture, change if inside is None else change * inside, "rgb")
                return picture.plus(change, "rgb", inside)

        return [*own, *requests], work

    return on_demand(clip, plan, [shifted(analysis, offset) for offset in offsets], [clip])
