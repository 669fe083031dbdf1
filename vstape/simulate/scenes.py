"""Clean training scenes: footage with the motion, graphics and look of video that it lacks."""

import math
import string

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from vstape.simulate.filtering import blur, turn_hue
from vstape.simulate.randomness import RandomGenerator
from vstape.video.levels import to_float


def _film(passage: Tensor, rng: RandomGenerator, times: list[float], size: tuple[int, int], fields: int) -> Tensor:
    """Point a moving camera at a passage. Each time gives one field's lines, or a whole frame."""
    height, width = size
    count, _, full_height, full_width = passage.shape
    step = min(rng.choice((1, 1, 1, 2, 3)) * fields, (count - 1) / max(times[-1], 1))
    first = rng.uniform(0, count - 1 - step * times[-1])
    fits = min(full_height / height, full_width / width)
    still = count > 1 and fits >= 1 and rng.chance(0.6)
    zoom = 1 if still else min(fits * 0.95, rng.scale(0.85, 1.7))
    centre = [
        rng.uniform(-0.5, 0.5) * (whole - zoom * part) for whole, part in ((full_width, width), (full_height, height))
    ]

    speed = 0 if rng.chance(0.12) else rng.scale(0.2, 12)
    # Pan x, pan y, log zoom, roll and parallax: a steady drift, and the unsteadiness of a hand.
    units = torch.tensor([1, 0.4, 0.001 * rng.chance(0.4), 0.0005 * rng.chance(0.4), rng.chance(0.6)])
    drift = speed * rng.normal(5) * units
    shake = torch.stack([rng.curve(2 * math.ceil(times[-1]) + 1, rng.scale(3, 16)) for _ in units], 1)
    shake *= units * rng.choice((0, 0.3, 1)) * rng.scale(0.3, 5)
    depth = rng.texture(1, height, width, rng.scale(60, 300), rng.scale(100, 500))[0].mul(2).tanh()
    y, x = torch.arange(height)[:, None] - (height - 1) / 2, torch.arange(width) - (width - 1) / 2
    # The ground comes nearer, and so moves faster, below a horizon.
    depth = depth * rng.random() + rng.choice((0, 3)) * (y / height - rng.uniform(-0.5, 0.3)).clamp(min=0)

    frames = torch.empty(len(times) // fields, 3, height, width)
    for i, time in enumerate(times):
        source, rows = passage[round(first + step * time)], slice(i % fields, None, fields)
        if still:
            left, top = int(centre[0] + (full_width - width) / 2), int(centre[1] + (full_height - height) / 2)
            frames[i // fields, :, rows] = to_float(source[:, top : top + height, left : left + width][:, rows])
            continue
        pan_x, pan_y, grow, roll, parallax = (drift * (time - times[-1] / 2) + shake[round(2 * time)]).tolist()
        scale = zoom * math.exp(grow)
        u = centre[0] + pan_x + scale * (x + roll * y[rows]) + parallax * 0.5 * depth[rows]
        v = centre[1] + pan_y + scale * (y[rows] - roll * x)
        grid = torch.stack([u * (2 / full_width), v * (2 / full_height)], -1)[None]
        frames[i // fields, :, rows] = F.grid_sample(to_float(source)[None], grid, "bicubic", "reflection", False)[0]
    return frames


def _colour(rng: RandomGenerator) -> Tensor:
    saturation = rng.choice((0, 0.3))
    luma = rng.choice((0.0, 1.0, 1.0, rng.random()))
    return torch.tensor([luma, saturation * rng.uniform(-1, 1), saturation * rng.uniform(-1, 1)])[:, None, None]


def _sprite(passages: list[Tensor], rng: RandomGenerator, width: int) -> tuple[Tensor, Tensor]:
    """The colours and opacity of a title, a ruled line, a ball or a piece of other footage."""
    kind = rng.random()
    if kind < 0.3:
        font = ImageFont.load_default(rng.size(10, 48))
        text = "".join(rng.choices(string.ascii_letters + string.digits + "  -_=.:", k=rng.randint(4, 30)))
        image = Image.new("L", (int(font.getlength(text)) + 4, int(font.getbbox(text)[3]) + 4))
        ImageDraw.Draw(image).text((2, 0), text, 255, font, stroke_width=rng.choice((0, 0, 1)))
        return _colour(rng), torch.from_numpy(np.array(image)) / 255
    if kind < 0.45:
        rule = torch.ones(rng.size(1, 4), rng.size(20, width))
        rules = F.pad(rule, (1, 1, 1, rng.size(1, 20))).repeat(rng.size(1, 6), 1)
        return _colour(rng), rules.T if rng.chance(0.2) else rules
    tall = rng.size(5, 24) if kind < 0.7 else rng.size(24, 220)
    wide = max(5, int(tall * rng.scale(0.5, 2)))
    radius = torch.hypot(torch.linspace(-1.2, 1.2, tall)[:, None], torch.linspace(-1.2, 1.2, wide))
    if kind < 0.7:
        return _colour(rng), ((1 - radius) * tall / rng.uniform(2, 6) + 0.5).clamp(0, 1)
    other = rng.choice(passages)[0]
    tall, wide = min(tall, other.shape[1]), min(wide, other.shape[2])
    top, left = rng.randint(0, other.shape[1] - tall), rng.randint(0, other.shape[2] - wide)
    outline = radius[:tall, :wide] + 0.15 * rng.texture(1, tall, wide, tall / 4, wide / 4)[0].abs()
    return to_float(other[:, top : top + tall, left : left + wide]), ((1 - outline) * tall / 3).clamp(0, 1)


def _paste(
    frames: Tensor, sprite: tuple[Tensor, Tensor], rng: RandomGenerator, times: list[float], fields: int
) -> None:
    colours, opacity = sprite
    layer = F.pad(torch.cat([colours * opacity, opacity[None]]), (1, 1, 1, 1))
    tall, wide = layer.shape[1] - 1, layer.shape[2] - 1
    height, width = frames.shape[-2:]
    middle = torch.tensor([rng.uniform(0, width) - wide / 2, rng.uniform(0, height) - tall / 2])
    speed = rng.scale(1, 30) if min(tall, wide) * 3 > max(tall, wide) else rng.choice((0, 0, rng.scale(0.3, 8)))
    velocity, pull = speed * rng.normal(2), speed * 0.1 * rng.normal(2)
    for i, time in enumerate(times):
        time -= times[-1] / 2
        x, y = (middle + velocity * time + pull * time**2).tolist() if speed else middle.round().tolist()
        left, top = math.floor(x), math.floor(y)
        moved = layer[:, :, 1:].lerp(layer[:, :, :-1], x - left)
        moved = moved[:, 1:].lerp(moved[:, :-1], y - top)
        x0, x1, y0, y1 = max(left, 0), min(left + wide, width), max(top, 0), min(top + tall, height)
        y0 += (i - y0) % fields
        if x0 < x1 and y0 < y1:
            part = moved[:, y0 - top : y1 - top : fields, x0 - left : x1 - left]
            frames[i // fields, :, y0:y1:fields, x0:x1].mul_(1 - part[3]).add_(part[:3])


def _grade(frames: Tensor, rng: RandomGenerator) -> None:
    """Vary the light and colour, with the odd flash or fade."""
    luma, chroma = frames[:, :1], frames[:, 1:]
    luma.sub_(0.45).mul_(rng.uniform(0.75, 1.35)).add_(rng.uniform(0.35, 0.55))
    if rng.chance(0.5):
        chroma.copy_(turn_hue(chroma, torch.tensor(rng.uniform(0, 2 * math.pi))))
    chroma.mul_(0 if rng.chance(0.07) else rng.scale(0.6, 1.6))
    if rng.chance(0.08):
        frames *= torch.linspace(rng.uniform(0, 0.7), 1, len(frames))[:, None, None, None]
    if rng.chance(0.12):
        flash = rng.randrange(len(frames))
        luma[flash].mul_(rng.uniform(1, 1.8)).add_(rng.uniform(0, 0.3))
    luma.clamp_(0, 1.04)
    chroma.clamp_(-0.5, 0.5)


def _record(frames: Tensor, rng: RandomGenerator) -> None:
    """What a sound tape does to a picture: soft luma with ringing, smeared chroma and black at the sides."""
    width = frames.shape[-1]
    if rng.chance(0.35):
        frames[..., : rng.randint(0, 16)] = 0
        frames[..., width - rng.randint(0, 16) :] = 0
    if rng.chance(0.08):
        bar = rng.randint(1, frames.shape[-2] // 6)
        frames[..., :bar, :] = frames[..., -bar:, :] = 0
    if rng.chance(0.3):
        soft = blur(frames[:, :1], rng.uniform(0.6, 1.8))
        frames[:, :1] = soft + rng.uniform(0, 1) * (soft - blur(soft, 2))
        frames[:, 1:] = blur(frames[:, 1:], rng.uniform(1, 4))
    elif rng.chance(0.3):
        frames[:, :1] += rng.uniform(0.2, 1) * (frames[:, :1] - blur(blur(frames[:, :1], 0.8), 0.8, -2))


def _times(rng: RandomGenerator, count: int, fields: int) -> list[float]:
    """When each field was shot. Film and cartoons hold their frames, and captures drop some."""
    times = [i / fields for i in range(count * fields)]
    if rng.chance(0.14):
        rate, phase = rng.choice((0.5, 0.5, 0.4, 0.8) if fields == 1 else (1, 1, 0.8, 0.5)), rng.random()
        return [math.floor(time * rate + phase) / rate for time in times]
    dropped = rng.randrange(count) if rng.chance(0.05) else count
    return [time + (time >= dropped) for time in times]


def _bob(frames: Tensor, rng: RandomGenerator) -> None:
    """Keep one field of each frame, by turns, and fill in the other."""
    sharpness = rng.choice((0, 1 / 16, 1 / 8))
    for i, frame in enumerate(frames):
        y = F.pad(frame[None], (0, 0, 3, 3), mode="reflect")[0]
        filled = (y[:, 2:-4] + y[:, 4:-2]) * (0.5 + sharpness) - (y[:, :-6] + y[:, 6:]) * sharpness
        frame[:, i % 2 :: 2] = filled[:, i % 2 :: 2]


def scene(passages: list[Tensor], rng: RandomGenerator, count: int, size: tuple[int, int], interlaced: bool) -> Tensor:
    """Make `count` consecutive clean YUV frames, (count, 3, height, width)."""
    fields = 2 if interlaced else 1
    times, separated = _times(rng, count, fields), not interlaced and count > 1 and rng.chance(0.08)
    clips = [passage for passage in passages if len(passage) > 1]
    passage = rng.choice(clips if clips and rng.chance(0.6) else passages)
    frames = _film(passage, rng, times, (size[0] * (1 + separated), size[1]), fields)
    for _ in range(rng.choice((0, 1, 2, 4, 7))):
        _paste(frames, _sprite(passages, rng, size[1]), rng, times, fields)
    if separated:
        frames = torch.stack([frame[:, i % 2 :: 2] for i, frame in enumerate(frames)])
    elif not interlaced and count > 1 and rng.chance(0.08):
        _bob(frames, rng)
    _grade(frames, rng)
    _record(frames, rng)
    # Reversing time also gives the other field order.
    return frames.flip([axis for axis in (0, 3) if rng.chance(0.5)])
