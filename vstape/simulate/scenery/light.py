"""Changes of light and colour that are part of the scene."""

import math

import cv2
import numpy as np

from vstape.simulate.scenery.canvas import Canvas


def grade(canvas: Canvas) -> None:
    rng, luma, chroma = canvas.rng, canvas.pixels[:, 0], canvas.pixels[:, 1:]
    gain = rng.uniform(0.75, 1.35) if rng.chance(0.85) else rng.uniform(0.25, 0.7)
    luma *= gain
    luma += rng.uniform(-0.08, 0.06) - 0.3 * max(gain - 1, 0)
    turn = rng.uniform(0, 2 * math.pi) * rng.chance(0.5)
    cos, sin = (part(turn) * rng.scale(0.6, 1.6) for part in (math.cos, math.sin))
    chroma[:] = (chroma * cos + chroma[:, ::-1] * np.array([-sin, sin], np.float32)[:, None, None]) * rng.chance(0.93)


def flashes(canvas: Canvas) -> None:
    """A camera's flash, lightning or a strobe, which may light only part of the picture."""
    rng = canvas.rng
    reach = (
        rng.texture(1, canvas.height // canvas.fields, canvas.width, 60, 150)[0].numpy() * rng.choice((0, 0.3, 1)) + 0.8
    ).clip(0, 1)
    start, length, period = rng.randrange(len(canvas.times)), rng.size(1, 3), rng.choice((2, 4, 5, 100, 100))
    for index, picture in enumerate(canvas.pixels):
        if (index - start) % period < length:
            picture[0] += (picture[0] * rng.uniform(0, 1.3) + rng.uniform(0, 0.3)) * reach


def coloured_light(canvas: Canvas) -> None:
    """Spotlights and beams that sweep, and switch on and off."""
    rng = canvas.rng
    for _ in range(rng.randint(1, 5)):
        tall, wide, slant = rng.scale(25, 400), rng.scale(25, 500), rng.gauss(0, 0.5)
        centre = rng.uniform(-0.5, 0.5) * canvas.height, rng.uniform(-0.5, 0.5) * canvas.width
        light = np.array([rng.uniform(0, 0.4), rng.gauss(0, 0.15), rng.gauss(0, 0.15)], np.float32)[:, None, None]
        start, length, speed = rng.randrange(len(canvas.times)), rng.size(1, 12), rng.choice((0, rng.gauss(0, 20)))
        for index in range(start, min(start + length, len(canvas.times))):
            y, x = canvas.grid(index)
            x = x - centre[1] - speed * canvas.times[index] + slant * (y - centre[0])
            canvas.pixels[index] += light * np.exp(-np.square((y - centre[0]) / tall) - np.square(x / wide))


def fade(canvas: Canvas) -> None:
    canvas.pixels *= np.linspace(canvas.rng.uniform(0, 0.7), 1, len(canvas.times))[:, None, None, None]


def flicker(canvas: Canvas) -> None:
    canvas.pixels[:, 0] *= 1 + canvas.rng.scale(0.01, 0.15) * canvas.rng.normal(len(canvas.times), 1, 1).numpy()


def smear(canvas: Canvas) -> None:
    """Motion blur that comes and goes, so that fine lines show in only some pictures."""
    longest = canvas.rng.size(3, 9)
    for picture in canvas.pixels:
        picture[0] = cv2.blur(picture[0], (1, canvas.rng.choice((1, longest // 2 | 1, longest | 1))))


LIGHTS = {flashes: 0.1, coloured_light: 0.1, fade: 0.05, flicker: 0.06, smear: 0.05}
"""With the share of shots that have each."""
