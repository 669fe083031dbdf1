"""Synthetic film scans, with their sprocket holes known."""

import string
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from vstape.film.sprockets.gauges import GAUGES
from vstape.film.sprockets.layout import Layout
from vstape.simulate.filtering import blur
from vstape.simulate.randomness import RandomGenerator


class Scan(NamedTuple):
    luma: Tensor
    holes: Tensor
    """How much of each pixel is hole."""
    gauge: str
    picture: tuple[float, ...]
    """The exposed picture's left, top, right and bottom, in pixels."""


def _box(x: Tensor, y: Tensor, size: tuple[float, float], corner: float, pixel: float) -> Tensor:
    """Coverage of a rounded rectangle centred on the origin."""
    dx, dy = x.abs() - size[0] / 2 + corner, y.abs() - size[1] / 2 + corner
    outside = torch.hypot(dx.clamp(min=0), dy.clamp(min=0)) + torch.maximum(dx, dy).clamp(max=0) - corner
    return (0.5 - outside / pixel).clamp(0, 1)


def _view(name: str, double: bool, rng: RandomGenerator, aspect: float) -> tuple[float, float, float]:
    """The left and top of what the scanner sees, from the middle of a frame, and its height."""
    gauge = GAUGES[name]
    if name == "9.5mm":
        height = gauge.pitch - gauge.hole[1] + (rng.uniform(0.1, 0.55) if rng.chance(0.7) else rng.uniform(0.7, 3.5))
        slack = min(0.4, (height - gauge.pitch + gauge.hole[1]) / 2 - 0.035)
        return rng.uniform(-0.4, 0.4) - height * aspect / 2, rng.uniform(-slack, slack) - height / 2, height
    height = gauge.pitch * (rng.uniform(1.03, 1.35) if rng.chance(0.9) else rng.uniform(1.35, 1.6))
    strip = height * rng.uniform(0.009, 0.04)
    shown = strip if rng.chance(0.3) else rng.uniform(strip, gauge.hole[0] + 1.2)
    height = max(height, (shown + gauge.inset + (gauge.inset + 0.1 if double else gauge.aperture[0] / 2)) / aspect)
    if double and rng.chance(0.5):
        shown = height * aspect - 2 * gauge.inset - strip
    shown = max(shown, strip)
    slack = (height - gauge.pitch) * 0.4 + 0.02 * height
    return -gauge.inset - shown, rng.uniform(-slack, slack) - height / 2, height


def _print(rng: RandomGenerator, size: tuple[int, int], x: float, letter: float) -> Tensor:
    """Lettering that runs along the film, centred on column `x`."""
    image = Image.new("L", size)
    text = "".join(rng.choices(string.ascii_uppercase + string.digits + "    ", k=24))
    font = ImageFont.load_default(max(letter, 4))
    ImageDraw.Draw(image).text(
        (-rng.uniform(0, 40), x), text, 255, font, "lm", stroke_width=rng.choice((0, letter / 30))
    )
    return torch.from_numpy(np.array(image)).T / 255


def _fitted(picture: Tensor, x: Tensor, y: Tensor) -> Tensor:
    grid = torch.stack(torch.broadcast_tensors(x, y), -1)[None]
    return F.grid_sample(picture[None, None], grid, padding_mode="reflection", align_corners=False)[0, 0]


