"""The training task for the sprocket-hole network."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim import Optimizer

from vstape.film.sprockets.gauges import GAUGES
from vstape.film.sprockets.network import SIZE, SprocketConfig, SprocketNet, backbone
from vstape.simulate.randomness import RandomGenerator
from vstape.simulate.scans import develop, scan
from vstape.simulate.scenes import scene
from vstape.training.muon import muon
from vstape.training.replay import Example, Replay


def pretrained() -> SprocketNet:
    """A new network with ImageNet's weights in its backbone."""
    network = SprocketNet(SprocketConfig())
    network.backbone = backbone(pretrained=True)
    return network


class SprocketTask(Replay[SprocketNet]):
    batch, capacity, reuse = 8, 4000, 2

    def optimisers(self) -> list[Optimizer]:
        # The backbone stays as it is: that is quick, and keeps what it knows of real pictures.
        self.model.backbone.requires_grad_(False).eval()
        return muon(self.model, self.rate)

    def examples(self, rng: RandomGenerator) -> list[Example]:
        source = rng.choice(self.passages)
        small = F.interpolate(
            source[rng.randrange(len(source))][None],
            scale_factor=rng.uniform(0.4, 1),
            mode="bilinear",
            antialias=True,
        )
        picture = scene([small], rng, 1, SIZE, interlaced=False)[0, 0]
        luma, holes = develop(picture, rng), torch.zeros(SIZE)
        examples: list[Example] = []
        for i in range(4):
            if i:
                luma, holes, *_ = scan(picture, rng, SIZE, rng.choice([*GAUGES, "16mm", "9.5mm"]))
            flips = [axis for axis in (0, 1) if rng.chance(0.5)]
            examples.append((luma.flip(flips)[None].half(), holes.flip(flips)[None].half()))
        return examples

    def cost(self, batch: list[Tensor], step: int) -> Tensor:
        grey, holes = (part.float() for part in batch)
        with self.autocast():
            logits = self.model(grey)
        found = logits.sigmoid()
        overlap = (2 * (found * holes).sum((1, 2, 3)) + 10) / ((found.square() + holes.square()).sum((1, 2, 3)) + 10)
        return 10 * F.binary_cross_entropy_with_logits(logits, holes) + (1 - overlap).mean()
