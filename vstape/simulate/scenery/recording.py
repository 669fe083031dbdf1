"""What a sound tape and its capture do to a picture. None of it is damage."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.simulate.randomness import RandomGenerator


def _blurred(frames: NDArray, across: float, down: float = 0) -> NDArray:
    size = (0, 0 if down else 1)
    planes = [cv2.GaussianBlur(plane, size, across, sigmaY=down) for plane in frames.reshape(-1, *frames.shape[-2:])]
    return np.reshape(planes, frames.shape)


def _blank(frames: NDArray, rng: RandomGenerator) -> None:
    """Black at the sides, which may be lifted, and a matte whose edge may be slanted or rounded."""
    height, width = frames.shape[-2:]
    black = np.array([rng.choice((0, 0, rng.uniform(-0.04, 0.14))), 0, 0], np.float32)[:, None, None]
    y, depth = np.linspace(-1, 1, height, dtype=np.float32)[:, None], min(64, width)
    for side in (frames, frames[..., ::-1]):
        edge = rng.uniform(2, 18) * rng.chance(0.88) + 0 * y
        if rng.chance(0.1):
            edge += rng.gauss(0, 2) * y + rng.uniform(0, 20) * np.abs(y) ** rng.scale(2, 30)
        cover = (edge - np.arange(depth, dtype=np.float32)).clip(0, 1)
        side[..., :depth] += (black - side[..., :depth]) * cover


def _data_lines(frames: NDArray, rng: RandomGenerator) -> None:
    width = frames.shape[-1]
    frames[:, :, : (rows := rng.randint(1, 8))] = 0
    for row in rng.sample(range(rows), rng.randint(1, rows)):
        bits = rng.unit(len(frames), width).numpy() < 0.5
        frames[:, 0, row] = bits[:, (np.arange(width) / rng.scale(2, 30)).astype(int)] * rng.uniform(0.4, 0.8)


def record(frames: NDArray, rng: RandomGenerator) -> None:
    """Soft luma with ringing, smeared chroma, and black at the edges."""
    if rng.chance(0.08):
        bar = rng.randint(1, frames.shape[-2] // 6)
        frames[..., :bar, :] = frames[..., -bar:, :] = 0
    if rng.chance(0.03):
        _data_lines(frames, rng)
    if rng.chance(0.55):
        _blank(frames, rng)
    luma = frames[:, 0]
    if rng.chance(0.65):
        luma[:] = _blurred(luma, rng.uniform(0.6, 1.8))
        if rng.chance(0.5):
            luma += rng.uniform(0, 1) * (luma - _blurred(luma, 2))
        frames[:, 1:] = _blurred(frames[:, 1:], rng.uniform(1, 5))
    elif rng.chance(0.3):
        luma += rng.uniform(0.2, 1) * (luma - _blurred(luma, 0.8, 0.8))
