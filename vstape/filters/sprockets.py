"""The SprocketMask filter."""

from pathlib import Path

import cv2
import numpy as np
import torch
import vapoursynth as vs

from vstape.film.holes import Hole, find_holes, painted
from vstape.film.layout import recognised
from vstape.filters.checks import check_clip
from vstape.filters.graph import Plan, on_demand
from vstape.filters.pictures import Picture, mask_frame, mask_like
from vstape.networks import weights
from vstape.networks.devices import CPU, choose_devices, choose_dtype, placed
from vstape.networks.lanes import Lanes
from vstape.networks.sprockets import SIZE, SprocketNet


class Finder:
    """Finds the holes in a clip's frames."""

    def __init__(self, clip: vs.VideoNode, model: str | Path | None, device: str) -> None:
        check_clip(clip)
        devices = choose_devices(device)
        self._dtype, self._lanes = choose_dtype("auto", devices[0]), Lanes(devices, clip.width * clip.height // 16 + 1)
        network = weights.load(model or "sprockets", SprocketNet)
        self._networks = {where: placed(network, where, self._dtype) for where in devices}

    def __call__(self, frame: vs.VideoFrame, number: int, mixture: bool = True) -> list[Hole]:
        with self._lanes.enter(number) as where:
            luma = Picture(frame, CPU).luma().numpy()
            small = torch.from_numpy(cv2.resize(luma, SIZE[::-1], interpolation=cv2.INTER_AREA))
            odds = self._networks[where](small[None, None].to(where))[0, 0].numpy(force=True)
            holes = find_holes(luma, np.ascontiguousarray(odds), mixture)
            if any(hole.plain for hole in holes) and not recognised(holes, *luma.shape):
                # One sure hole makes a doubtful partner likely.
                wider = np.where(cv2.dilate((odds > 0).view(np.uint8), None, iterations=4), odds, odds + 4)
                return find_holes(luma, wider, mixture)
            return holes


def sprocket_mask(clip: vs.VideoNode, model: str | Path | None, device: str) -> vs.VideoNode:
    find, template = Finder(clip, model, device), mask_like(clip)

    def plan(n: int, _: list[vs.VideoFrame]) -> Plan:
        def work(frames: list[vs.VideoFrame]) -> vs.VideoFrame:
            layout, kept = recognised(find(frames[1], n), clip.height, clip.width) or (None, [])
            frame = mask_frame(frames[0], painted(kept, (clip.height, clip.width)))
            frame.props["TapeGauge"] = layout.gauge if layout else "none"
            return frame

        return [(template, n), (clip, n)], work

    return on_demand(template, plan, uses=[clip])
