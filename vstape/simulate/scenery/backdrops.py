"""What fills a shot: footage under a moving camera, water, cartoons, patterns, games and plain colour."""

import math
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.simulate.scenery.canvas import Canvas, sprite
from vstape.video.levels import SPANS, ZEROS


def footage(canvas: Canvas, rippling: bool = False) -> None:
    """Point a moving camera at a passage."""
    rng, height, width, times = canvas.rng, canvas.height, canvas.width, canvas.times
    clips = [passage for passage in canvas.passages if len(passage) > 1]
    passage = rng.choice(clips if clips and rng.chance(0.62) else canvas.passages).numpy()
    count, _, full_height, full_width = passage.shape
    start, span = min(times), max(max(times) - min(times), 1)
    step = min(rng.choice((1, 1, 1, 1, 2, 3)) * canvas.fields, (count - 1) / span)
    first, fits = rng.uniform(0, count - 1 - step * span), min(full_height / height, full_width / width)
    fixed = count > 1 and fits >= 1 and rng.chance(0.55)
    zoom = 1 if fixed else min(fits * 0.95, rng.scale(0.7, 1.7))
    centre = [
        whole / 2 + rng.uniform(-0.5, 0.5) * (whole - zoom * part) - 0.5
        for whole, part in ((full_width, width), (full_height, height))
    ]

    # Pan x, pan y, log zoom, roll and parallax: a steady drift, and the unsteadiness of a hand.
    units = np.array([1, rng.choice((0.4, 0.4, 1)), 0.001 * rng.chance(0.4), 0.0005 * rng.chance(0.4), rng.chance(0.6)])
    units *= not (fixed or rng.chance(0.12))
    drift = rng.scale(0.2, 14) * rng.normal(5).numpy() * units
    shake = np.stack([rng.curve(2 * math.ceil(span) + 2, rng.scale(3, 16)).numpy() for _ in units], 1) * units
    shake *= rng.choice((0, 0.3, 1)) * rng.scale(0.3, 5)
    depth = rng.texture(1, height, width, rng.scale(60, 300), rng.scale(100, 500))[0].mul(2).tanh().numpy()
    # The ground comes nearer, and so moves faster, below a horizon.
    ground = (np.linspace(-0.5, 0.5, height, dtype=np.float32) - rng.uniform(-0.5, 0.3)).clip(0)[:, None]
    depth = depth * rng.random() + rng.choice((0, 3)) * ground
    if rippling:
        ripples = rng.texture(4, height, width, rng.scale(2, 8), rng.scale(10, 60)).numpy() * rng.scale(1, 6)
        turning = rng.scale(0.2, 1.2)

    for index, time in enumerate(times):
        (y, x), rows, source = canvas.grid(index), canvas.rows(index), passage[round(first + step * (time - start))]
        if fixed and not rippling:
            left, top = (int(middle + 0.5 - side / 2) for middle, side in zip(centre, (width, height), strict=True))
            canvas.pixels[index] = source[:, top : top + height, left : left + width][:, rows]
            continue
        pan_x, pan_y, grow, roll, parallax = (drift * time + shake[round(2 * (time - start))]).tolist()
        scale = zoom * math.exp(grow)
        u = (centre[0] + pan_x + scale * x) + (scale * roll * y) + parallax / 2 * depth[rows]
        v = (centre[1] + pan_y + scale * y) - scale * roll * x
        if rippling:
            waves = ripples[:2, rows] * math.cos(turning * time) + ripples[2:, rows] * math.sin(turning * time)
            u, v = u + waves[0], v + waves[1]
        for plane, method in enumerate((cv2.INTER_CUBIC, cv2.INTER_LINEAR, cv2.INTER_LINEAR)):
            canvas.pixels[index, plane] = cv2.remap(source[plane], u, v, method, None, cv2.BORDER_REFLECT)
    canvas.pixels -= ZEROS
    canvas.pixels /= SPANS


def water(canvas: Canvas) -> None:
    footage(canvas, rippling=True)


