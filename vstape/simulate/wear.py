"""A seeded simulator of worn film: line scratches, dirt, grain, flicker and repeated frames."""

import math

import torch
from torch import Tensor

from vstape.simulate.filtering import blur
from vstape.simulate.randomness import RandomGenerator
from vstape.video.levels import to_bytes, to_float


def _scratch(frames: Tensor, covered: Tensor, rng: RandomGenerator, pole: bool = False) -> None:
    count, _, height, width = frames.shape
    life = rng.choice((1, 1, rng.size(2, 8), 2 * count))
    first = rng.randint(1 - life, count - 1) if life < count else 0
    x, thickness = rng.uniform(0, width), rng.scale(0.9, 5.2)
    slant = rng.choice((0, rng.gauss(0, 0.015), rng.gauss(0, 0.08)))
    wander = 0 if pole or rng.chance(0.1) else rng.scale(0.3, 4)
    bright, opacity = rng.chance(0.5), min(1, rng.scale(0.15, 1.6))
    colour = torch.tensor([rng.uniform(0.8, 1) if bright else rng.uniform(0, 0.15), 0, 0])[:, None, None]
    softness, broken, partial = rng.choice((0, 0.01, 1, 1, 2)), rng.chance(0.35), rng.chance(0.45)
    bend = rng.curve(height, rng.scale(40, 300)) * rng.choice((0, 0, 0.5, 2))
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
        covered[number, :, left:right] |= share > 0.2


def _blotch(frame: Tensor, covered: Tensor, rng: RandomGenerator, dark: float) -> None:
    size = rng.scale(2, 17)
    reach = int(size) + 3
    y, x = rng.randrange(frame.shape[1]), rng.randrange(frame.shape[2])
    rows, columns = (
        slice(max(at - reach, 0), min(at + reach, end)) for at, end in zip((y, x), frame.shape[1:], strict=True)
    )
    dy, dx = torch.arange(rows.start, rows.stop)[:, None] - y, torch.arange(columns.start, columns.stop) - x
    angle, squash = rng.uniform(0, math.pi), rng.choice((1, 1, rng.scale(1, 4), size / 1.5))
    radius = torch.hypot(
        dx * math.cos(angle) + dy * math.sin(angle), (dy * math.cos(angle) - dx * math.sin(angle)) * squash
    )
    radius += rng.choice((0, 0.15)) * size * rng.texture(1, len(dy), len(dx), 4, 4)[0].abs()
    share = ((size / 2 - radius) / rng.choice((0.01, 1, 2)) + 0.5).clamp(0, 1)
    luma = rng.uniform(0, 0.2) if rng.chance(dark) else rng.uniform(0.75, 1)
    frame[:, rows, columns].lerp_(torch.tensor([luma, 0, 0])[:, None, None], share * min(1, rng.scale(0.13, 2)))
    covered[rows, columns] |= share > 0.2


def with_poles(still: Tensor, rng: RandomGenerator) -> Tensor:
    """A passage of one frame in bytes, with upright lines that look like scratches but belong to the scene."""
    frames = to_float(still)
    for _ in range(rng.size(4, 30)):
        _scratch(frames, torch.zeros_like(frames[:, 0], dtype=torch.bool), rng, pole=True)
    return to_bytes(frames)


def age(frames: Tensor, rng: RandomGenerator) -> Tensor:
    """Give (n, 3, height, width) YUV frames grain and flicker, which are the film's own and no damage."""
    count, _, height, width = frames.shape
    frames = frames.clone()
    if rng.chance(0.5):
        frames[:, 0] *= 1 + rng.scale(0.01, 0.1) * rng.normal(count, 1, 1)
    if rng.chance(0.25):
        frames[:, 0] *= 1 + rng.scale(0.01, 0.06) * rng.texture(count, height, width, 90, 90)
    if rng.chance(0.7):
        grain = rng.choice((1, rng.uniform(1, 3)))
        frames[:, 0] += rng.scale(0.004, 0.04) * rng.texture(count, height, width, grain, grain)
    return frames


def wear(frames: Tensor, rng: RandomGenerator, scratches: int, blotches: float) -> tuple[Tensor, Tensor]:
    """Add some scratches to a run of frames, and about `blotches` to each. Returns them and the damage's mask."""
    worn, covered = frames.clone(), torch.zeros_like(frames[:, 0], dtype=torch.bool)
    for _ in range(scratches):
        _scratch(worn, covered, rng)
    dark = rng.choice((0.1, 0.5, 0.9))
    for frame, mask in zip(worn, covered, strict=True):
        for _ in range(round(blotches * rng.uniform(0, 2))):
            _blotch(frame, mask, rng, dark)
    return worn, covered


def copied(frames: Tensor, rng: RandomGenerator) -> Tensor:
    """The softness of a print or a scan."""
    sigma = rng.uniform(0.4, 1.1)
    return blur(blur(frames, sigma), sigma, -2)
