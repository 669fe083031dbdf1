"""Frames of any format as float arrays, and corrections added back to their original planes."""

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.filters.vs.tools import vstools
from vstape.video.colour import BT601, BT709, Matrix
from vstape.video.pixel_format import Hidden, PixelFormat, Space

BT2020 = 0.2627, 0.0593
MATRICES: dict[int, Matrix] = {
    vstools.Matrix.BT709: BT709,
    vstools.Matrix.FCC: (0.30, 0.11),
    vstools.Matrix.BT470_BG: BT601,
    vstools.Matrix.ST170_M: BT601,
    vstools.Matrix.ST240_M: (0.212, 0.087),
    vstools.Matrix.BT2020_NCL: BT2020,
    vstools.Matrix.BT2020_CL: BT2020,
}
LARGEST_SD = 1024, 608
"""A PAL capture has 608 lines with its blanking."""


def fields_in(frame: vs.VideoFrame) -> int:
    return 1 + vstools.FieldBased.from_video(frame).is_inter


def field_rows(frame: vs.VideoFrame) -> list[slice]:
    """The rows of each picture in a frame. The two fields of a telecine may come from different frames of film."""
    count = min(fields_in(frame), frame.height)
    return [slice(first, None, count) for first in range(count)]


def read_mask(frame: vs.VideoFrame) -> NDArray:
    return np.asarray(frame[0]) != 0


def mask_like(clip: vs.VideoNode) -> vs.VideoNode:
    """An empty mask of a clip's size, length and rate."""
    return vstools.Range.FULL.apply(clip.std.BlankClip(format=vs.GRAY8, color=0, keep=True))


def mask_frame(empty: vs.VideoFrame, marked: NDArray) -> vs.VideoFrame:
    frame = empty.copy()
    np.asarray(frame[0])[:] = marked.view(np.uint8) * 255
    return frame


def _matrix(frame: vs.VideoFrame) -> Matrix:
    # The guess of vs-tools compares only the width, and gives RGB no coefficients.
    usual = BT601 if frame.width <= LARGEST_SD[0] and frame.height <= LARGEST_SD[1] else BT709
    return MATRICES.get(vstools.Matrix.from_param_with_fallback(frame.props.get("_Matrix"), -1), usual)


def chroma_siting(frame: vs.VideoFrame) -> tuple[float, float]:
    """How many pixels left of and above the middle of its cell a chroma sample lies."""
    location = frame.props.get("_ChromaLocation", vs.CHROMA_LEFT)
    left = location in (vs.CHROMA_LEFT, vs.CHROMA_TOP_LEFT, vs.CHROMA_BOTTOM_LEFT)
    above = (location in (vs.CHROMA_TOP, vs.CHROMA_TOP_LEFT)) - (location in (vs.CHROMA_BOTTOM, vs.CHROMA_BOTTOM_LEFT))
    return left * (2**frame.format.subsampling_w - 1) / 2, above * (2**frame.format.subsampling_h - 1) / 2


def format_of(frame: vs.VideoFrame, fields: int) -> PixelFormat:
    form = frame.format
    space: Space = "rgb" if form.color_family == vs.RGB else "yuv"
    cell = 1 << form.subsampling_h, 1 << form.subsampling_w
    peak = 2**form.bits_per_sample - 1 if form.sample_type == vs.INTEGER else None
    step = 2 ** (form.bits_per_sample - 8)
    if peak is None:
        luma = chroma = 0, 1
    elif vstools.Range.from_video(frame).is_full:
        luma, chroma = (0, peak), (128 * step, peak)
    else:
        luma, chroma = (16 * step, 219 * step), (128 * step, 224 * step)
    levels = luma, *[luma if space == "rgb" else chroma] * (form.num_planes - 1)
    by_field = cell[0] > 1 and frame.height % (2 * cell[0]) == 0
    return PixelFormat(space, _matrix(frame), cell, fields if by_field else 1, peak, levels)


class Frame:
    """One frame's pixels, as so many `fields` or else as it is flagged."""

    def __init__(self, frame: vs.VideoFrame, fields: int | None = None) -> None:
        self.frame, self.format = frame, format_of(frame, fields or fields_in(frame))

    def luma(self) -> NDArray:
        if self.format.space == "rgb":
            return self.pixels("yuv")[0].copy()
        return self.format.scaled(np.asarray(self.frame[0]), 0)

    def pixels(self, space: Space, hidden: Hidden | None = None) -> NDArray:
        """(3, height, width)."""
        return self.format.decode(list(map(np.asarray, self.frame)), space, hidden)

    def narrowed(self) -> tuple[NDArray, NDArray]:
        """Luma, and chroma at half its width."""
        return self.format.narrowed(list(map(np.asarray, self.frame)))

    def plus_narrow(self, luma: NDArray, chroma: NDArray, mask: NDArray | None) -> vs.VideoFrame:
        """Like `plus`, for changes to what `narrowed` gives."""
        result = self.frame.copy()
        self.format.add_narrow(list(map(np.asarray, result)), luma, chroma, mask)
        return result

    def _written(self, values: NDArray, space: Space, mask: NDArray | None, adding: bool) -> vs.VideoFrame:
        result = self.frame.copy()
        self.format.write(list(map(np.asarray, result)), values, space, mask, adding)
        return result

    def plus(self, change: NDArray, space: Space, mask: NDArray | None = None) -> vs.VideoFrame:
        """A copy of the frame with a (3, height, width) change added. Samples outside the mask stay bit for bit."""
        return self._written(change, space, mask, adding=True)

    def replaced(self, pixels: NDArray, space: Space, mask: NDArray | None = None) -> vs.VideoFrame:
        """A copy of the frame with new pixels inside the mask, or everywhere."""
        return self._written(pixels, space, mask, adding=False)
