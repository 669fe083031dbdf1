"""Things in front of a backdrop that look like damage: text, rules, shots, balls and falling snow."""

import math
import string

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.simulate.randomness import RandomGenerator
from vstape.simulate.scenery.backdrops import pixel_art
from vstape.simulate.scenery.canvas import Canvas, Path, sprite
from vstape.simulate.scenery.drawings import SUBPIXEL_BITS, figure, wires
from vstape.video.levels import SPANS, ZEROS

ALPHABETS = string.ascii_lowercase, string.ascii_uppercase, string.digits + ".:", "-_=~.*|/+"


def _words(rng: RandomGenerator, count: int) -> str:
    words = []
    for alphabet in rng.choices(ALPHABETS, (3, 3, 2, 2), k=count):
        words.append("".join(rng.choices(rng.choice(alphabet) if alphabet[0] == "-" else alphabet, k=rng.size(1, 12))))
    return (" " * rng.size(1, 3)).join(words)


class _Lettering:
    def __init__(self, canvas: Canvas) -> None:
        rng = canvas.rng
        self.font, self.size = cv2.FontFace(rng.choice(("sans", "sans", "italic"))), rng.size(10, 56)
        self.weight, self.coarse = rng.choice((300, 400, 400, 600, 800)), rng.choice((1, 1, 1, 2, 3))
        self.colour, self.outline, self.squeeze = canvas.colour(0.7), rng.choice((0, 0, 3, 5)), rng.scale(0.7, 1.4)

    def __call__(self, lines: list[str], spacing: float = 1.4) -> NDArray:
        size = max(self.size // self.coarse, 8)
        ink = np.zeros((round(size * spacing * len(lines)) + size // 2, size * max(map(len, lines)) + 8), np.uint8)
        for number, line in enumerate(lines):
            cv2.putText(ink, line, (4, round(size * (1.1 + spacing * number))), 255, self.font, size, self.weight)
        ink = ink[:, : np.flatnonzero(ink.any(0)).max(initial=0) + size]
        if self.coarse > 1:
            ink = (ink > 90).repeat(self.coarse, 0).repeat(self.coarse, 1).astype(np.uint8) * 255
        opacity = cv2.resize(ink, None, fx=self.squeeze, fy=1).astype(np.float32) / 255
        if not self.outline:
            return sprite(self.colour, opacity)
        return sprite(self.colour * opacity, cv2.dilate(opacity, np.ones((self.outline, self.outline))))


def _path(canvas: Canvas, layer: NDArray, velocity: NDArray, pull: float = 0) -> Path:
    rng, (tall, wide, _) = canvas.rng, layer.shape
    middle = np.array([rng.randrange(canvas.width) - wide // 2, rng.randrange(canvas.height) - tall // 2])
    acceleration, whole = pull * rng.normal(2).numpy(), rng.chance(0.4)
    bounce, kick = rng.uniform(-1, 1), velocity * rng.choice((0, 0, -2)) * rng.unit(2).numpy().round() * bool(pull)

    def place(time: float) -> list[float]:
        position = middle + velocity * time + acceleration * time**2 + kick * max(time - bounce, 0)
        return (position.round() if whole else position).tolist()

    return place


def _blinking(canvas: Canvas) -> list[bool] | None:
    """Graphics come and go, but last more than a frame."""
    if canvas.rng.chance(0.65):
        return None
    period, phase = canvas.rng.size(2 * canvas.fields, 30), canvas.rng.randrange(60)
    return [(index + phase) // period % 2 == 0 for index in range(len(canvas.times))]


def _drift(canvas: Canvas, still: float, fastest: float) -> NDArray:
    rng = canvas.rng
    direction = np.array(rng.choice(((1, 0), (0, 1), (rng.gauss(), rng.gauss()))))
    return direction * rng.sign() * rng.scale(0.3, fastest) * (not rng.chance(still))


def title(canvas: Canvas) -> None:
    layer = _Lettering(canvas)([_words(canvas.rng, canvas.rng.size(1, 5)) for _ in range(canvas.rng.size(1, 3))])
    canvas.paste(layer, _path(canvas, layer, _drift(canvas, 0.5, 30)), shown=_blinking(canvas))


def counter(canvas: Canvas) -> None:
    """A timecode or score, whose last digits change in every frame or field."""
    rng, write = canvas.rng, _Lettering(canvas)
    place, start, held = (
        (rng.randrange(canvas.width) - 60, rng.randrange(canvas.height)),
        rng.randrange(10**6),
        rng.size(1, 4),
    )
    for index in range(len(canvas.times)):
        canvas.stamp(index, write([f"0:{(start + index // held) / 100:07.2f}"]), place)


def ticker(canvas: Canvas) -> None:
    rng = canvas.rng
    layer = _Lettering(canvas)([_words(rng, 12)])
    path = _path(canvas, layer, np.array([rng.sign() * rng.scale(1, 30), 0]))
    if rng.chance(0.7):
        band = sprite(canvas.colour(0.1), np.full((len(layer) + rng.randint(0, 12), 8), rng.choice((1, 1, 0.6))), 0)
        canvas.paste(band, lambda _: (0, round(path(0)[1])), "x")
    canvas.paste(layer, path, "x")


def credits(canvas: Canvas) -> None:
    rng = canvas.rng
    layer = _Lettering(canvas)([_words(rng, rng.size(1, 6)) for _ in range(rng.size(1, 7))], rng.uniform(1.2, 2.6))
    canvas.paste(layer, _path(canvas, layer, np.array([0, rng.sign() * rng.scale(0.7, 20)])), "y")


def rules(canvas: Canvas) -> None:
    """Ruled lines, bars, dashes and boxes."""
    rng = canvas.rng
    rule = np.ones((rng.size(1, 10), rng.size(8, 2 * canvas.width)))
    if rng.chance(0.25):
        rule *= np.arange(rule.shape[1]) // rng.size(2, 30) % 2
    opacity = np.tile(np.pad(rule, ((0, rng.size(1, 30)), (0, 0))), (rng.size(1, 6), 1))
    layer = sprite(canvas.colour(0.6), (opacity.T if rng.chance(0.15) else opacity) * rng.choice((1, 1, 0.5)))
    canvas.paste(layer, _path(canvas, layer, _drift(canvas, 0.45, 16)), shown=_blinking(canvas))


def projectiles(canvas: Canvas) -> None:
    """Balls, a game's shots and its characters, alone or in a stream."""
    rng, kind = canvas.rng, canvas.rng.random()
    if kind < 0.4:
        layer = sprite(canvas.colour(0.7), np.ones((rng.size(2, 10), rng.size(3, 50))))
    elif kind < 0.75:
        tall = rng.size(4, 26)
        radius = np.hypot(
            np.linspace(-1.2, 1.2, tall)[:, None], np.linspace(-1.2, 1.2, max(4, int(tall * rng.scale(0.6, 3))))
        )
        layer = sprite(canvas.colour(0.6), ((1 - radius) * tall / rng.uniform(2, 6) + 0.5).clip(0, 1))
    else:
        art = pixel_art(canvas, rng.size(3, 14), rng.size(3, 14))
        layer = sprite(art, art[0] != art[0, 0, 0])
    for _ in range(rng.size(1, 6)):
        velocity = _drift(canvas, 0, 24) * rng.uniform(1, 2.5)
        canvas.paste(layer, _path(canvas, layer, velocity, rng.choice((0, 0.06)) * float(np.abs(velocity).max())))


def cutout(canvas: Canvas) -> None:
    """A piece of other footage, as a moving object or an inset."""
    rng = canvas.rng
    other = rng.choice(canvas.passages)[0].numpy()
    tall = min(rng.size(24, 220), other.shape[1])
    wide = min(max(5, int(tall * rng.scale(0.4, 2.5))), other.shape[2])
    top, left = rng.randint(0, other.shape[1] - tall), rng.randint(0, other.shape[2] - wide)
    outline = np.hypot(np.linspace(-1.2, 1.2, tall)[:, None], np.linspace(-1.2, 1.2, wide))
    outline += 0.15 * rng.texture(1, tall, wide, tall / 4, wide / 4)[0].abs().numpy()
    opacity = np.maximum(((1 - outline) * tall / 3).clip(0, 1), rng.chance(0.2))
    layer, speed = sprite((other[:, top : top + tall, left : left + wide] - ZEROS) / SPANS, opacity), rng.scale(1, 30)
    canvas.paste(layer, _path(canvas, layer, speed * rng.normal(2).numpy(), 0.1 * speed))


def particles(canvas: Canvas) -> None:
    """Snow, rain, sparks, confetti, stars or glints."""
    rng, size = canvas.rng, np.array([canvas.width, canvas.height])
    count = 1 + int(rng.scale(0.1, 2.5) * size.prod() / 1000)
    speed, radius, smear = rng.scale(1.5, 36), rng.scale(0.9, 3.5), rng.choice((0, 0, 0, 0.2, 0.5))
    wind = np.array([rng.gauss(0, 0.3), rng.choice((1, 1, -1, 0.1))]) * speed * rng.chance(0.85)
    velocities = wind + rng.normal(count, 2).numpy() * speed * rng.scale(0.05, 0.8)
    starts, radii = (
        rng.unit(count, 2).numpy() * size,
        radius * (1 + rng.normal(count).numpy() * rng.choice((0, 0.3))).clip(0.7),
    )
    life = rng.scale(2.5, 8) if rng.chance(0.3) else math.inf
    phases, colour = rng.unit(count).numpy() * 2 * math.pi, canvas.colour(0.85)
    strength, sigma, smooth = rng.choice((1, 1, rng.uniform(0.3, 1))), rng.choice((0, 0, 0.7, 1.2)), rng.chance(0.5)
    for index, time in enumerate(canvas.times):
        ink, heads = np.zeros(size[::-1], np.uint8), (starts + velocities * time) % size
        glows = (np.cos(phases + time * math.pi / life) * 3).clip(0, 1) * 255
        ends = np.stack([heads, heads + velocities * smear], 1)
        ends = ((ends if smooth else ends.round()) * 2**SUBPIXEL_BITS).astype(int).tolist()
        for (head, tail), glow, each in zip(ends, glows.tolist(), radii.tolist(), strict=True):
            if glow:
                cv2.line(ink, head, tail, glow, round(2 * each), cv2.LINE_AA if smooth else cv2.LINE_8, SUBPIXEL_BITS)
        ink = cv2.GaussianBlur(ink, (0, 0), sigma) if sigma else ink
        canvas.paint(index, colour, ink, strength)


GRAPHICS = {title: 16, counter: 5, ticker: 10, credits: 8, rules: 14, projectiles: 20, cutout: 18, particles: 9}
GRAPHICS |= {figure: 14, wires: 14}
"""With how often each is drawn."""
