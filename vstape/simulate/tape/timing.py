"""Time-base errors: faults that move whole lines sideways."""

import math

import torch

from vstape.simulate.tape.scan import Scan
from vstape.simulate.tape.signal import streaks


def jitter(scan: Scan) -> None:
    """Each line starts a little early or late."""
    spread = scan.style.scale(0.4, 7) * scan.level
    shape = scan.style.random()
    if shape < 0.5:
        noise = scan.fresh.normal(scan.lines)
    elif shape < 0.65:
        noise = scan.fresh.unit(scan.lines) * 3.5 - 1.75
    else:
        noise = scan.fresh.curve(scan.lines, scan.style.scale(1.5, 6)) + 0.3 * scan.fresh.normal(scan.lines)
    scan.shifts += spread * noise * scan.extent()


def wobble(scan: Scan) -> None:
    """What a player with no time-base corrector does to every picture: fine jitter on slow bends."""
    size = scan.style.scale(0.15, 2.5)
    for shortest, longest in ((1, 3), (4, 20), (20, 120)):
        period, share = scan.style.scale(shortest, longest), scan.style.choice((0, 0.3, 0.7, 1, 1))
        scan.shifts += size * share * scan.fresh.curve(scan.lines, period)


def uneven_length(scan: Scan) -> None:
    """The head's speed wavers, so lines come out long or short. Most players pin their starts."""
    stretch = scan.style.scale(0.2, 1.8) * scan.fresh.curve(scan.lines, scan.style.scale(8, 120))
    scan.stretch += stretch
    scan.shifts += stretch * scan.style.choice((0, 1))


def hopping(scan: Scan) -> None:
    """The capture finds the vertical sync a few lines out."""
    if scan.fresh.chance(scan.style.scale(0.04, 0.25)):
        scan.hop += scan.fresh.sign() * scan.fresh.size(1, 6)


def displaced_stripes(scan: Scan) -> None:
    """Runs of lines jump together, as in the paper's model of mistracking."""
    reach, kind = scan.style.scale(4, 36) * scan.level, scan.style.random()
    for _ in range(scan.place.size(1, 4)):
        stripes = scan.stripes(scan.place.uniform(0.1, 0.6))
        count = int(stripes.max()) + 1
        if kind < 0.4:
            jumps = torch.full((scan.lines,), scan.fresh.uniform(-1, 1))
        elif kind < 0.8:
            jumps = (scan.fresh.unit(count) * 2 - 1)[stripes]
        else:
            jumps = scan.fresh.curve(scan.lines, scan.place.scale(10, 150)) * 0.6
        scan.shifts += reach * jumps * (stripes > 0) * scan.extent(0.4)


def waving(scan: Scan) -> None:
    """Verticals bend into waves."""
    reach = scan.style.scale(1, 14) * scan.level
    period = scan.style.scale(20, 400) * scan.place.scale(0.5, 2)
    if scan.style.chance(0.5):
        wave = torch.sin(torch.arange(scan.lines) * 2 * math.pi / period + scan.fresh.uniform(0, 2 * math.pi))
    else:
        wave = scan.fresh.curve(scan.lines, period / 3) * 0.7
    scan.shifts += reach * wave * scan.extent(0.7)


def flagging(scan: Scan) -> None:
    """The top of the picture leans over while the line oscillator recovers."""
    y = torch.arange(scan.lines) / (scan.place.scale(0.02, 0.2) * scan.lines)
    ringing = torch.cos(y * scan.style.choice((0, 0, 1, 3)))
    scan.shifts += scan.place.sign() * scan.style.scale(4, 40) * scan.level * torch.exp(-y) * ringing


def head_switching(scan: Scan) -> None:
    """The last lines are read by the other head, out of step."""
    count = min(scan.lines, scan.style.size(2, 14) + scan.fresh.choice((0, 0, 1)))
    slope = torch.linspace(scan.style.uniform(0, 1), scan.style.uniform(0.3, 1), count)
    jump = scan.style.sign() * scan.style.scale(4, 44) * scan.fresh.uniform(0.85, 1.15)
    scan.shifts[-count:] += jump * slope + scan.style.scale(0.2, 5) * scan.fresh.normal(count)
    if scan.style.chance(0.5):
        scan.pixels[1:, -count:] *= scan.style.random()
    if scan.style.chance(0.5):
        scan.pixels[:1, -count:] += scan.style.scale(0.01, 0.15) * scan.fresh.texture(1, count, scan.width, 1, 5)
    if scan.style.chance(0.4):
        # The switch itself leaves a streak.
        top = max(scan.lines - count - scan.style.randint(0, 1), 0)
        streaks(scan, scan.style.size(1, 3), slice(top, top + 1), 1, scan.style.scale(20, 200))
