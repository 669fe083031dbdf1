"""Thin strokes that lie nearly along the scan lines, as dropouts lie exactly: animation, wires and road markings."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.signal import resample

from vstape.simulate.scenery.canvas import Canvas

SUBPIXEL_BITS = 4
OUTLINE_POINTS = 48


def _fixed_point(points: NDArray) -> NDArray:
    """From complex positions."""
    return (np.stack([points.real, points.imag], -1) * 2**SUBPIXEL_BITS).round().astype(np.int32)


def _stroke(canvas: Canvas, points: list[NDArray], thickness: int) -> NDArray:
    ink = np.zeros((canvas.height, canvas.width), np.uint8)
    return cv2.polylines(ink, list(map(_fixed_point, points)), False, 255, thickness, cv2.LINE_AA, SUBPIXEL_BITS)


def _complex(canvas: Canvas, count: int) -> NDArray:
    return canvas.rng.normal(count, 2).numpy() @ np.array([1, 1j])


def figure(canvas: Canvas) -> None:
    """A cartoon figure with loose strokes on it. Each drawing may differ wholly from the last."""
    rng = canvas.rng
    corners, size, squash = rng.randint(4, 9), rng.scale(30, 260), rng.scale(0.15, 1)
    ring = np.exp(2j * math.pi * np.arange(corners) / corners)
    shapes = [ring * rng.uniform(0.3, 1) + 0.25 * _complex(canvas, corners) for _ in range(rng.size(2, 6))]
    centre = complex(rng.uniform(0, canvas.width), rng.uniform(0, canvas.height))
    fill, ink, thickness = canvas.colour(0.2), canvas.colour(0.1) * rng.chance(0.25), rng.size(1, 5)
    change, held = rng.scale(0.03, 0.6), rng.size(1, 4)
    spans = [slice(start := rng.randrange(OUTLINE_POINTS - 6), start + rng.size(4, 20)) for _ in shapes]
    for index in range(len(canvas.times)):
        if not index % held:
            curves = [resample(shape + change * _complex(canvas, corners), OUTLINE_POINTS) for shape in shapes]
            body, *others = (centre + size * (curve.real + 1j * squash * curve.imag) for curve in curves)
            loose = [curve[span] for curve, span in zip(others, spans, strict=False)]
            lines = _stroke(canvas, [np.append(body, body[0]), *loose], thickness)
            inside = cv2.fillPoly(np.zeros_like(lines), [_fixed_point(body)], 255, cv2.LINE_AA, SUBPIXEL_BITS)
        canvas.paint(index, fill, inside)
        canvas.paint(index, ink, lines)


def wires(canvas: Canvas) -> None:
    """A field holds only pieces of a fine slanted line, and those jump about as it moves."""
    rng, count = canvas.rng, canvas.rng.size(1, 12)
    x = np.linspace(-1, 1, OUTLINE_POINTS) * rng.scale(30, 2 * canvas.width)
    centre, gap = complex(rng.uniform(0, canvas.width), rng.uniform(0, canvas.height)), rng.scale(3, 40)
    slope, turning, sag = rng.sign() * rng.scale(0.015, 0.3), rng.choice((0, rng.gauss(0, 0.02))), rng.gauss(0, 1e-4)
    velocity = complex(rng.gauss(), rng.gauss()) * rng.scale(0.3, 14)
    colour, thickness, strength = canvas.colour(0.55), rng.size(1, 3), rng.choice((1, rng.uniform(0.3, 1)))
    for index, time in enumerate(canvas.times):
        line = centre + velocity * time + x + 1j * x * (slope + turning * time + sag * x)
        ink = _stroke(canvas, [line + 1j * gap * (number - count // 2) for number in range(count)], thickness)
        canvas.paint(index, colour, ink, strength)
