"""A seeded simulator of worn film: line scratches, dirt, grain, flicker and repeated frames."""

import math

import torch
from torch import Tensor

from vstape.training.dice import Dice
from vstape.training.filtering import blur
from vstape.training.footage import to_bytes, to_float


def _scratch(frames: Tensor, covered: Tensor, dice: Dice, pole: bool = False) -> None:
    count, _, height, width = frames.shape
    life = dice.choice((1, 1, dice.size(2, 8), 2 * count))
    first = dice.randint(1 - life, count - 1) if life < count else 0
    x, thickness = dice.uniform(0, width), dice.scale(0.9, 5.2)
    slant = dice.choice((0, dice.gauss(0, 0.015), dice.gauss(0, 0.08)))
    wander = 0 if pole or dice.chance(0.1) else dice.scale(0.3, 4)
    bright, opacity = dice.chance(0.5), min(1, dice.scale(0.15, 1.6))
    colour = torch.tensor([dice.uniform(0.8, 1) if bright else dice.uniform(0, 0.15), 0, 0])[:, None, None]
    softness, broken, partial = dice.choice((0, 0.01, 1, 1, 2)), dice.chance(0.35), dice.chance(0.45)
    bend = dice.curve(height, dice.scale(40, 300)) * dice.choice((0, 0, 0.5, 2))
    partial = dice.chance(0.8) if pole else partial and wander > 0
    y = torch.arange(height)
    for number in range(max(first, 0), min(first + life, count)):
        x += dice.gauss(0, wander)
        centres = x + slant * (y - height / 2) + bend
        left, right = max(int(centres.min()) - 6, 0), min(int(centres.max()) + 7, width)
        if left >= right:
            continue
        along = (1 - dice.choice((0, 0.25)) * dice.curve(height, dice.scale(3, 60)).abs()).clamp(0, 1)
        if broken:
            along *= dice.curve(height, dice.scale(6, 60)) > dice.uniform(-1, 0)
        if partial:
            along *= (y - dice.uniform(0, height)).abs() < dice.scale(8, 300)
        inside = thickness / 2 - (torch.arange(left, right) - centres[:, None]).abs()
        share = (inside / max(softness, 0.01) + 0.5).clamp(0, 1) * along[:, None]
        frames[number, :, :, left:right].lerp_(colour, share * opacity)
        covered[number, :, left:right] |= share > 0.2


def _blotch(frame: Tensor, covered: Tensor, dice: Dice, dark: float) -> None:
    size = dice.scale(2, 17)
    reach = int(size) + 3
    y, x = dice.randrange(frame.shape[1]), dice.randrange(frame.shape[2])
    rows, columns = (
        slice(max(at - reach, 0), min(at + reach, end)) for at, end in zip((y, x), frame.shape[1:], strict=True)
    )
    dy, dx = torch.arange(rows.start, rows.stop)[:, None] - y, torch.arange(columns.start, columns.stop) - x
    angle, squash = dice.uniform(0, math.pi), dice.choice((1, 1, dice.scale(1, 4), size / 1.5))
    radius = torch.hypot(
        dx * math.cos(angle) + dy * math.sin(angle), (dy * math.cos(angle) - dx * math.sin(angle)) * squash
    )
    radius += dice.choice((0, 0.15)) * size * dice.texture(1, len(dy), len(dx), 4, 4)[0].abs()
    share = ((size / 2 - radius) / dice.choice((0.01, 1, 2)) + 0.5).clamp(0, 1)
    luma = dice.uniform(0, 0.2) if dice.chance(dark) else dice.uniform(0.75, 1)
    frame[:, rows, columns].lerp_(torch.tensor([luma, 0, 0])[:, None, None], share * min(1, dice.scale(0.13, 2)))
    covered[rows, columns] |= share > 0.2


def with_poles(still: Tensor, dice: Dice) -> Tensor:
    """A passage of one frame in bytes, with upright lines that look like scratches but belong to the scene."""
    frames = to_float(still)
    for _ in range(dice.size(4, 30)):
        _scratch(frames, torch.zeros_like(frames[:, 0], dtype=torch.bool), dice, pole=True)
    return to_bytes(frames)


def age(frames: Tensor, dice: Dice) -> Tensor:
    """Give (n, 3, height, width) YUV frames grain and flicker, which are the film's own and no damage."""
    count, _, height, width = frames.shape
    frames = frames.clone()
    if dice.chance(0.5):
        frames[:, 0] *= 1 + dice.scale(0.01, 0.1) * dice.normal(count, 1, 1)
    if dice.chance(0.25):
        frames[:, 0] *= 1 + dice.scale(0.01, 0.06) * dice.texture(count, height, width, 90, 90)
    if dice.chance(0.7):
        grain = dice.choice((1, dice.uniform(1, 3)))
        frames[:, 0] += dice.scale(0.004, 0.04) * dice.texture(count, height, width, grain, grain)
    return frames


def wear(frames: Tensor, dice: Dice, scratches: int, blotches: float) -> tuple[Tensor, Tensor]:
    """Add some scratches to a run of frames, and about `blotches` to each. Returns them and the damage's mask."""
    worn, covered = frames.clone(), torch.zeros_like(frames[:, 0], dtype=torch.bool)
    for _ in range(scratches):
        _scratch(worn, covered, dice)
    dark = dice.choice((0.1, 0.5, 0.9))
    for frame, mask in zip(worn, covered, strict=True):
        for _ in range(round(blotches * dice.uniform(0, 2))):
            _blotch(frame, mask, dice, dark)
    return worn, covered


def copied(frames: Tensor, dice: Dice) -> Tensor:
    """The softness of a print or a scan."""
    sigma = dice.uniform(0.4, 1.1)
    return blur(blur(frames, sigma), sigma, -2)
