"""Faults that lose the signal: dropouts, creases, tracking bands and clogged heads."""

import torch
from torch import Tensor

from vstape.simulate.filtering import blur
from vstape.simulate.tape.scan import Scan


def _grey(luma: Tensor) -> Tensor:
    return torch.stack([luma, torch.zeros_like(luma), torch.zeros_like(luma)])


def streaks(scan: Scan, count: int, rows: slice, tallest: int, length: float) -> None:
    """Scatter streaks that start sharply and then fade or stop."""
    rng, height = scan.fresh, rows.stop - rows.start
    y, start = (rng.unit(count) * height).long(), rng.unit(count, 1) * (scan.width + length) - length
    lengths = (length * (rng.normal(count, 1) * 0.7).exp()).clamp(3, scan.width)
    steps = torch.arange(int(lengths.max()) + 1)
    fade = scan.style.choice((0, 0.5, 1, 1))
    profile = (1 - fade * steps / lengths) * (steps < lengths) * (0.5 + rng.unit(count, 1)).clamp(max=1)
    # A strong one is clipped, and so stays solid for most of its length.
    profile = (profile * scan.style.choice((1, scan.style.scale(1, 6)))).clamp(max=1)
    if scan.style.chance(0.3):
        profile *= (1 + 0.4 * rng.texture(1, count, len(steps), 1, 2)[0]).clamp(0, 1)
    x = (start + steps).long().clamp(-1, scan.width) + 1
    dark = (rng.unit(count) < scan.style.choice((0, 0, 0.2, 0.5, 0.9))).long()
    thickness = (rng.unit(count) ** scan.style.choice((0.7, 2)) * tallest).long()
    layers = torch.zeros(2, height, scan.width + 2)
    for row in range(tallest):
        place = (dark * height + (y + row).clamp(max=height - 1))[:, None] * (scan.width + 2) + x
        layers.view(-1).scatter_reduce_(0, place.flatten(), (profile * (thickness >= row)[:, None]).flatten(), "amax")
    layers = layers[..., 1:-1]
    if scan.style.chance(0.55):
        # Softer still where the capture was deinterlaced or scaled up.
        layers = blur(blur(layers, rng.scale(0.4, 2.2)), rng.scale(0.25, 1.2), -2) * rng.uniform(0.9, 1.4)
    layers = layers.clamp(max=1)
    keeps_colour = scan.style.chance(0.4)
    for opacity, luma in zip(layers, (scan.style.uniform(0.6, 1.05), scan.style.uniform(-0.03, 0.1)), strict=True):
        colour = scan.pixels[:, rows] * keeps_colour
        colour[0] = luma
        scan.lay(rows, colour, opacity)


def dropouts(scan: Scan) -> None:
    """A few white or black dashes where the oxide is gone."""
    count = 1 + int(scan.style.scale(1, 60) * scan.level * scan.fresh.random())
    streaks(scan, count, slice(0, scan.lines), scan.style.size(1, 6), scan.style.scale(6, 120))


def comets(scan: Scan) -> None:
    """A shower of one-line streaks from a weak signal."""
    rows = scan.band(0.1, 2)
    length = scan.style.scale(5, 40)
    count = scan.style.scale(0.004, 0.2) * scan.level * (rows.stop - rows.start) * scan.width / length
    streaks(scan, 1 + int(count), rows, scan.style.size(1, 2), length)


def _snow(scan: Scan, rows: slice, opacity: Tensor) -> None:
    height = rows.stop - rows.start
    grain = scan.fresh.texture(1, height, scan.width, 1, scan.style.choice((1, scan.style.scale(1.5, 16))))[0]
    colour = _grey((scan.style.uniform(0.25, 0.7) + scan.style.uniform(0.12, 0.45) * grain).clamp(0, 1))
    if scan.style.chance(0.4):
        colour[1:] = scan.style.scale(0.02, 0.15) * scan.fresh.texture(2, height, scan.width, 1, 12)
    if scan.style.chance(0.4):
        gaps = scan.fresh.texture(1, height, scan.width, 1, scan.style.scale(3, 60))[0]
        opacity = (gaps * 2 + opacity * 8 - 4).clamp(0, 1)
    scan.lay(rows, colour, opacity)


