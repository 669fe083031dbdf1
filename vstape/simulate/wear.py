"""A seeded simulator of worn film: line scratches, dirt, grain, flicker, weave, and repeated or blended frames."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vstape.simulate.randomness import RandomGenerator
from vstape.video.tensors import to_bytes, to_float

type Ink = tuple[float, float]
"""Luma and opacity."""

COVERING = 0.2
"""A pixel counts as covered beyond this share of a fault's full strength."""
FINER = 4
"""Hairs are drawn on a grid this many times as fine."""


def _scratch(frames: Tensor, covered: Tensor, rng: RandomGenerator, pole: bool = False) -> None:
    count, _, height, width = frames.shape
    life = rng.choice((1, 1, rng.size(2, 8), 2 * count))
    first = rng.randint(1 - life, count - 1) if life < count else 0
    x, thickness = rng.uniform(0, width), rng.scale(0.9, 5.2)
    slant = rng.choice((0, rng.gauss(0, 0.015), rng.gauss(0, 0.08)))
    wander = 0 if pole or rng.chance(0.1) else rng.scale(0.3, 4)
    bright, opacity = rng.chance(0.5), min(1, rng.scale(0.1, 1.5))
    colour = torch.tensor([rng.uniform(0.8, 1) if bright else rng.uniform(0, 0.15), 0, 0])[:, None, None]
    softness, broken, partial = rng.choice((0, 1, 1, 2, 3)), rng.chance(0.35), rng.chance(0.45)
    bend = rng.curve(height, rng.scale(40, 300)) * rng.choice((0, 0, 0.5, 2, 2 if pole else 5))
    partial = rng.chance(0.8) if pole else partial and wander > 0
    y = torch.arange(height)
    for number in range(max(first, 0), min(first + life, count)):
        x += rng.gauss(0, wander)
        centres = x + slant * (y - height / 2) + bend
        left, right = max(int(centres.min()) - 6, 0), min(int(centres.max()) + 7, width)
        if left >= right:
            continue
        along = (1 - rng.choice((0, 0.25)) * rng.curve(height, rng.scale(3, 60)).abs()).clamp(0, 1)
        if broken:
            along *= rng.curve(height, rng.scale(6, 60)) > rng.uniform(-1, 0)
        if partial:
            along *= (y - rng.uniform(0, height)).abs() < rng.scale(8, 300)
        inside = thickness / 2 - (torch.arange(left, right) - centres[:, None]).abs()
        share = (inside / max(softness, 0.01) + 0.5).clamp(0, 1) * along[:, None]
        frames[number, :, :, left:right].lerp_(colour, share * opacity)
        covered[number, :, left:right] |= share > COVERING


def _blob(rng: RandomGenerator, size: float) -> NDArray:
    """The opacity of a speck, a stain or a drying mark: round or ragged, sharp or soft, solid or mottled."""
    softness = rng.choice((0.01, 1, 2, size * rng.uniform(0.2, 0.9)))
    reach = int(0.7 * size + softness / 2) + 2
    y, x = (np.arange(-reach, reach + 1, dtype=np.float32) + rng.uniform(-0.5, 0.5) for _ in "yx")
    angle, squash = rng.choice((math.pi / 2, *(rng.uniform(0, math.pi),) * 2)), rng.choice((1, *(rng.scale(1, 4),) * 2))
    along, across = (x * math.cos(turn) + y[:, None] * math.sin(turn) for turn in (angle, angle + math.pi / 2))
    radius, grain = np.hypot(along, across * min(squash, max(size / 1.5, 1))), max(size * rng.scale(0.12, 0.5), 1.5)
    if rng.chance(0.6):
        radius += rng.uniform(0.03, 0.2) * size * rng.texture(1, len(y), len(x), grain, grain)[0].numpy()
    share = ((size / 2 - radius) / softness + 0.5).clip(0, 1)
    if size > 6 and rng.chance(0.12):
        share *= 1 - rng.uniform(0.5, 1) * (size * rng.uniform(0.25, 0.4) - radius).clip(0, 1)
    if size > 4 and rng.chance(0.35):
        share *= (0.7 + 0.35 * rng.texture(1, len(y), len(x), grain, grain)[0].numpy()).clip(0, 1)
    return share


