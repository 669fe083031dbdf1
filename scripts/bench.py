"""What the benchmarks share. They need the shared folder, beside the checkout or at VSTAPE_SHARED."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import vapoursynth as vs
from vapoursynth import core

from vstape.video.tensors import to_bytes, to_float

SHARED = Path(os.environ.get("VSTAPE_SHARED", Path(__file__).parents[2] / "shared"))
sys.path.append(str(SHARED / "yardstick"))
import tapes  # noqa: E402
from yardstick import median, psnr, spotless, to_array, to_clip  # noqa: E402

__all__ = ["median", "psnr", "spotless", "tapes", "to_array", "to_clip"]


def clips(folder: str = "test") -> list[Path]:
    return sorted((SHARED / "footage" / folder).glob("*.mp4"))


def load(path: Path, count: int, width: int = 720, height: int = 576) -> np.ndarray:
    """The first frames of a clip, scaled to cover the size and cropped to it, as 8-bit YUV values."""
    clip = core.bs.VideoSource(str(path), cachemode=0)[:count]
    scale = max(width / clip.width, height / clip.height)
    clip = clip.resize.Spline36(round(clip.width * scale), round(clip.height * scale), format=vs.YUV444P8)
    return to_array(clip.std.CropAbs(width, height, (clip.width - width) // 2, (clip.height - height) // 2))


def floats(frames: np.ndarray) -> torch.Tensor:
    return to_float(torch.from_numpy(frames))


def levels(frames: torch.Tensor) -> np.ndarray:
    """The inverse of `floats`."""
    return to_bytes(frames).numpy()


def stored(clip: vs.VideoNode) -> vs.VideoNode:
    """The same frames from memory, so that making them is not timed."""
    frames = list(clip.frames())
    blank = clip.std.BlankClip(keep=True)
    return blank.std.ModifyFrame(blank, lambda n, f: frames[n])


def rate(make: Callable[[], vs.VideoNode]) -> float:
    """Frames a second, with making the filter included."""
    start = time.perf_counter()
    # The clock stops at the last frame, because VapourSynth collects all garbage after it.
    arrivals = [time.perf_counter() for _ in make().frames(close=True)]
    return len(arrivals) / (arrivals[-1] - start)
