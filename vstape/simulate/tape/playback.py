"""A simulated tape: which faults it has, when they strike, and how it is captured."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from vstape.simulate.filtering import blur, compress
from vstape.simulate.randomness import RandomGenerator
from vstape.simulate.tape import colour, signal, timing
from vstape.simulate.tape.scan import Fault, Scan
from vstape.video.lines import Timing

type Shares = dict[Fault, tuple[float, float]]
"""The share of tapes that have each fault: in their bursts of damage, and in every frame."""

FAULTS: Shares = {
    timing.wobble: (0.3, 0.5),
    timing.uneven_length: (0, 0.15),
    timing.hopping: (0, 0.08),
    timing.jitter: (0.5, 0.04),
    timing.displaced_stripes: (0.3, 0),
    timing.waving: (0.4, 0.03),
    timing.flagging: (0.25, 0.12),
    colour.hue_bands: (0, 0.4),
    colour.chroma_error: (0.35, 0),
    colour.coloured_lines: (0.3, 0),
    colour.level_lines: (0.25, 0.03),
    colour.chroma_blotches: (0.15, 0.1),
    timing.head_switching: (0.05, 0.45),
    signal.repeated_lines: (0.06, 0),
    signal.tracking_band: (0.35, 0.02),
    signal.crease: (0.4, 0.3),
    signal.blocks: (0.1, 0.04),
    signal.scratch: (0.03, 0.15),
    signal.steady_streak: (0, 0.04),
    signal.comets: (0.25, 0.01),
    signal.dropouts: (0.55, 0.35),
    signal.spots: (0.2, 0.2),
    signal.head_clog: (0.04, 0),
    colour.noise: (0.35, 0),
    colour.hiss: (0, 0.85),
}
EVERYDAY: Shares = dict.fromkeys(
    (timing.wobble, colour.hue_bands, timing.head_switching, signal.spots, colour.hiss), (0, 1)
)
"""A sound tape in a player with no time-base corrector."""
PERIOD = 60
"""Frames whose bursts are planned together, so that any frame can be played without the ones before it."""
WIDEST_SHIFT = 46
STEADY_LEVEL = 0.3
"""The severity of faults that are in every frame."""


class Played(NamedTuple):
    picture: Tensor
    struck: Tensor
    """The picture without its noise, and with every line in its place."""
    shifts: Tensor
    """How far right each of that picture's lines was displaced."""
    stretch: Tensor
    hops: Tensor
    """How many lines down each field was displaced."""
    cover: Tensor
    """How much of each pixel was painted over."""
    severity: float
    """0 outside bursts."""

    def timing(self, field: int, fields: int) -> Timing:
        shifts, stretch = (lines[field::fields].contiguous().numpy() for lines in (self.shifts, self.stretch))
        return Timing(shifts, stretch, int(self.hops[field]))


