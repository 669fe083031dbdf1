"""A simulated tape: which faults it has, when they strike, and how it is captured."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from vstape.simulate.filtering import blur, compress
from vstape.simulate.randomness import RandomGenerator
from vstape.simulate.tape import colour, signal, timing
from vstape.simulate.tape.scan import Fault, Scan
from vstape.video.lines import inside_line, shift_lines

# The share of tapes that have each fault: in their bursts of damage, and in every frame.
FAULTS: dict[Fault, tuple[float, float]] = {
    timing.jitter: (0.5, 0.1),
    timing.displaced_stripes: (0.4, 0),
    timing.waving: (0.4, 0.04),
    timing.flagging: (0.2, 0.02),
    timing.head_switching: (0.15, 0.15),
    signal.repeated_lines: (0.08, 0),
    colour.chroma_error: (0.35, 0),
    colour.coloured_lines: (0.45, 0),
    colour.level_lines: (0.2, 0.02),
    colour.chroma_blotches: (0.15, 0.1),
    signal.tracking_band: (0.4, 0.02),
    signal.crease: (0.25, 0.08),
    signal.comets: (0.25, 0),
    signal.dropouts: (0.55, 0.3),
    signal.head_clog: (0.06, 0),
    colour.noise: (0.65, 0),
    colour.hiss: (0, 0.65),
}
PERIOD = 60
"""Frames whose bursts are planned together, so that any frame can be played without the ones before it."""
WIDEST_SHIFT = 46


def _shifted(picture: Tensor, shifts: Tensor) -> Tensor:
    return torch.from_numpy(shift_lines(picture.numpy(), shifts.numpy()))


class Played(NamedTuple):
    picture: Tensor
    shifts: Tensor
    """How far right each line was displaced."""
    intact: Tensor
    """The share of each line that was not painted over."""
    severity: float
    """0 outside bursts."""


class Tape:
    """Damage that depends only on the seed, the frame's number and its size.

    Args:
        seed: Chooses the faults and their character.
        interlaced: Whether faults strike each field on its own. Default: chosen by the seed.
    """

    def __init__(self, seed: int, interlaced: bool | None = None) -> None:
        self.seed = seed
        rng = RandomGenerator(seed)
        by_field = rng.chance(0.2)
        self._fields = 2 if (by_field if interlaced is None else interlaced) else 1
        variety = rng.choice((0.35, 1, 1, 1.3))
        self._bursting = [fault for fault, (share, _) in FAULTS.items() if rng.chance(share * variety)]
        self._bursting = self._bursting or [rng.choice((timing.jitter, signal.dropouts, signal.crease))]
        self._constant = [fault for fault, (_, share) in FAULTS.items() if rng.chance(share)]
        self._burst_length, self._calm_length = rng.scale(1.5, 14), rng.scale(1, 4)
        self._reliability = rng.choice((0.6, 0.85, 1))
        self._stays = rng.chance(0.25)
        self._edge = rng.choice(("black", "black", "black", "repeat", "wrap"))
        self._whole_pixels = rng.chance(0.25)
        self._softening = rng.uniform(0.4, 0.8) if rng.chance(0.08) else 0
        self._quantiser = rng.scale(0.01, 0.05) if rng.chance(0.15) else 0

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

    def _displace(self, picture: Tensor, shifts: Tensor) -> Tensor:
        width = picture.shape[-1]
        if self._edge == "wrap" and width > WIDEST_SHIFT + 4:
            pad = WIDEST_SHIFT + 4
            return _shifted(F.pad(picture, (pad, pad), mode="circular"), -shifts)[..., pad:-pad]
        moved = _shifted(picture, -shifts)
        return moved * torch.from_numpy(inside_line(-shifts.numpy(), width)) if self._edge == "black" else moved

    def soften(self, picture: Tensor) -> Tensor:
        """What deinterlacing or rescaling after capture does. It is no damage, so apply it to the truth too."""
        return blur(picture, self._softening, -2) if self._softening else picture

    def play(self, picture: Tensor, number: int) -> Played:
        """Damage one (3, height, width) YUV frame."""
        start, rng = self._burst(number), RandomGenerator(self.seed, "frame", number)
        severity = 0.0 if start is None else rng.uniform(0.25, 1)
        pixels, shifts = picture.clone(), torch.zeros(picture.shape[1])
        paint, cover = torch.zeros_like(picture), torch.zeros_like(picture[0])

        spared = rng.randrange(2) if self._fields == 2 and rng.chance(0.35) else None
        for field in range(min(self._fields, picture.shape[1])):
            rows = slice(field, None, self._fields)
            strikes: list[tuple[Fault, float, int | None]] = [(fault, 0.3, None) for fault in self._constant]
            if severity and field != spared:
                faults = [fault for fault in self._bursting if rng.chance(self._reliability)] or self._bursting
                strikes += [(fault, severity, start) for fault in faults]
            for fault, level, burst in strikes:
                key = self.seed, fault.__name__, burst is None
                place = (
                    RandomGenerator(*key, "place", burst)
                    if self._stays
                    else RandomGenerator(*key, "place", number, field)
                )
                views = pixels[:, rows], shifts[rows], cover[rows], paint[:, rows]
                fault(
                    Scan(
                        *views,
                        level,
                        number - (burst or 0),
                        RandomGenerator(*key),
                        place,
                        RandomGenerator(*key, number, field),
                    )
                )

        shifts = (shifts.round() if self._whole_pixels else shifts).clamp(-WIDEST_SHIFT, WIDEST_SHIFT)
        if shifts.any():
            pixels = self._displace(pixels, shifts)
        pixels = self.soften(paint.addcmul_(pixels, 1 - cover))
        if self._quantiser:
            pixels = compress(pixels, self._quantiser)
        pixels[0].clamp_(-16 / 219, 239 / 219)
        pixels[1:].clamp_(-0.57, 0.57)
        return Played(pixels, shifts, 1 - cover.mean(1), severity)
