"""Frames of any format as float tensors, and corrections added back to their original planes."""

import numpy as np
import torch
import vapoursynth as vs
from numpy.typing import NDArray
from torch import Tensor

from vstape.networks.colour import BT601, BT709
from vstape.networks.graphs import launch
from vstape.networks.host import download, upload
from vstape.networks.planes import Coding, Hidden, Space

# Kr and Kb by the value of _Matrix.
MATRICES = {1: BT709, 4: (0.30, 0.11), 5: BT601, 6: BT601, 7: (0.212, 0.087), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}


def fields_in(frame: vs.VideoFrame) -> int:
    return 2 if frame.props.get("_FieldBased") in (1, 2) else 1


def read_mask(frame: vs.VideoFrame, device: torch.device) -> Tensor:
    return upload(np.asarray(frame[0]), device).float() != 0


def mask_like(clip: vs.VideoNode) -> vs.VideoNode:
    """An empty mask of a clip's size, length and rate."""
    return clip.std.BlankClip(format=vs.GRAY8, color=0, keep=True).std.SetFrameProps(_Range=1)


def mask_frame(empty: vs.VideoFrame, marked: NDArray) -> vs.VideoFrame:
    frame = empty.copy()
    np.asarray(frame[0])[:] = marked.view(np.uint8) * 255
    return frame


def coding_of(frame: vs.VideoFrame) -> Coding:
    form = frame.format
    space: Space = "rgb" if form.color_family == vs.RGB else "yuv"
    cell = 1 << form.subsampling_h, 1 << form.subsampling_w
    usual = BT709 if frame.width > 1024 or frame.height > 576 else BT601
    fields = fields_in(frame) if cell[0] > 1 and frame.height % (2 * cell[0]) == 0 else 1

    peak = 2**form.bits_per_sample - 1 if form.sample_type == vs.INTEGER else None
    step = 2 ** (form.bits_per_sample - 8)
    if peak is None:
        luma = chroma = 0, 1
    elif frame.props.get("_Range", space == "rgb"):
        luma, chroma = (0, peak), (128 * step, peak)
    else:
        luma, chroma = (16 * step, 219 * step), (128 * step, 224 * step)
    levels = luma, *[luma if space == "rgb" else chroma] * (form.num_planes - 1)
    return Coding(space, MATRICES.get(frame.props.get("_Matrix", 2), usual), cell, fields, peak, levels)


class Picture:
    """One frame's pixels, on their way to a device and back."""

    def __init__(self, frame: vs.VideoFrame, device: torch.device) -> None:
        self.frame, self.device, self.coding = frame, device, coding_of(frame)

    def _plane(self, index: int) -> Tensor:
        return upload(np.asarray(self.frame[index]), self.device)

    def planes(self) -> list[Tensor]:
        return [self._plane(index) for index in range(len(self.coding.levels))]

    def luma(self) -> Tensor:
        return self.pixels("yuv")[0].clone() if self.coding.space == "rgb" else self.coding.scaled(self._plane(0), 0)

    def pixels(self, space: Space, hidden: Hidden | None = None) -> Tensor:
        """(3, height, width)."""
        return self.coding.decode(self.planes(), space, hidden)

    def _written(self, values: Tensor, space: Space, mask: Tensor | None, adding: bool) -> vs.VideoFrame:
        coding, result = self.coding, self.frame.copy()
        encoded = download(launch(Coding.encode, coding, values, space, mask, adding))
        for index, (zero, _) in enumerate(coding.levels):
            stored = np.asarray(result[index])
            if coding.peak:
                new = np.add(stored if adding else zero, encoded[index]).clip(0, coding.peak)
            else:
                new = encoded[index] + (np.nan_to_num(stored, nan=0, posinf=1, neginf=0) if adding else 0)
            np.copyto(stored, new, "unsafe", True if mask is None else encoded[len(coding.levels) + index])
        return result

    def plus(self, change: Tensor, space: Space, mask: Tensor | None = None) -> vs.VideoFrame:
        """A copy of the frame with a (3, height, width) change added. Samples outside the mask stay bit for bit."""
        return self._written(change, space, mask, adding=True)

    def replaced(self, pixels: Tensor, space: Space, mask: Tensor | None = None) -> vs.VideoFrame:
        """A copy of the frame with new pixels inside the mask, or everywhere."""
        return self._written(pixels, space, mask, adding=False)