class Tape:
    """Damage that depends only on the seed, the frame's number and its size.

    Args:
        seed: Chooses the faults and their character.
        interlaced: Whether faults strike each field on its own.
    """

    def __init__(self, seed: int, interlaced: bool, faults: Shares = FAULTS) -> None:
        self.seed, self._fields = seed, 1 + interlaced
        rng = RandomGenerator(seed)
        variety = rng.choice((0.35, 1, 1, 1.3))
        self._bursting = [fault for fault, (share, _) in faults.items() if rng.chance(share * variety)]
        self._constant = [fault for fault, (_, share) in faults.items() if rng.chance(share)]
        self._burst_length, self._calm_length = rng.scale(1.5, 14), rng.scale(1, 4)
        self._reliability = rng.choice((0.6, 0.85, 1))
        self._stays = rng.chance(0.25)
        self._edge = rng.choice(("black", "black", "black", "repeat", "wrap"))
        self._whole_pixels = rng.chance(0.1)
        self._softening = rng.uniform(0.4, 0.8) if rng.chance(0.08) and not interlaced else 0
        self._quantiser = rng.scale(0.01, 0.05) if rng.chance(0.15) else 0
        self._chroma_delay = (rng.randint(0, 2) * self._fields, rng.randint(0, 5)) if rng.chance(0.4) else (0, 0)

    def _burst(self, number: int) -> int | None:
        """The first frame of the burst that holds this frame."""
        rng = RandomGenerator(self.seed, "bursts", number // PERIOD)
        start, bursting = number - number % PERIOD, rng.chance(0.6)
        while True:
            mean = self._burst_length if bursting else self._calm_length
            stop = start + max(1, round(mean * rng.uniform(0.3, 1.7)))
            if number < stop:
                return start if bursting else None
            start, bursting = stop, not bursting

    def _displace(self, picture: Tensor, moved: Timing) -> Tensor:
        back, width, pad = moved.inverse(), picture.shape[-1], WIDEST_SHIFT + 4
        if self._edge == "wrap" and width > pad:
            return torch.from_numpy(back.straighten(F.pad(picture, (pad, pad), mode="circular").numpy()))[..., pad:-pad]
        if self._edge == "black":
            back = back._replace(stretch=back.stretch * (1 + 2 * pad / width))
            return torch.from_numpy(back.straighten(F.pad(picture, (pad, pad)).numpy()))[..., pad:-pad]
        return torch.from_numpy(back.straighten(picture.numpy()))

    def _softened(self, picture: Tensor) -> Tensor:
        """What deinterlacing or rescaling after capture does."""
        return blur(picture, self._softening, -2) if self._softening else picture

    def _delayed(self, picture: Tensor) -> Tensor:
        (down, right), (height, width), pixels = self._chroma_delay, picture.shape[1:], picture.clone()
        if down or right:
            pixels[1:] = F.pad(picture[1:], (right, 0, down, 0), mode="replicate")[:, :height, :width]
        return pixels

    def at_best(self, picture: Tensor) -> Tensor:
        """A frame with only what every other has too, which is what a repair can aim at."""
        return self._softened(self._delayed(picture))

    def play(self, picture: Tensor, number: int) -> Played:
        """Damage one (3, height, width) YUV frame."""
        start, rng = self._burst(number), RandomGenerator(self.seed, "frame", number)
        severity = rng.uniform(0.25, 1) if start is not None and self._bursting else 0.0
        pixels, noise, cover = self._delayed(picture), torch.zeros_like(picture), torch.zeros_like(picture[0])
        (shifts, stretch), hops = torch.zeros(2, picture.shape[1]), torch.zeros(2, dtype=torch.int64)
        played = Played(torch.empty_like(picture), pixels, shifts, stretch, hops, cover, severity)

        spared = rng.randrange(2) if self._fields == 2 and rng.chance(0.35) else None
        for field in range(min(self._fields, picture.shape[1])):
            rows = slice(field, None, self._fields)
            strikes: list[tuple[Fault, float, int | None]] = [(fault, STEADY_LEVEL, None) for fault in self._constant]
            if severity and field != spared:
                faults = [fault for fault in self._bursting if rng.chance(self._reliability)] or self._bursting
                strikes += [(fault, severity, start) for fault in faults]
            for fault, level, burst in strikes:
                key, age = (self.seed, fault.__name__, burst is None), number + field / 2 - (burst or 0)
                style, fresh = RandomGenerator(*key), RandomGenerator(*key, number, field)
                place = RandomGenerator(*key, "place", *([burst] if self._stays else [number, field]))
                parts = pixels[:, rows], shifts[rows], stretch[rows], hops[field], cover[rows], noise[:, rows]
                fault(Scan(*parts, level, age, style, place, fresh))
            hops[field] *= self._fields == 2
            (shifts[rows].round_() if self._whole_pixels else shifts[rows]).clamp_(-WIDEST_SHIFT, WIDEST_SHIFT)
            moved = played.timing(field, self._fields)
            played.picture[:, rows] = self._displace(pixels[:, rows], moved) if moved else pixels[:, rows]

        captured = self._softened(played.picture.add_(noise))
        if self._quantiser:
            captured = compress(captured, self._quantiser)
        captured[0].clamp_(-16 / 219, 239 / 219)
        captured[1:].clamp_(-0.57, 0.57)
        return played._replace(picture=captured, struck=self._softened(pixels))
