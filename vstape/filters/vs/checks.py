"""Checks of the arguments that several filters take."""

from collections.abc import Sequence

import vapoursynth as vs

from vstape.errors import TapeError
from vstape.filters.vs.tools import vstools

LARGEST = 8192


def check_clip(clip: vs.VideoNode, name: str = "clip") -> None:
    if not isinstance(clip, vs.VideoNode):
        raise TapeError(f"{name} is a {type(clip).__name__}; pass a video clip")
    try:
        vstools.check_variable(clip, check_clip)
    except (vstools.VariableFormatError, vstools.VariableResolutionError) as error:
        raise TapeError(f"{name} has a variable format or size; make it constant with resize first") from error
    if max(clip.width, clip.height) > LARGEST:
        raise TapeError(f"{name} is {clip.width}x{clip.height}, over {LARGEST} pixels a side; scale or crop it first")


def check_mask(mask: vs.VideoNode, clip: vs.VideoNode) -> None:
    check_clip(mask, "mask")
    if mask.format.color_family != vs.GRAY:
        raise TapeError(f"mask is {mask.format.name}; pass a GRAY clip")
    if (mask.width, mask.height) != (clip.width, clip.height):
        raise TapeError(f"mask is {mask.width}x{mask.height}; make it {clip.width}x{clip.height}, like the clip")
    if mask.num_frames not in (1, clip.num_frames):
        raise TapeError(f"mask has {mask.num_frames} frames; give it 1, or {clip.num_frames} like the clip")


def check_range(name: str, value: float, low: float, high: float) -> None:
    """Check a number, and that it is whole if its limits are."""
    whole = isinstance(low, int) and isinstance(high, int)
    if not isinstance(value, int if whole else (int, float)) or not low <= value <= high:
        raise TapeError(f"{name} is {value!r}; use a {'whole ' * whole}number from {low:g} to {high:g}")


def listed[T: (int, str)](value: T | Sequence[T]) -> list[T]:
    """VapourSynth passes an array of one as its only element."""
    return [value] if isinstance(value, int | str) else list(value)
