"""Clean training scenes: footage with the motion, graphics, edits and look of video that it lacks."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange
from numpy.typing import NDArray
from torch import Tensor

from vstape.simulate.randomness import RandomGenerator
from vstape.simulate.scenery import backdrops, light
from vstape.simulate.scenery.backdrops import BACKDROPS
from vstape.simulate.scenery.canvas import Canvas
from vstape.simulate.scenery.graphics import GRAPHICS
from vstape.simulate.scenery.recording import record

BOB_SHARPNESSES = 0, 1 / 16, 1 / 8


def _times(rng: RandomGenerator, count: int, fields: int) -> list[float]:
    """When each picture was shot. Film and cartoons hold their frames, and captures drop some."""
    times = [i / fields for i in range(count * fields)]
    if rng.chance(0.2):
        rate, phase = rng.choice((0.5, 0.5, 0.4, 0.8) if fields == 1 else (1, 1, 0.8, 0.8, 0.5)), rng.random()
        times = [math.floor(time * rate + phase) / rate for time in times]
    elif rng.chance(0.06):
        dropped = rng.randrange(count)
        times = [time + (time >= dropped) for time in times]
    return [time - times[-1] / 2 for time in times]


def _shot(
    passages: list[Tensor], rng: RandomGenerator, times: list[float], size: tuple[int, int], fields: int
) -> Canvas:
    canvas = Canvas(np.zeros((len(times), 3, size[0] // fields, size[1]), np.float32), times, fields, passages, rng)
    [backdrop] = rng.choices(list(BACKDROPS), list(BACKDROPS.values()))
    backdrop(canvas)
    if backdrop is backdrops.footage:
        light.grade(canvas)
    count = rng.randint(1, 4) if backdrop in (backdrops.plain, backdrops.game) else rng.choice((0, 0, 1, 1, 2, 4))
    for graphic in rng.choices(list(GRAPHICS), list(GRAPHICS.values()), k=count):
        graphic(canvas)
    for change, share in light.LIGHTS.items():
        if rng.chance(share):
            change(canvas)
    return canvas


def _edit(canvas: Canvas, other: NDArray) -> None:
    """Go to another shot by a cut, a dissolve or a wipe, or show it for a moment."""
    rng, count = canvas.rng, len(canvas.times)
    kind, start, length = (
        rng.choice(("cut", "cut", "insert", "dissolve", "wipe")),
        rng.randrange(count),
        rng.size(3, 30),
    )
    if kind in ("cut", "insert"):
        shown = slice(start, start + rng.size(1, 6) if kind == "insert" else count)
        canvas.pixels[shown] = other[shown]
        return
    angle, slats = rng.choice((0, math.pi / 2, rng.uniform(0, math.pi))), rng.choice((1, 1, 1, rng.size(2, 12)))
    for index in range(count):
        (y, x), progress = canvas.grid(index), np.float32((index - start) / length + 0.5)
        place = ((y / canvas.height * math.sin(angle) + x / canvas.width * math.cos(angle)) * slats + 0.5) % 1
        canvas.blend(index, other[index], (progress if kind == "dissolve" else (progress - place) * 200).clip(0, 1))


def bobbed(field: Tensor, parity: int, sharpness: float = 0) -> Tensor:
    """Make a field, (planes, lines, width), a frame by filling in the lines between its own."""
    frame = field.repeat_interleave(2, 1)
    y = F.pad(frame[None], (0, 0, 3, 3), mode="reflect")[0]
    filled = (y[:, 2:-4] + y[:, 4:-2]) * (0.5 + sharpness) - (y[:, :-6] + y[:, 6:]) * sharpness
    frame[:, 1 - parity :: 2] = filled[:, 1 - parity :: 2]
    return frame


def scene(
    passages: list[Tensor], rng: RandomGenerator, count: int, size: tuple[int, int], interlaced: bool, edits: float = 0
) -> Tensor:
    """Make `count` consecutive clean YUV frames, (count, 3, height, width). Interlaced ones have the top field first.

    Args:
        edits: The chance that they span two shots.
    """
    form = "woven" if interlaced else rng.choices(("whole", "separated", "bobbed"), (8, 1, 1))[0]
    form = "whole" if form == "bobbed" and (size[0] % 2 or count == 1) else form
    fields, height = 1 + (form != "whole"), size[0] * (1 + (form == "separated"))
    times = _times(rng, count, fields)[: count * (1 + interlaced)]
    canvas = _shot(passages, rng, times, (height, size[1]), fields)
    if rng.chance(edits):
        _edit(canvas, _shot(passages, rng, times, (height, size[1]), fields).pixels)
    frames = torch.from_numpy(canvas.pixels)
    frames[:, 0].clamp_(0, 1.04)
    frames[:, 1:].clamp_(-0.5, 0.5)
    if interlaced:
        frames = rearrange(frames, "(frame field) plane y x -> frame plane (y field) x", field=2)
    if form == "bobbed":
        sharpness = rng.choice(BOB_SHARPNESSES)
        frames = torch.stack([bobbed(field, number % 2, sharpness) for number, field in enumerate(frames)])
    record(frames.numpy(), rng)
    return frames