def scan(
    picture: Tensor,
    rng: RandomGenerator,
    size: tuple[int, int],
    name: str,
    weave: tuple[float, float] = (0, 0),
    given: tuple[Tensor, Layout] | None = None,
    grain: RandomGenerator | None = None,
) -> Scan:
    """Put a luma picture on film and scan it.

    Args:
        weave: How far the film lies right of and below its usual place, in pixels.
        given: A mask to use in place of the gauge's own holes, and its layout.
        grain: Draws the grain and noise in place of `rng`, so that they differ between frames of one film.
    """
    gauge, (rows, columns) = GAUGES[name], size
    aspect = rng.choice((4 / 3, 4 / 3, 1.25, 1.5, 16 / 9)) if name == "16mm" else rng.choice((4 / 3, 4 / 3, 1.25, 1.5))
    aspect = aspect if rng.chance(0.5) and size[0] < 300 else columns / rows
    double = name == "16mm" and rng.chance(0.55)
    left, top, height = _view(name, double, rng, aspect)
    if given:
        window, double = given[1].window, len(given[1].members) > 2
        scale = gauge.aperture[1] / window[3]
        (left, top), height = (-(window[:2] + window[2:] / 2) * scale).tolist(), float(rows * scale)
    pixel, wide = height / rows, height * aspect / columns
    x = left + (torch.arange(columns) + 0.5 - weave[0]) * wide
    y = top + (torch.arange(rows)[:, None] + 0.5 - weave[1]) * pixel
    tilt = rng.gauss(0, 0.004)
    x, y = x + tilt * y, y - tilt * x

    def repeated(offset: float) -> Tensor:
        return (y - offset + gauge.pitch / 2) % gauge.pitch - gauge.pitch / 2

    light = rng.choice((1.0, rng.uniform(0.85, 1), rng.uniform(0.5, 1)))
    base = light * rng.choice((rng.uniform(0, 0.1), rng.uniform(0, 0.25), rng.uniform(0, 0.7), rng.uniform(0.8, 0.92)))
    lower = rng.gauss(0, rng.choice((0.02, 0.02, 0.06)) * gauge.pitch)
    within = repeated(lower)
    exposed = _fitted(picture, x / gauge.camera[0] * 2, within / gauge.camera[1] * 2)
    exposed = (exposed * rng.choice((1, 1, rng.uniform(0.15, 1), rng.uniform(1, 2)))).clamp(0, 1)
    exposed = (exposed + rng.choice((0, 0.15)) * rng.random()).clamp(max=rng.uniform(0.85, 0.98)) * light
    # Some cameras expose the film between the holes as well.
    spill = rng.choice((0, 0, 0, rng.uniform(0, 2.5)))
    gate = gauge.camera[0] + spill + rng.uniform(-0.1, 0.3), gauge.camera[1] + rng.uniform(-0.15, 0.15)
    aside = spill / 2 + rng.gauss(0, 0.1)
    frame = _box(
        x + aside,
        within,
        gate,
        rng.choice((0, rng.uniform(0.05, 0.5))),
        pixel * rng.uniform(1, 3),
    )
    luma = torch.full(size, base)
    if base < 0.3 and rng.chance(0.15):
        luma += (x.abs() < gate[0] / 2) * light * rng.uniform(0.2, 0.6)
    luma = luma.lerp(exposed, frame)

    column = -gauge.inset - gauge.hole[0] / 2
    if name != "9.5mm" and rng.chance(0.4):
        letters = _print(rng, size, (column - left) / wide + weave[0], rng.uniform(0.6, 1.3) * gauge.hole[0] / pixel)
        luma = luma.lerp(
            torch.tensor(light * (rng.uniform(0.3, 0.97) if base < 0.5 else 0.1)), letters.roll(round(weave[1]), 0)
        )
    if name == "16mm" and not double and rng.chance(0.5):
        swing = 0.45 + 0.25 * rng.curve(rows, rng.scale(1, 6))[:, None]
        luma = luma.lerp(
            torch.tensor(light * rng.uniform(0.6, 0.95)), (((swing - (x - 6.4).abs()) / pixel).clamp(0, 1))
        )
    edge = (
        -gauge.film / 2
        if name in ("16mm", "9.5mm")
        else -gauge.inset - gauge.hole[0] - (0.9 if name == "8mm" else 0.51)
    )
    beyond = ((edge - x) / pixel).clamp(0, 1) + ((x - edge - gauge.film) / pixel).clamp(0, 1)
    luma = luma.lerp(torch.tensor(rng.choice((light, 0.0, 0.0))), beyond)

    shape = gauge.hole[0] * rng.uniform(0.96, 1.05), gauge.hole[1] * rng.uniform(0.96, 1.05)
    corner = rng.uniform(0.08, 0.2) if name == "super8" else rng.uniform(0.15, 0.4)
    corner *= rng.choice((1, 1, 1, rng.random() ** 2))
    along = repeated(0 if name == "super8" else gauge.pitch / 2)
    if given:
        holes = given[0]
    else:
        wear = rng.choice((0, 0.02)) * rng.texture(1, rows, columns, rows / 20, rows / 6)[0]
        wear = wear.roll((round(weave[1]), round(weave[0])), (0, 1))
        holes = _box((-x.abs() if double else x) - column + wear, along + wear, shape, corner, pixel)
        if rng.chance(0.2):
            # The scanner's gate shades a sliver along the border.
            rim = torch.minimum(torch.arange(rows) + 1, rows - torch.arange(rows))[:, None] / rows * 200
            holes *= (rim - rng.uniform(0.5, 1.5) - rng.uniform(-1, 1) * x).clamp(0, 1).maximum((rim - 1.3).clamp(0, 1))
        if rng.chance(0.15):
            # A print carries the image of its negative's holes, a little out of place.
            ghost = _box(x - column - rng.uniform(-0.3, 0.3), along - rng.uniform(-0.2, 0.2), shape, corner, 3 * pixel)
            luma = luma.lerp(torch.tensor(light * rng.uniform(0, 0.7)), ghost)
    if rng.chance(0.3):
        spread = rows * rng.uniform(0.004, 0.012)
        luma += rng.uniform(0, 0.5) * (light - luma) * blur(blur(holes[None], spread), spread, -2)[0]
    strength = rng.choice((0, 1, 1)) * rng.scale(0.003, 0.03)
    luma += strength * (grain or rng).texture(1, rows, columns, *[max(1, rows / 400)] * 2)[0]
    middle, half = np.array([-aside - left, lower - top]), np.minimum(gate, (np.inf, gauge.pitch)) / 2
    corners = np.array([middle - half, middle + half])
    corners[:, 0] = corners[:, 0].clip(edge - left, edge + gauge.film - left)
    corners = corners / (wide, pixel) + weave
    luma = develop(luma.lerp(torch.tensor(light), holes), rng, grain)
    return Scan(luma, holes, name, tuple(corners.ravel().tolist()))


def develop(luma: Tensor, rng: RandomGenerator, noise: RandomGenerator | None = None) -> Tensor:
    """The scanner's optics and noise, and the inversion of a negative."""
    rows, columns = luma.shape
    softness = max(0.3, rows / 720 * rng.scale(0.5, 2))
    luma = blur(blur(luma[None], softness), softness, -2)[0]
    luma = luma * (1 + rng.choice((0, 0.02)) * rng.texture(1, rows, columns, rows / 2, columns / 2)[0])
    luma = (luma + rng.choice((0, 0.3, 1)) * rng.scale(0.001, 0.01) * (noise or rng).normal(rows, columns)).clamp(0, 1)
    luma = (luma * 219).round() / 219
    return 1 - luma if rng.chance(0.15) else luma
