"""Frames of any format as float tensors, and corrections added back to their original planes."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
import vapoursynth as vs
from numpy.typing import NDArray
from torch import Tensor

from vstape.networks.colour import BT601, BT709, rgb_to_yuv, yuv_to_rgb
from vstape.networks.fields import separate, weave

type Space = Literal["yuv", "rgb"]

# Kr and Kb by the value of _Matrix.
MATRICES = {1: BT709, 4: (0.30, 0.11), 5: BT601, 6: BT601, 7: (0.212, 0.087), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}


def fields_in(frame: vs.VideoFrame) -> int:
    return 2 if frame.props.get("_FieldBased") in (1, 2) else 1


def _upload(plane: memoryview, device: torch.device) -> Tensor:
    source = np.asarray(plane)
    if device.type != "cuda":
        return torch.from_numpy(source.astype(np.float32)).to(device)
    pinned = torch.empty(source.shape, dtype=getattr(torch, source.dtype.name), pin_memory=True)
    pinned.numpy()[:] = source
    return pinned.to(device, non_blocking=True).float()


def read_mask(frame: vs.VideoFrame, device: torch.device) -> Tensor:
    return _upload(frame[0], device) != 0


def mask_like(clip: vs.VideoNode) -> vs.VideoNode:
    """An empty mask of a clip's size, length and rate."""
    return clip.std.BlankClip(format=vs.GRAY8, color=0, keep=True).std.SetFrameProps(_Range=1)


def mask_frame(empty: vs.VideoFrame, marked: NDArray) -> vs.VideoFrame:
    frame = empty.copy()
    np.asarray(frame[0])[:] = marked.view(np.uint8) * 255
    return frame


class Picture:
    """One frame's pixels, scaled so that black is 0 and white is 1. Values beyond those are kept."""

    def __init__(self, frame: vs.VideoFrame, device: torch.device) -> None:
        self.frame, self.device = frame, device
        form = frame.format
        self.space: Space = "rgb" if form.color_family == vs.RGB else "yuv"
        self.cell = 1 << form.subsampling_h, 1 << form.subsampling_w
        usual = BT709 if frame.width > 1024 or frame.height > 576 else BT601
        self.matrix = MATRICES.get(frame.props.get("_Matrix", 2), usual)
        # Interlaced 4:2:0 keeps each field's chroma in its own lines.
        self._fields = fields_in(frame) if self.cell[0] > 1 and frame.height % (2 * self.cell[0]) == 0 else 1

        self.peak = 2**form.bits_per_sample - 1 if form.sample_type == vs.INTEGER else None
        step = 2 ** (form.bits_per_sample - 8)
        if self.peak is None:
            luma = chroma = 0, 1
        elif frame.props.get("_Range", self.space == "rgb"):
            luma, chroma = (0, self.peak), (128 * step, self.peak)
        else:
            luma, chroma = (16 * step, 219 * step), (128 * step, 224 * step)
        self.levels = [luma, *[luma if self.space == "rgb" else chroma] * (form.num_planes - 1)]
        """The zero and the span of each plane's stored values."""

    def plane(self, index: int) -> Tensor:
        """A plane at its own size."""
        pixels, (zero, span) = _upload(self.frame[index], self.device), self.levels[index]
        return pixels.sub_(zero).div_(span) if self.peak else pixels.nan_to_num_(0, 1, 0).clamp_(-1, 2)

    def convert(self, pixels: Tensor, source: Space, target: Space) -> Tensor:
        return pixels if source == target else (rgb_to_yuv if source == "rgb" else yuv_to_rgb)(pixels, self.matrix)

    def _shrink(self, planes: Tensor) -> Tensor:
        parts = separate(planes[None], self._fields)
        tall, wide = self.cell
        total = sum(parts[..., y::tall, x::wide] for y in range(tall) for x in range(wide))
        return weave(total / (tall * wide), self._fields)[0]

    def _enlarge(self, planes: Tensor, mode: str) -> Tensor:
        return weave(
            F.interpolate(separate(planes[None], self._fields), scale_factor=self.cell, mode=mode), self._fields
        )[0]

    def _subsampled(self, index: int) -> bool:
        return index > 0 and self.cell != (1, 1)

    def _share(self, mask: Tensor, index: int) -> Tensor:
        """How much of each of a plane's samples lies inside a mask."""
        return self._shrink(mask[None].float())[0] if self._subsampled(index) else mask

    def luma(self) -> Tensor:
        return self.pixels("yuv")[0].clone() if self.space == "rgb" else self.plane(0)

    def pixels(self, space: Space, hidden: tuple[Tensor, Callable[[Tensor, Tensor], None]] | None = None) -> Tensor:
        """(3, height, width).

        Args:
            hidden: A mask, and a function that overwrites a plane's marked samples before anything else reads them.
        """
        first, *rest = planes = [self.plane(index) for index in range(len(self.levels))]
        if hidden:
            mask, overwrite = hidden
            for index, plane in enumerate(planes):
                overwrite(plane, self._share(mask, index) > 0)
        others = torch.stack(rest) if rest else first.new_zeros(2, *first.shape)
        if self.cell != (1, 1):
            # Made to shrink back to exactly the stored chroma, or a moved line would leave a trace behind.
            smooth = self._enlarge(others, "bilinear")
            others = smooth.add_(self._enlarge(others - self._shrink(smooth), "nearest"))
        return self.convert(torch.cat([first[None], others]), self.space, space)

    def _written(self, values: Tensor, space: Space, mask: Tensor | None, adding: bool) -> vs.VideoFrame:
        values, result = self.convert(values, space, self.space), self.frame.copy()
        for index, (zero, span) in enumerate(self.levels):
            plane, share = values[index], None if mask is None else self._share(mask, index)
            if self._subsampled(index):
                weighed = adding and mask is not None
                plane = self._shrink((plane * mask if weighed else plane)[None])[0]  # type: ignore[operator]
                plane = plane / share.clamp(min=1e-3) if weighed else plane  # type: ignore[union-attr]
            stored = np.asarray(result[index])
            if self.peak:
                steps = (plane * span).round_().numpy(force=True)
                new = np.add(stored if adding else zero, steps).clip(0, self.peak)
            else:
                new = plane.numpy(force=True) + (np.nan_to_num(stored, nan=0, posinf=1, neginf=0) if adding else 0)
            np.copyto(stored, new, "unsafe", True if share is None else share.numpy(force=True) > 0)
        return result

    def plus(self, change: Tensor, space: Space, mask: Tensor | None = None) -> vs.VideoFrame:
        """A copy of the frame with a (3, height, width) change added. Samples outside the mask stay bit for bit."""
        return self._written(change, space, mask, adding=True)

    def replaced(self, pixels: Tensor, space: Space, mask: Tensor | None = None) -> vs.VideoFrame:
        """A copy of the frame with new pixels inside the mask, or everywhere."""
        return self._written(pixels, space, mask, adding=False)
