"""Short runs of simulated tape, with their truth, as the pictures that Restore would make of them."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor

from vstape.simulate.randomness import RandomGenerator
from vstape.simulate.scenery import backdrops
from vstape.simulate.scenery.canvas import Canvas
from vstape.simulate.scenes import BOB_SHARPNESSES, bobbed, scene
from vstape.simulate.tape import colour, signal
from vstape.simulate.tape.playback import FAULTS, Shares, Tape
from vstape.tape.picture import NEIGHBOURS, Picture, nearest
from vstape.video.levels import LUMA_SPAN
from vstape.video.lines import Timing

INTERLACED = 0.68
BOBBED = 0.22
"""The share of the other clips that were interlaced when damaged, and then bobbed."""
EDITED = 0.14
BLANK = 0.012
SOUND: Shares = {colour.hiss: (0, 0.8)}
STEADY: Shares = {fault: (0, share) for fault, (_, share) in FAULTS.items()}
CREASED: Shares = SOUND | {
    signal.crease: (0, 1),
    signal.blocks: (0, 0.45),
    signal.scratch: (0, 0.45),
    signal.steady_streak: (0, 0.25),
    signal.spots: (0, 0.5),
    signal.dropouts: (0, 0.3),
}
"""Damage that lasts is the hardest to tell from scenery, so it gets clips of its own."""


class Truth(NamedTuple):
    luma: NDArray
    chroma: NDArray
    struck: NDArray
    """The luma with its damage, but with no noise and no line displaced."""
    cover: NDArray
    timing: Timing
    severity: float


@dataclass
class TrainingClip:
    pictures: list[Picture]
    truths: list[Truth]
    neighbours: list[list[int]]
    references: list[list[int]]


def _references(severities: list[float], fields: int, rng: RandomGenerator) -> list[list[int]]:
    """Mimic the analysis, with its mistakes: references may be missing, distant or damaged."""
    scores = [severity + rng.gauss(0, 0.08) for severity in severities]
    limit = max(0.2, sorted(scores)[min(2 * fields, len(scores)) - 1])
    clean, whim = [number for number, score in enumerate(scores) if score <= limit], rng.choice((0.1, 0.1, 0.5, 2))
    return [
        sorted(
            (other for other in clean if other != number and (other - number) % fields == 0),
            key=lambda other: abs(other - number) * rng.lognormvariate(0, whim),
        )
        for number in range(len(scores))
    ]


def _half_width(chroma: NDArray) -> NDArray:
    return (chroma[..., 0::2] + chroma[..., 1::2]) / 2


def _bobbed(picture: Picture, truth: Truth, parity: int, sharpness: float) -> tuple[Picture, Truth]:
    def doubled(planes: NDArray, sharpness: float = sharpness) -> NDArray:
        frame = bobbed(torch.from_numpy(planes.reshape(-1, *planes.shape[-2:])), parity, sharpness)
        return frame.numpy().reshape(*planes.shape[:-2], -1, planes.shape[-1])

    shifts, stretch = (doubled(lines[:, None], 0)[:, 0] for lines in truth.timing[:2])
    timing = Timing(shifts, stretch, 2 * truth.timing.hop)
    planes = map(doubled, (truth.luma, truth.chroma, truth.struck))
    return (
        Picture.captured(doubled(picture.luma), doubled(picture.chroma), False),
        Truth(next(planes), next(planes), next(planes), doubled(truth.cover, 0), timing, truth.severity),
    )


def training_clip(
    passages: list[Tensor], rng: RandomGenerator, count: int, size: tuple[int, int], kinds: tuple[float, ...]
) -> TrainingClip:
    """About `count` pictures of a size.

    Args:
        kinds: How often the tape is sound, has only steady faults, has bursts too, and is just creased.
    """
    woven = rng.chance(INTERLACED)
    bob = not woven and rng.chance(BOBBED)
    fields = 1 + (woven or bob)
    # A clip's fields are sometimes taken for frames, or its frames for fields.
    interlaced = (fields == 2) != rng.chance(0.06)
    frames = scene(passages, rng, -(-count // fields), (size[0] * (1 + woven), size[1]), interlaced, EDITED)
    [faults] = rng.choices((SOUND, STEADY, FAULTS, CREASED), kinds)
    if rng.chance(BLANK):
        backdrops.snow(Canvas(frames.numpy(), [], 1, passages, rng))
        faults = SOUND
    tape, start = Tape(rng.getrandbits(48), fields == 2 and rng.chance(0.8), faults), rng.randrange(600)

    pictures, truths, wrong_order = [], [], rng.chance(0.04)
    for number, frame in enumerate(frames, start):
        played, clean = tape.play(frame, number), tape.at_best(frame).numpy()
        captured = torch.round(played.picture * LUMA_SPAN).div_(LUMA_SPAN).numpy()
        for field in range(fields)[:: -1 if wrong_order else 1]:
            rows = slice(field, None, fields)
            pictures.append(Picture.captured(captured[0, rows].copy(), _half_width(captured[1:, rows]), fields == 2))
            struck, cover, timing = (
                played.struck[0, rows].numpy(),
                played.cover[rows].numpy(),
                played.timing(field, fields),
            )
            truths.append(Truth(clean[0, rows], _half_width(clean[1:, rows]), struck, cover, timing, played.severity))

    if bob:
        sharpness = rng.choice(BOB_SHARPNESSES)
        for n, pair in enumerate(zip(pictures, truths, strict=True)):
            pictures[n], truths[n] = _bobbed(*pair, (n + wrong_order) % 2, sharpness)

    # A still, or a very short shot.
    most = rng.choice((0, 0, 1, 1, 2, 3)) if rng.chance(0.05) else NEIGHBOURS
    neighbours = [nearest(number, range(len(pictures)), most) for number in range(len(pictures))]
    references = _references([truth.severity for truth in truths], fields, rng)
    return TrainingClip(pictures, truths, neighbours, references if most == NEIGHBOURS else [[] for _ in pictures])
