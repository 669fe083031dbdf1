"""Short runs of simulated tape, with their truth, arranged as the filter would arrange them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from vstape.simulate.filtering import blur
from vstape.simulate.randomness import RandomGenerator
from vstape.simulate.scenes import scene
from vstape.simulate.tape.playback import Played, Tape
from vstape.tape.fill.fusion import NEIGHBOURS, REFERENCES
from vstape.tape.lite import nearest
from vstape.tape.picture import Guide, Picture


@dataclass
class TrainingClip:
    truth: Tensor
    played: list[Played]
    views: list[Picture]
    neighbours: list[list[int]]
    references: list[list[int]]

    def guides(self, number: int, straightened: list[Picture] | None = None) -> tuple[list[Guide], list[Guide]]:
        """A frame's neighbours, as captured or `straightened`, and its references, as captured."""
        neighbours, references = (
            [Guide(views[other], other - number) for other in others[number]]
            for views, others in ((straightened or self.views, self.neighbours), (self.views, self.references))
        )
        return neighbours, references


def _references(played: list[Played], rng: RandomGenerator, count: int) -> list[list[int]]:
    """Mimic the analysis, with its mistakes: references may be missing, distant or damaged."""
    severities = [frame.severity + rng.gauss(0, 0.08) for frame in played]
    limit = max(0.2, sorted(severities)[min(1, len(played) - 1)])
    clean = [number for number, severity in enumerate(severities) if severity <= limit]
    whim = rng.choice((0.1, 0.1, 0.5, 2))
    ranked = [
        sorted(
            (other for other in clean if other != number),
            key=lambda other: abs(other - number) * rng.lognormvariate(0, whim),
        )
        for number in range(len(played))
    ]
    return [others[: 0 if rng.chance(0.08) else count] for others in ranked]


def training_clip(
    passages: list[Tensor],
    seed: int,
    count: int,
    size: tuple[int, int],
    device: torch.device,
    references: int = REFERENCES,
) -> TrainingClip:
    """Make a take of `count` frames."""
    rng = RandomGenerator("take", seed)
    interlaced = rng.chance(0.3)
    truth = scene(passages, rng, count, size, interlaced)
    if rng.chance(0.04):
        # A cut that the analysis missed.
        cut = rng.randrange(count)
        truth[cut:] = scene(passages, rng, count, size, interlaced)[cut:]
    if blank := rng.chance(0.018):
        # Blank tape. Its snow hides no picture, and is to be left alone.
        grain = rng.texture(count, *size, 1, rng.choice((1, 1, 2, 5)))
        grain = grain if rng.chance(0.6) else grain.tanh() * 1.4
        truth[:, 0] = (rng.uniform(0.3, 0.6) + rng.uniform(0.1, 0.4) * grain).clamp(0, 1)
        truth[:, 1:] = 0
    tape, start = Tape(seed, rng.chance(0.9 if interlaced else 0.1)), rng.randrange(600)
    if blank or rng.chance(0.13):
        played = [Played(frame, torch.zeros(size[0]), torch.ones(size[0]), 0) for frame in truth.clone()]
    else:
        played = [tape.play(frame, start + number) for number, frame in enumerate(truth)]
        truth = tape.soften(truth)
    if rng.chance(0.85):
        # Subsampled chroma.
        for picture in (*truth, *(frame.picture for frame in played)):
            picture[1:] = blur(picture[1:], 0.8)

    # Captures are sometimes flagged wrongly.
    fields = 2 if rng.chance(0.8 if interlaced else 0.08) else 1
    views = [Picture.of(((frame.picture * 219).round_() / 219).to(device), fields) for frame in played]
    # A still, or a very short shot.
    most = rng.choice((0, 0, 0, 0, 1, 2)) if rng.chance(0.07) else NEIGHBOURS
    neighbours = [nearest(number, range(count), most) for number in range(count)]
    return TrainingClip(truth.to(device), played, views, neighbours, _references(played, rng, most and references))
