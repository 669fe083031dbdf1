"""Faults of colour, level and noise."""

import torch

from vstape.simulate.filtering import turn_hue
from vstape.simulate.tape.scan import Scan

# Cyan, magenta and green, the colours of a lost chroma signal, as YUV.
TINTS = torch.tensor([[0.70, 0.17, -0.5], [0.41, 0.33, 0.42], [0.59, -0.33, -0.42]])


def coloured_lines(scan: Scan) -> None:
    """Stripes take on a colour."""
    strength, with_luma = scan.style.scale(0.06, 0.7) * scan.level, scan.style.choice((0, 0.3, 1))
    blends, usual = scan.style.chance(0.6), scan.style.chance(0.7)
    for _ in range(scan.place.size(1, 3)):
        stripes = scan.stripes(scan.place.scale(0.01, 0.5))
        count = int(stripes.max()) + 1
        palette = TINTS if usual else scan.place.unit(3, 3) - torch.tensor([0, 0.5, 0.5])
        picks = (scan.fresh.unit(count) * scan.style.choice((1, 3)) + scan.fresh.randrange(3)).long() % 3
        amounts = strength * (1 - scan.style.random() * scan.fresh.unit(count))
        amount = (amounts[stripes] * (stripes > 0) * scan.extent(0.6))[:, None]
        if scan.style.chance(0.15):
            amount = amount * (torch.arange(scan.width) < (scan.fresh.unit(count) * scan.width)[stripes, None])
        colour = palette[picks[stripes]].T[..., None]
        change = colour - (scan.pixels if blends else torch.tensor([0.5, 0, 0])[:, None, None])
        change[0] *= with_luma
        scan.pixels += amount * change


def chroma_error(scan: Scan) -> None:
    """Colour fades or turns, in bands or all over."""
    extent = scan.extent(0.3)[:, None]
    if scan.style.chance(0.6):
        scan.pixels[1:] *= 1 - extent * min(1, scan.fresh.uniform(0.2, 1.5) * scan.level)
    if scan.style.chance(0.6):
        angle = scan.fresh.curve(scan.lines, scan.style.scale(1, 400))[:, None] * scan.style.scale(0.15, 1.5)
        scan.pixels[1:] = turn_hue(scan.pixels[1:], angle * extent * scan.level)


def hue_bands(scan: Scan) -> None:
    """Hue and saturation waver from line to line, in every picture."""
    period, spread = scan.style.scale(1, 20), scan.style.scale(0.02, 0.25)
    turned = turn_hue(scan.pixels[1:], spread * scan.fresh.curve(scan.lines, period)[:, None])
    scan.pixels[1:] = turned * (1 + scan.style.random() * spread * scan.fresh.curve(scan.lines, period)[:, None])


def level_lines(scan: Scan) -> None:
    """Lines come out too dark or too bright."""
    stripes = scan.stripes(scan.place.scale(0.01, 0.6))
    errors = scan.fresh.normal(int(stripes.max()) + 1)[stripes] * (stripes > 0) * scan.extent()
    errors = errors[:, None] * scan.style.scale(0.01, 0.12) * scan.level
    scan.pixels[0] += errors * (1 if scan.style.chance(0.5) else 2 * scan.pixels[0])


def chroma_blotches(scan: Scan) -> None:
    """Smears of false colour, long and low."""
    blotches = scan.fresh.texture(2, scan.lines, scan.width, scan.style.scale(1, 14), scan.style.scale(6, 100))
    scan.pixels[1:] += scan.style.scale(0.008, 0.06) * scan.level * blotches * scan.extent(0.7)[:, None]


def add_noise(scan: Scan, spread: float) -> None:
    wide = 1 if scan.style.chance(0.55) else scan.style.scale(1.2, 4)
    scan.noise[:1] += spread * scan.fresh.texture(1, scan.lines, scan.width, 1, wide)
    wide *= scan.style.choice((1, 1, 2, 6))
    scan.noise[1:] += spread * scan.style.scale(0.3, 1.5) * scan.fresh.texture(2, scan.lines, scan.width, 1, wide)


def noise(scan: Scan) -> None:
    """Hiss from a weak signal."""
    add_noise(scan, scan.style.scale(0.008, 0.06) * (0.3 + 0.7 * scan.level))


def hiss(scan: Scan) -> None:
    """The noise that a sound tape always has."""
    add_noise(scan, scan.style.scale(0.002, 0.028))