def tracking_band(scan: Scan) -> None:
    """The head strays between tracks: a band of torn lines and snow, with its colour gone."""
    for _ in range(scan.place.size(1, 2)):
        rows = scan.band(0.02, 0.3)
        height = rows.stop - rows.start
        shape = torch.linspace(0, torch.pi, height + 2)[1:-1].sin() ** scan.style.choice((0, 0.5, 1, 2))
        tear = scan.fresh.normal(height) * scan.style.random() + scan.fresh.curve(height, scan.style.scale(2, 30))
        scan.shifts[rows] += scan.style.scale(2, 22) * scan.level * shape * (tear + scan.fresh.gauss())
        if scan.style.chance(0.4):
            recovery = torch.exp(-torch.arange(scan.lines - rows.stop) / scan.style.scale(3, 40))
            scan.shifts[rows.stop :] += scan.fresh.gauss(0, 10) * recovery
        if scan.style.chance(0.7):
            scan.pixels[1:, rows] *= 1 - shape[:, None] * min(1, scan.place.uniform(0.4, 1.5))
        _snow(scan, rows, shape[:, None] * min(1, scan.place.uniform(0.1, 1.3)))


def _fold(scan: Scan, rows: slice) -> None:
    """A band of one shade: solid, ragged, broken, soft or see-through."""
    style, height = scan.style, rows.stop - rows.start
    likeness = style.choice((0, 0, 0.6, 0.9))

    def noise(lines: int, wide: float) -> Tensor:
        parts = (rng.texture(1, lines, scan.width, 1, wide)[0] for rng in (style, scan.fresh))
        return likeness * next(parts) + (1 - likeness**2) ** 0.5 * next(parts)

    y = (torch.arange(height)[:, None] + 0.5) / height * 2 - 1
    middle = style.choice((0, 0.1, 0.4)) * noise(1, style.scale(20, 300))
    reach = scan.fresh.uniform(0.55, 1) + style.scale(0.05, 0.5) * noise(1, style.scale(4, 150))
    reach = reach + style.scale(0.02, 0.5) * noise(height, style.scale(2, 80))
    opacity = ((reach - (y - middle).abs()) * style.scale(1.2, 10)).clamp(0, 1)
    if style.chance(0.7):
        patches = noise(1, style.scale(8, 300)) + style.uniform(-0.3, 2)
        opacity *= (patches * style.scale(0.7, 6)).clamp(0, 1)
    if style.chance(0.5):
        opacity *= (1 + style.scale(0.1, 0.7) * noise(style.choice((1, height)), style.scale(1.5, 12))).clamp(0, 1)
    if style.chance(0.6):
        opacity = blur(opacity[None], style.scale(0.5, 3))[0]
    shade = style.uniform(0.75, 1.05) if style.chance(0.7) else style.choice((0, style.uniform(0.1, 0.75)))
    colour = scan.pixels[:, rows] * style.chance(0.5)
    colour[0] = shade + style.choice((0, 0, 0.03, 0.15)) * noise(height, style.scale(1.5, 10))
    if style.chance(0.3):
        # Some capture devices blank the sides again.
        opacity[:, : style.randint(4, 20)] = opacity[:, -style.randint(4, 20) :] = 0
    scan.lay(rows, colour, opacity * style.choice((1, 1, style.uniform(0.25, 1))))


def crease(scan: Scan) -> None:
    """A fold in the tape: a band that rolls through the picture."""
    spread = scan.style.choice((1.1, 1.3, 1.8))
    height = min(max(1, round(scan.style.size(1, 22) * scan.fresh.scale(1 / spread, spread))), scan.lines)
    speed = scan.style.sign() * scan.style.scale(1, 12)
    middle = (scan.style.uniform(0, scan.lines) + speed * scan.age) % scan.lines
    top = min(max(int(middle - height / 2), 0), scan.lines - height)
    rows = slice(top, top + height)
    if scan.style.chance(0.25):
        scan.shifts[rows] += scan.style.scale(1, 12) * scan.fresh.normal(height)
    kind = scan.style.random()
    if kind < 0.14:
        _snow(scan, rows, torch.tensor(scan.fresh.uniform(0.3, 1)))
    elif kind < 0.3:
        streaks(scan, 1 + int(height * scan.width / scan.style.scale(15, 200)), rows, 2, scan.style.scale(5, 40))
    else:
        _fold(scan, rows)


