"""The Swin-UNet of the TAPE paper (sections 3.3 and 3.4). Attribute names are those of the published checkpoint."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vstape.runtime.devices import placed
from vstape.runtime.weights import Network
from vstape.tape.paper.blocks import Frames, FusionBlock, SwinBlock

FRAMES = 5
REFERENCES = 5
MULTIPLE = 16
SMALLEST = 128


@dataclass(frozen=True)
class PaperConfig:
    width: int = 96
    heads: int = 8
    extractor_width: int = 96
    shallow: int = 2
    deep: int = 6
    """Blocks in a layer: `deep` in one layer of each of the three parts, and `shallow` in the rest."""
    published: bool = False
    """Group windows as the authors' checkpoint was trained to, not as their paper says."""


class _Conv(nn.Conv2d):
    """3x3, on (batch, height, width, channel)."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, 3, stride, 1)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def _shuffle(x: Tensor) -> Tensor:
    return F.pixel_shuffle(x.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)


class _Merge(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.reduction = nn.LayerNorm(4 * width), nn.Linear(4 * width, 2 * width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.reduction(
            self.norm(torch.cat([x[:, row::2, column::2] for column in (0, 1) for row in (0, 1)], -1))
        )


class _Expand(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.before_conv, self.after_conv = _Conv(width, 2 * width), _Conv(width // 2, width // 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.after_conv(F.leaky_relu(_shuffle(self.before_conv(x)), 0.1, inplace=True))


class _SwinLayer(nn.Module):
    def __init__(self, width: int, heads: int, depth: int, sampling: nn.Module) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(SwinBlock(width, heads, bool(i % 2)) for i in range(depth))
        self.last_conv, self.sampling_operation = _Conv(width, width), sampling

    def needs(self, wanted: set[int], count: int) -> list[set[int]]:
        """The frames needed before each block, and after the last."""
        stages = [wanted]
        for block in reversed(self.blocks):
            assert isinstance(block, SwinBlock)
            stages.insert(0, block.needs(stages[0], count))
        return stages

    def forward(self, frames: Frames, wanted: set[int], count: int, chunk: int | None) -> Frames:
        x = frames
        for block, stage in zip(self.blocks, self.needs(wanted, count)[1:], strict=True):
            x = block(x, stage, count, chunk)
        return {frame: self.sampling_operation(frames[frame] + self.last_conv(x[frame])) for frame in wanted}


class _FusionLayer(nn.Module):
    def __init__(self, width: int, depth: int, config: PaperConfig) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            FusionBlock(width, config.heads, bool(i % 2), config.published) for i in range(depth)
        )
        self.last_conv = _Conv(width, width)

    def forward(self, frames: Frames, references: list[Tensor], wanted: set[int], chunk: int | None) -> Frames:
        x = frames
        for block in self.blocks:
            x = block(x, references, wanted if block is self.blocks[-1] else set(frames), chunk)
        # Once for the layer's own skip connection, and once for the network's.
        return {frame: self.last_conv(x[frame]).add_(frames[frame], alpha=2) for frame in wanted}


class _Extractor(nn.Module):
    """The first three stages of Swin-T, frozen."""

    mean: Tensor
    std: Tensor

    def __init__(self, width: int) -> None:
        from torchvision.models import SwinTransformer

        super().__init__()
        swin = SwinTransformer([4, 4], width, [2, 2, 6], [3, 6, 12], [7, 7], stochastic_depth_prob=0)
        self.swin_net = swin.features.requires_grad_(False)
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1))

    def forward(self, pictures: Tensor) -> list[Tensor]:
        x, stages = ((pictures - self.mean) / self.std).to(self.swin_net[0][0].weight.dtype), []
        for child in self.swin_net:
            stages.append(x := child(x))
        return stages[1::2]


class SwinUNet(Network):
    """Works on RGB in [0, 1], at sizes that are multiples of `MULTIPLE` and at least `SMALLEST`."""

    kind, Config = "paper", PaperConfig
    references = REFERENCES

    def __init__(self, config: PaperConfig) -> None:
        super().__init__(config)
        self.chunk: int | None = None
        """About how many values go through a block at a time. None takes a whole frame."""
        heads, few, many = config.heads, config.shallow, config.deep
        widths = [config.width << level for level in range(4)]
        self.conv_input, self.conv_output = _Conv(3, widths[0], 2), _Conv(widths[0] // 2, 3)
        self.encoding_layers = nn.ModuleList(
            _SwinLayer(width, heads, depth, _Merge(width))
            for width, depth in zip(widths, (few, few, many), strict=False)
        )
        self.decoding_layers = nn.ModuleList(
            _SwinLayer(width, heads, depth, _Expand(width))
            for width, depth in zip(reversed(widths), (few, many, few, few), strict=True)
        )
        self.mrsff_layers = nn.ModuleList(
            _FusionLayer(width, depth, config) for width, depth in zip(widths, (few, many, few), strict=False)
        )
        self.ref_feature_extractor = _Extractor(config.extractor_width)
        self.ref_feature_extractor_conv = nn.ModuleList(
            nn.Sequential(_Conv(config.extractor_width << level, 4 * widths[level])) for level in range(3)
        )

    def prepared(self, device: torch.device, dtype: torch.dtype) -> SwinUNet:
        """A copy that is ready to run, in chunks that fit a CPU's cache or keep a GPU busy."""
        ready = placed(self, device, dtype)
        ready.chunk = 1 << 19 if device.type == "cpu" else 1 << 25
        return ready

    def describe(self, reference: Tensor) -> list[Tensor]:
        """The features, at three scales, of a (batch, 3, height, width) reference."""
        stages = zip(self.ref_feature_extractor_conv, self.ref_feature_extractor(reference), strict=True)
        return [_shuffle(conv(stage)) for conv, stage in stages]

    def forward(self, window: Tensor, references: list[list[Tensor]], keep: Iterable[int] | None = None) -> Tensor:
        """Restore a (batch, T, 3, height, width) window, given what `describe` made of each reference.

        Returns:
            The frames listed in `keep`, or all of them, not clamped. Work that cannot reach them is skipped.
        """
        count = window.shape[1]
        everything, kept = set(range(count)), list(range(count) if keep is None else keep)
        pixels = window.to(self.conv_input.weight.dtype).permute(1, 0, 3, 4, 2)
        skips = [{frame: self.conv_input(pixels[frame].contiguous()) for frame in everything}]
        for layer in self.encoding_layers:
            skips.append(layer(skips[-1], everything, count, self.chunk))
        y = self.decoding_layers[0](skips.pop(), everything, count, self.chunk)
        for level in (2, 1, 0):
            decoder, wanted = self.decoding_layers[3 - level], everything if level else set(kept)
            assert isinstance(decoder, _SwinLayer)
            y = {frame: y[frame] + skip for frame, skip in skips.pop().items()}
            features = [reference[level] for reference in references]
            y = self.mrsff_layers[level](y, features, decoder.needs(wanted, count)[0], self.chunk)
            y = decoder(y, wanted, count, self.chunk)
        return window[:, kept] + torch.stack([self.conv_output(y[frame]) for frame in kept], 1).movedim(-1, 2)