def cartoon(canvas: Canvas) -> None:
    """Flat colours with dark outlines."""
    footage(canvas)
    levels, sigma, ink = canvas.rng.randint(3, 7), canvas.rng.scale(1.5, 5), canvas.rng.choice((0, 0.6, 1))
    for picture in canvas.pixels:
        for plane, steps in zip(picture, (levels, 4 * levels, 4 * levels), strict=True):
            plane[:] = np.rint(cv2.GaussianBlur(plane, (0, 0), sigma, sigmaY=sigma / canvas.fields) * steps) / steps
        picture[0] *= 1 - ink * (cv2.morphologyEx(picture[0], cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0)


def plain(canvas: Canvas) -> None:
    """Black, a colour or a gradient, as behind titles."""
    rng = canvas.rng
    top = canvas.colour(0.15) * rng.chance(0.6)
    bottom = top if rng.chance(0.6) else canvas.colour(0.15)
    canvas.pixels[:] = top + (bottom - top) * np.linspace(0, 1, canvas.pixels.shape[2])[:, None]


def pattern(canvas: Canvas) -> None:
    """Stripes, blinds, checks or rings, drifting and zooming, everywhere or in a window."""
    rng, colours = canvas.rng, (canvas.colour(), canvas.colour(0.1))
    period, hardness, kind = (
        rng.scale(3, 70),
        rng.choice((1, 1, 2, 6)),
        rng.choice(("lines", "lines", "checks", "rings")),
    )
    angle = rng.choice(
        (0, math.pi / 2, math.pi / 2, rng.gauss(math.pi / 2, 0.05), *(rng.uniform(0, math.pi) for _ in "abc"))
    )
    speed, zoom = rng.choice((0, 1, 1, 1)) * rng.sign() * rng.scale(0.2, 10), rng.choice((0, 0, rng.gauss(0, 0.01)))
    bias, area = rng.choice((0, 0, rng.uniform(-0.9, 0.9))), np.ones((canvas.height, canvas.width), np.float32)
    if rng.chance(0.5):
        footage(canvas)
        area = (rng.texture(1, *area.shape, 150, 250)[0].numpy() * 30).clip(0, 1)
    for index, time in enumerate(canvas.times):
        y, x = (axis * (1 + zoom * time) for axis in canvas.grid(index))
        along, across = x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)
        wave = np.sin(((np.hypot(x, y) if kind == "rings" else along) + speed * time) * (2 * math.pi / period))
        if kind == "checks":
            wave *= np.sin((across + speed * time / 2) * (2 * math.pi / period))
        shade = ((wave + bias) * hardness).clip(-1, 1) / 2 + 0.5
        canvas.blend(index, colours[0] + (colours[1] - colours[0]) * shade, area[canvas.rows(index)])


def pixel_art(canvas: Canvas, rows: int, columns: int) -> NDArray:
    """(3, height, width) of large square pixels in a few colours."""
    palette, size = (
        np.concatenate([canvas.colour(0.2) for _ in range(canvas.rng.randint(2, 4))], 1),
        canvas.rng.randint(2, 6),
    )
    picks = (canvas.rng.unit(rows, columns).numpy() * palette.shape[1]).astype(int)
    return palette[:, picks, 0].repeat(size, 1).repeat(size, 2)


def _scrolled(top: int, speed: float, rise: float, time: float) -> tuple[int, int]:
    return round(speed * time), top + round(rise * time)


def game(canvas: Canvas) -> None:
    """Bands of tiles that scroll at their own speeds."""
    rng = canvas.rng
    plain(canvas)
    for _ in range(rng.randint(1, 3)):
        tile = pixel_art(canvas, rng.size(2, 16), rng.size(4, 32))
        tiles = np.tile(tile, (1, rng.size(1, 6), 1))
        layer = sprite(tiles, np.ones(tiles.shape[1:]), 0)
        top, speed, rise = (
            rng.randrange(canvas.height),
            rng.sign() * rng.size(1, 16),
            rng.choice((0, 0, 0, rng.randint(-8, 8))),
        )
        canvas.paste(layer, partial(_scrolled, top, speed, rise), "xy" if rise else "x")


def snow(canvas: Canvas) -> None:
    """Blank tape. Its snow hides no picture, and is to be left alone."""
    rng, (count, _, height, width) = canvas.rng, canvas.pixels.shape
    grain = rng.texture(count, height, width, 1, rng.choice((1, 1, 2, 5))).numpy()
    grain = grain if rng.chance(0.6) else np.tanh(grain) * 1.4
    canvas.pixels[:, 0], canvas.pixels[:, 1:] = rng.uniform(0.3, 0.6) + rng.uniform(0.1, 0.4) * grain, 0


BACKDROPS = {footage: 68, water: 4, cartoon: 4, plain: 9, pattern: 9, game: 6}
"""With how often each is drawn."""
