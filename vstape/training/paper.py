"""The paper's training recipe (sections 4.1 and 7)."""

import contextlib
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from vstape.errors import TapeError
from vstape.simulate.randomness import RandomGenerator
from vstape.simulate.scenes import scene
from vstape.simulate.tape.playback import Tape
from vstape.tape.paper.model import FRAMES, REFERENCES, PaperConfig, SwinUNet
from vstape.training.footage import read_pair
from vstape.training.replay import Example, Replay
from vstape.video.colour import yuv_to_rgb
from vstape.video.tensors import to_float

PATCH = 128
RUN = 24
"""Frames from which a window and its references are drawn."""
EXTRACTOR = "swin_tiny_patch4_window7_224.ms_in1k"
VGG_LAYERS = (8, 17, 26, 34)
"""relu2_2, relu3_4, relu4_4 and conv5_4."""


def pretrained() -> SwinUNet:
    """A new network with ImageNet's Swin-T as its reference extractor."""
    import timm

    network = SwinUNet(PaperConfig())
    renames = {"patch_embed.proj": "0.0", "patch_embed.norm": "0.2", "mlp.fc1": "mlp.0", "mlp.fc2": "mlp.3"}
    for stage in range(3):
        renames |= {f"layers.{stage}.blocks": f"{2 * stage + 1}", f"layers.{stage}.downsample": f"{2 * stage}"}
    tensors = {}
    for name, tensor in timm.create_model(EXTRACTOR, pretrained=True).state_dict().items():
        for old, new in renames.items():
            name = name.replace(old, new)
        tensors[name] = tensor
    for name, parameter in network.ref_feature_extractor.swin_net.named_parameters():
        parameter.data.copy_(tensors[name])
    return network


def vgg19() -> nn.Sequential:
    from torchvision import models

    try:
        with contextlib.redirect_stdout(sys.stderr):
            return models.vgg19(weights=models.VGG19_Weights.IMAGENET1K_V1).features
    except OSError as error:
        raise TapeError(f"cannot download VGG-19 for the perceptual loss ({error}); run once with a network") from error


class PaperTask(Replay[SwinUNet]):
    """Learns from pairs of videos if it is given any, and otherwise from simulated damage."""

    batch, capacity, reuse = 2, 400, 1

    def use(self, pairs: list[tuple[Path, Path]]) -> PaperTask:
        self.pairs = pairs
        self.judge = vgg19()[: VGG_LAYERS[-1] + 1].eval().requires_grad_(False).to(self.device)
        return self

    def optimisers(self) -> list[Optimizer]:
        self.model.ref_feature_extractor.requires_grad_(False)
        learning = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        return [torch.optim.AdamW(learning, self.rate, betas=(0.9, 0.99), weight_decay=0.01)]

    @staticmethod
    def schedule(step: int, done: float) -> float:
        return 1

    def _run(self, rng: RandomGenerator) -> tuple[Tensor, Tensor]:
        if not self.pairs:
            clean = scene(self.passages, rng, RUN, (2 * PATCH, 3 * PATCH), interlaced=False)
            tape = Tape(rng.getrandbits(48), interlaced=False)
            played = [tape.play(frame, number).picture for number, frame in enumerate(clean)]
            return torch.stack(played), torch.stack(list(map(tape.at_best, clean)))
        pair = rng.choice(self.pairs)
        damaged, clean = read_pair(pair, rng.random(), RUN)
        if len(clean) < FRAMES or min(clean.shape[2:]) < PATCH:
            raise TapeError(f"{pair[0]} is too small to train on; use at least {FRAMES} frames of {PATCH}x{PATCH}")
        return to_float(damaged), to_float(clean)

    def examples(self, rng: RandomGenerator) -> list[Example]:
        damaged, clean = self._run(rng)
        # The truth tells which frames are the cleanest better than CLIP could.
        cleanest = (damaged - clean).square().mean((1, 2, 3)).argsort()[: max(REFERENCES, len(clean) // 3)].tolist()
        examples: list[Example] = []
        for _ in range(8):
            first, (top, left) = (
                rng.randint(0, len(clean) - FRAMES),
                (rng.randint(0, side - PATCH) for side in clean.shape[2:]),
            )
            window = list(range(first, first + FRAMES))
            references = sorted(cleanest, key=lambda number: abs(number - window[FRAMES // 2]))[:REFERENCES]
            parts = (damaged, window), (damaged, rng.sample(references, REFERENCES)), (clean, window)
            examples.append(
                tuple(
                    torch.from_numpy(
                        yuv_to_rgb(run[..., top : top + PATCH, left : left + PATCH][numbers].numpy()).clip(0, 1)
                    )
                    for run, numbers in parts
                )
            )
        return examples

    def _perceptual(self, result: Tensor, truth: Tensor) -> Tensor:
        extractor = self.model.ref_feature_extractor
        seen, wanted = ((pictures.flatten(0, 1) - extractor.mean) / extractor.std for pictures in (result, truth))
        total = result.new_zeros(())
        for position, layer in enumerate(self.judge):
            seen, wanted = layer(seen), layer(wanted)
            if position in VGG_LAYERS:
                total = total + F.mse_loss(seen.float(), wanted.float())
        return total

    def cost(self, batch: list[Tensor], step: int) -> Tensor:
        window, references, truth = batch
        with self.autocast():
            result = self.model(window, [self.model.describe(reference) for reference in references.unbind(1)])
            perceptual = self._perceptual(result, truth)
        return 200 * ((result - truth).square() + 1e-24).sqrt().mean() + perceptual