def _hair(rng: RandomGenerator) -> NDArray:
    """A fibre, or a short scuff in any direction."""
    length = rng.size(6, 110)
    heading = rng.uniform(0, 2 * math.pi) + rng.scale(0.03, 1.5) * rng.curve(length, rng.scale(6, 50)).numpy()
    points = np.stack([np.cos(heading), np.sin(heading)], 1).cumsum(0)
    points = (points - points.min(0) + 4) * FINER
    ink = np.zeros((points.max(0)[::-1] // FINER + 5).astype(int) * FINER, np.uint8)
    cv2.polylines(ink, [points.astype(np.int32)], False, 255, rng.size(2, 9))
    share = cv2.resize(ink, None, fx=1 / FINER, fy=1 / FINER, interpolation=cv2.INTER_AREA) / np.float32(255)
    if rng.chance(0.4):
        share *= (0.7 + 0.5 * rng.texture(1, len(share), share.shape[1], 4, 4)[0].numpy()).clip(0, 1)
    return cv2.GaussianBlur(share, (5, 5), rng.uniform(0.3, 1))


def _dash(rng: RandomGenerator) -> NDArray:
    """A short scratch along the film, which tapers."""
    length = rng.size(6, 70)
    y = np.linspace(-1, 1, length, dtype=np.float32)[:, None]
    x = np.arange(-8, 9, dtype=np.float32) + rng.uniform(-0.5, 0.5) + y * rng.gauss(0, 1)
    return (1 - y**2) ** rng.uniform(0.2, 1) * np.exp(-((x / rng.scale(0.6, 2.2)) ** 2))


def _soil(frame: NDArray, covered: NDArray, share: NDArray, middle: Sequence[float], ink: Ink) -> None:
    (luma, opacity), corner = ink, [round(at - side / 2) for at, side in zip(middle, share.shape, strict=True)]
    share = share[max(-corner[0], 0) :, max(-corner[1], 0) :]
    area = tuple(slice(max(at, 0), max(at, 0) + side) for at, side in zip(corner, share.shape, strict=True))
    pixels = frame[:, area[0], area[1]]
    share = share[: pixels.shape[1], : pixels.shape[2]]
    pixels += (np.array([luma, 0, 0], np.float32)[:, None, None] - pixels) * share * opacity
    covered[area] |= share > COVERING


def _dirt(frame: NDArray, covered: NDArray, rng: RandomGenerator, dark: float, scale: float) -> None:
    """One piece of dirt, or a spatter of like ones."""
    ink = rng.uniform(0, 0.2) if rng.chance(dark) else rng.uniform(0.7, 1), min(1, rng.scale(0.1, 1.7))
    middle, size = [rng.uniform(0, side) for side in covered.shape], scale * rng.scale(1.5, 12)
    [draw] = rng.choices(
        (lambda: _blob(rng, size * rng.scale(0.7, 1.4)), lambda: _dash(rng), lambda: _hair(rng)), (74, 14, 12)
    )
    if rng.chance(0.05):
        _soil(frame, covered, _blob(rng, rng.scale(14, 70)), middle, ink)
    elif rng.chance(0.04):
        # A bubble or a pit has a rim of the other shade.
        share = _blob(rng, rng.scale(5, 20))
        rim = cv2.morphologyEx(share, cv2.MORPH_GRADIENT, None)
        _soil(frame, covered, share, middle, ink)
        _soil(frame, covered, rim, [rng.gauss(at, 1) for at in middle], (1 - ink[0], ink[1] * rng.uniform(0.2, 0.8)))
    elif size < 8 and rng.chance(0.06):
        spread = [rng.scale(4, 20) for _ in "yx"]
        for _ in range(rng.size(3, 16)):
            _soil(frame, covered, draw(), list(map(rng.gauss, middle, spread)), ink)
    else:
        _soil(frame, covered, draw(), middle, ink)


def with_poles(still: Tensor, rng: RandomGenerator) -> Tensor:
    """A passage of one frame in bytes, with upright lines that look like scratches but belong to the scene."""
    frames = to_float(still)
    for _ in range(rng.size(4, 30)):
        _scratch(frames, torch.zeros_like(frames[:, 0], dtype=torch.bool), rng, pole=True)
    return to_bytes(frames)


def age(frames: Tensor, rng: RandomGenerator) -> Tensor:
    """Give (n, 3, height, width) YUV frames fading, grain and flicker, which are the film's own and no damage."""
    count, _, height, width = frames.shape
    frames = frames.clone()
    if rng.chance(0.4):
        frames[:, 0] = frames[:, 0] * (contrast := rng.uniform(0.4, 1)) + (1 - contrast) * rng.uniform(0.1, 0.7)
    if rng.chance(0.5):
        frames[:, 0] *= 1 + rng.scale(0.01, 0.1) * rng.normal(count, 1, 1)
    if rng.chance(0.35):
        patch = rng.scale(40, 160)
        frames[:, 0] *= 1 + rng.scale(0.01, 0.06) * rng.texture(count, height, width, patch, patch)
    if rng.chance(0.7):
        grain = rng.choice((1, rng.uniform(1, 3)))
        frames[:, 0] += rng.scale(0.003, 0.04) * rng.texture(count, height, width, grain, grain)
    return frames


def wear(frames: Tensor, rng: RandomGenerator, scratches: int, blotches: float) -> tuple[Tensor, Tensor]:
    """Add some scratches to a run of frames, and about `blotches` to each. Returns them and the damage's mask."""
    worn, covered = frames.clone(), torch.zeros_like(frames[:, 0], dtype=torch.bool)
    for _ in range(scratches):
        _scratch(worn, covered, rng)
    dark, scale = rng.choice((0.1, 0.5, 0.9)), rng.scale(0.7, 1.6)
    for frame, mask in zip(worn.numpy(), covered.numpy(), strict=True):
        for _ in range(round(blotches * rng.uniform(0, 2))):
            _dirt(frame, mask, rng, dark, scale)
    return worn, covered


def copied(lumas: NDArray, rng: RandomGenerator) -> NDArray:
    """The softness of a print or a scan of (n, height, width), which may have been sharpened again."""
    sigma, sharpening = rng.scale(0.4, 1.6), rng.choice((0, 0, rng.uniform(0.3, 1.2)))
    soft = [cv2.GaussianBlur(luma, (0, 0), sigma) for luma in lumas]
    return np.array([luma + sharpening * (luma - cv2.GaussianBlur(luma, (0, 0), 1.5 * sigma)) for luma in soft])


def woven(lumas: NDArray, rng: RandomGenerator) -> NDArray:
    """(version, frame, height, width) as an unsteady gate shows them. The dirt moves with the picture."""
    result, spread = np.empty_like(lumas), rng.scale(0.2, 2.5)
    for number in range(lumas.shape[1]):
        shift = np.array([[1, 0, rng.gauss(0, spread)], [0, 1, rng.gauss(0, spread)]])
        for source, target in zip(lumas[:, number], result[:, number], strict=True):
            cv2.warpAffine(source, shift, source.shape[::-1], target, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)
    return result


def transfer(count: int, rng: RandomGenerator) -> NDArray:
    """(video frame, film frame): the share that each has, in a transfer that may repeat or blend frames."""
    if rng.chance(0.6):
        return np.eye(count, dtype=np.float32)
    step = rng.choice((0.8, 0.8, 0.67, 0.6, 0.53, 0.5, 0.4, 0.96))
    times = np.arange(rng.random() * step, count - 1, step)
    exposure = rng.choice((1e-6, 1e-6, step, 1))
    return (0.5 + (0.5 - abs(times[:, None] - np.arange(count))) / exposure).clip(0, 1).astype(np.float32)