def blocks(scan: Scan) -> None:
    """The same stretch of many lines is lost. It may run over the sync, and so be at both sides of the picture."""
    style, rng = scan.style, scan.fresh
    if not rng.chance(style.uniform(0.15, 0.8)):
        return
    height = min(round(style.size(3, 40) * rng.scale(0.7, 1.4)), scan.lines)
    place = (
        style.uniform(0, scan.lines) + style.gauss(0, 5) * scan.age if style.chance(0.6) else rng.uniform(0, scan.lines)
    )
    top = min(int(place % scan.lines), scan.lines - height)
    centre = style.gauss(0, 30) if style.chance(0.7) else rng.uniform(0, scan.width)
    away = ((torch.arange(scan.width) - centre + scan.width / 2) % scan.width - scan.width / 2).abs()
    reach = style.scale(20, 120) * rng.scale(0.85, 1.2) + style.scale(0.2, 8) * rng.normal(height, 1)
    opacity = ((reach - away) / style.scale(1, 12)).clamp(0, 1)
    if style.chance(0.4):
        opacity *= (style.uniform(1, 2) + rng.texture(1, 1, scan.width, 1, style.scale(2, 12))[0]).clamp(0, 1)
    for row in (0, -1):
        opacity[row] *= (0.6 + rng.texture(1, 1, scan.width, 1, style.scale(2, 30))[0, 0]).clamp(0, 1)
    rows = slice(top, top + height)
    colour = scan.pixels[:, rows] * style.chance(0.5)
    colour[0] = style.uniform(0.8, 1.05) if style.chance(0.8) else style.uniform(0, 0.7)
    scan.lay(rows, colour, opacity)


def scratch(scan: Scan) -> None:
    """A scratch along the tape: a streak at about one height in most pictures."""
    height, wander = min(scan.style.size(1, 3), scan.lines), scan.style.choice((0, 1, 1, 2))
    top = min(max(scan.style.randrange(scan.lines) + scan.fresh.randint(-wander, wander), 0), scan.lines - height)
    if scan.fresh.chance(scan.style.uniform(0.6, 1.2)):
        length = scan.style.scale(10, 400)
        streaks(
            scan, 1 + int(scan.style.uniform(0, 0.7) * scan.width / length), slice(top, top + height), height, length
        )


def steady_streak(scan: Scan) -> None:
    """A deep scratch: much the same stretch of a line is lost in every picture, but its ends never rest."""
    style, rng = scan.style, scan.fresh
    height = min(style.size(1, 2), scan.lines)
    top = style.randint(0, scan.lines - height)
    centre, reach, restless = style.uniform(0, scan.width), style.scale(40, 300), style.uniform(0.12, 0.5)
    x = torch.arange(scan.width) - centre
    left, right = (reach * (1 + restless * (2 * rng.unit(height, 1) - 1)) for _ in range(2))
    opacity = torch.minimum((x + left) / style.scale(1, 4), (right - x) / style.scale(1, 40)).clamp(0, 1)
    opacity *= (1 + style.choice((0, 0.15, 0.4)) * rng.texture(1, height, scan.width, 1, 4)[0]).clamp(0, 1)
    colour = scan.pixels[:, top : top + height] * style.chance(0.5)
    colour[0] = style.uniform(0.75, 1.05) * style.chance(0.8)
    scan.lay(slice(top, top + height), colour, opacity)


def spots(scan: Scan) -> None:
    """Short dropouts, which a capture that was scaled or deinterlaced shows as soft spots."""
    for _ in range(int(scan.style.scale(1, 30) * scan.level * scan.fresh.random() + scan.fresh.random())):
        tall, wide = scan.style.scale(0.4, 1.8) * scan.fresh.scale(0.7, 1.4), scan.fresh.scale(2, 16)
        middle, centre = scan.fresh.uniform(0, scan.lines - 1), scan.fresh.uniform(0, scan.width)
        rows = slice(max(int(middle - 2 * tall), 0), min(int(middle + 2 * tall) + 2, scan.lines))
        y, x = torch.arange(rows.start, rows.stop)[:, None] - middle, torch.arange(scan.width) - centre
        x = x / torch.where(x > 0, scan.fresh.scale(1, 3), 1)
        opacity = (
            scan.fresh.scale(0.25, 1.8) * (-(y / tall).square() - (x / wide).square()).clamp(min=-20).exp()
        ).clamp(max=1)
        colour = scan.pixels[:, rows] * scan.style.chance(0.5)
        colour[0] = scan.style.uniform(0.8, 1.05) * scan.style.chance(0.85)
        scan.lay(rows, colour, opacity)


def repeated_lines(scan: Scan) -> None:
    """The player hides a dropout by repeating the last good line."""
    for _ in range(scan.fresh.size(1, 5)):
        rows = scan.band(0.004, 0.04)
        left = scan.fresh.randint(-scan.width, scan.width - 1)
        span = slice(max(left, 0), max(left + scan.width, 8))
        scan.pixels[:, rows, span] = scan.pixels[:, max(rows.start - 1, 0), None, span].clone()


def head_clog(scan: Scan) -> None:
    """Dirt lifts the head off the tape, and most or all of the picture is snow."""
    if scan.fresh.chance(0.4):
        rows = scan.band(0.5, 4)
        scan.shifts[rows] += scan.style.scale(1, 10) * scan.fresh.normal(rows.stop - rows.start)
        _snow(scan, rows, torch.tensor(min(1, scan.fresh.uniform(0.4, 1.4))))
