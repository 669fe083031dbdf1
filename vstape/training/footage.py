"""Reading clean clips and stills into memory for training."""

from itertools import islice
from pathlib import Path

import av
import torch
from torch import Tensor

from vstape.errors import TapeError

STILLS = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"})
VIDEOS = frozenset({".mp4", ".mkv", ".mov", ".avi", ".mpg", ".m2ts", ".mts", ".ts", ".webm", ".mxf", ".dv", ".y4m"})
PASSAGE = 64
"""Frames kept together from a clip."""
MOST_PASSAGES = 60
"""About 5 GB."""


def media_files(folder: Path) -> list[Path]:
    """Every clip and still below a folder, in name order."""
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() in STILLS | VIDEOS)
    if not files:
        raise TapeError(f"no clips or pictures in {folder}; give a folder of clean footage")
    return files


def _shrink(frame: av.VideoFrame, short_side: int) -> Tensor:
    scale = min(1, short_side / min(frame.width, frame.height))
    size = round(frame.width * scale), round(frame.height * scale)
    small = frame.reformat(*size, "yuv444p", interpolation="LANCZOS", dst_color_range="MPEG")
    return torch.from_numpy(small.to_ndarray())


def _passages(path: Path, most: int) -> list[Tensor]:
    with av.open(path.absolute()) as container:
        if path.suffix.lower() in STILLS:
            return [_shrink(next(container.decode(video=0)), 640)[None]]
        duration = container.duration or 0
        count = max(1, min(most, duration // (15 * av.time_base)))
        passages = []
        for part in range(count):
            if part:
                container.seek(duration * part // count)
            step = 2 if duration > 6 * av.time_base else 1
            frames = islice(container.decode(video=0), 0, PASSAGE * step, step)
            passages.append(torch.stack([_shrink(frame, 480) for frame in frames]))
        return passages


def read(files: list[Path]) -> list[Tensor]:
    """Passages of the files, each (frames, 3, height, width) in 8-bit limited-range YUV."""
    clips = sum(path.suffix.lower() in VIDEOS for path in files)
    passages = []
    for path in files:
        try:
            passages += _passages(path, MOST_PASSAGES // max(clips, 1))
        except (av.FFmpegError, IndexError) as error:
            raise TapeError(f"cannot read {path} ({error}); move it out of the folder") from error
    return passages


def to_float(frames: Tensor) -> Tensor:
    """8-bit limited-range YUV to luma in [0, 1] and chroma in [-0.5, 0.5]."""
    floats = frames.float()
    floats[..., :1, :, :].sub_(16).div_(219)
    floats[..., 1:, :, :].sub_(128).div_(224)
    return floats
