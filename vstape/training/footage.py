"""Reading clips and stills into memory for training."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
import torch
from einops import rearrange
from PIL import Image
from torch import Tensor

from vstape.errors import TapeError
from vstape.files import STILLS, VIDEOS
from vstape.video.colour import rgb_to_yuv
from vstape.video.tensors import to_bytes

DEEP_GREYS = {"I": 65535, "F": 1}
"""White in each of Pillow's modes."""
PASSAGE = 64
"""Frames kept together from a clip."""
MOST_PASSAGES = 60
MOST_STILLS = 1000
"""With these limits, footage takes about 7 GB however much there is."""


def _spread[T](items: list[T], most: int) -> list[T]:
    return [items[i * len(items) // most] for i in range(most)] if len(items) > most else items


def media_files(folder: Path, suffixes: frozenset[str] = STILLS | VIDEOS) -> list[Path]:
    """Every clip and still below a folder, in name order."""
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() in suffixes and path.name[0] != ".")
    if not files:
        raise TapeError(f"there is no footage in {folder}; give a folder that holds some")
    return files


def paired_files(folder: Path) -> list[tuple[Path, Path]]:
    """Each damaged video in input/videos, with the clean one of the same name in gt/videos."""
    damaged, clean = (
        {path.stem: path for path in media_files(folder / part / "videos", VIDEOS)} for part in ("input", "gt")
    )
    if lonely := sorted(damaged.keys() ^ clean.keys()):
        raise TapeError(f"{lonely[0]} is in only one of input/videos and gt/videos; put it in both or neither")
    return [(path, clean[name]) for name, path in damaged.items()]


def _stored(picture: Image.Image, short_side: int | None) -> Tensor:
    if short_side and (scale := short_side / min(picture.size)) < 1:
        picture = picture.resize(
            (round(picture.width * scale), round(picture.height * scale)), Image.Resampling.LANCZOS
        )
    return to_bytes(
        torch.from_numpy(rgb_to_yuv(rearrange(np.array(picture, np.float32) / 255, "y x plane -> plane y x")))
    )


def _eight_bit(picture: Image.Image) -> Image.Image:
    """Pillow narrows deep colour as it reads, but would clip deep grey."""
    if white := DEEP_GREYS.get(picture.mode.partition(";")[0]):
        picture = Image.fromarray((np.asarray(picture) / white * 255).round().clip(0, 255).astype(np.uint8))
    return picture.convert("RGB")


def _length(path: Path) -> int:
    return int(cv2.VideoCapture(str(path.absolute())).get(cv2.CAP_PROP_FRAME_COUNT))


def _passage(path: Path, first: int, count: int, step: int, short_side: int | None) -> Tensor:
    video = cv2.VideoCapture(str(path.absolute()))
    video.set(cv2.CAP_PROP_POS_FRAMES, first)
    frames: list[Tensor] = []
    while len(frames) < count and all(video.grab() for _ in range(step)):
        frames.append(_stored(Image.fromarray(video.retrieve()[1][..., ::-1]), short_side))
    if not frames:
        raise TapeError(f"cannot read {path} at frame {first}; move it out of the folder")
    return torch.stack(frames)


def _passages(path: Path, most: int) -> Iterator[Tensor]:
    length = _length(path)
    count = max(1, min(most, length // (6 * PASSAGE)))
    for part in range(count):
        # Skipping frames gives the fast motion that stock footage lacks.
        yield _passage(path, length * part // count, PASSAGE, 2 if length > 160 else 1, 480)


def read(files: list[Path]) -> list[Tensor]:
    """Passages of the files at standard definition, each (frames, 3, height, width) in 8-bit limited-range YUV."""
    clips = _spread([path for path in files if path.suffix.lower() in VIDEOS], MOST_PASSAGES)
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        passages = list(chain(*pool.map(lambda path: list(_passages(path, MOST_PASSAGES // len(clips))), clips)))
    for path in _spread([path for path in files if path.suffix.lower() in STILLS], MOST_STILLS):
        try:
            with Image.open(path) as picture:
                passages.append(_stored(_eight_bit(picture), 640)[None])
        except OSError as error:
            raise TapeError(f"cannot read {path}; move it out of the folder") from error
    return passages


def read_pair(pair: tuple[Path, Path], where: float, count: int) -> tuple[Tensor, Tensor]:
    """The same frames of two videos at their own size, from a point between 0, the start, and 1."""
    first = round(where * max(_length(pair[0]) - count, 0))
    damaged, clean = (_passage(path, first, count, 1, None) for path in pair)
    if damaged.shape != clean.shape:
        raise TapeError(f"{pair[0]} and {pair[1]} differ in size or length; a pair must match frame for frame")
    return damaged, clean
