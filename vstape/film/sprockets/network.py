"""The sprocket-hole network of Helm and Kampel: the low-level features of MobileNetV2 under an FCN head."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vstape.runtime.weights import Network

SIZE = 192, 256
BACKBONE = "mobilenetv2_100.ra_in1k"
PRIOR = -3
"""The logit of an untrained network: holes are a small part of a scan."""


@dataclass(frozen=True)
class SprocketConfig:
    width: int = 48


def backbone(pretrained: bool) -> nn.Module:
    import timm

    whole = timm.create_model(BACKBONE, pretrained, in_chans=1)
    return nn.Sequential(nn.Sequential(whole.conv_stem, whole.bn1, *whole.blocks[:2]), whole.blocks[2][0])  # type: ignore[index, arg-type]


def _layer(inputs: int, outputs: int, stride: int = 1, reach: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, reach, reach, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class SprocketNet(Network):
    kind, Config = "sprockets", SprocketConfig

    def __init__(self, config: SprocketConfig) -> None:
        super().__init__(config)
        width = config.width
        self.backbone = backbone(pretrained=False)
        self.local = _layer(32 + 3, width)
        self.down = _layer(width, width, 2)
        self.layout = nn.ModuleList(_layer(width, width, reach=reach) for reach in (1, 3, 1))
        self.across = nn.Conv2d(3 * width, width, 1)
        self.join = _layer(width, 24)
        self.head = nn.Sequential(_layer(24 + 16, 32), nn.Conv2d(32, 16, 1), nn.PixelShuffle(4))

    def forward(self, grey: Tensor) -> Tensor:
        """(n, 1, *`SIZE`) in [0, 1] to the logits that each pixel is in a hole."""
        grey = (grey - grey.mean((2, 3), keepdim=True)) / (grey.std((2, 3), keepdim=True) + 0.05)
        grey = grey.to(next(self.parameters()).dtype)
        quarter = self.backbone[0](grey.contiguous(memory_format=torch.channels_last))  # type: ignore[index]
        eighth = self.backbone[1](quarter)  # type: ignore[index]
        # A hole is known by where it is, and by what lies in line with it, as much as by its look.
        y, x = (torch.linspace(-1, 1, side, device=grey.device).abs() for side in eighth.shape[2:])
        place = torch.stack(torch.broadcast_tensors(y[:, None], x)).to(eighth).expand(len(grey), -1, -1, -1)
        local = self.local(torch.cat([eighth, place, F.avg_pool2d(grey, 8).to(eighth)], 1))
        wide = self.down(local)
        for i, layer in enumerate(self.layout):
            if i == 2:
                lines = [wide.amax(axes, keepdim=True).expand_as(wide) for axes in ((2,), (3,), (2, 3))]
                wide = wide + self.across(torch.cat(lines, 1))
            wide = wide + layer(wide)
        joined = F.interpolate(self.join(local + F.interpolate(wide, scale_factor=2)), scale_factor=2)
        return self.head(torch.cat([quarter + joined, F.pixel_unshuffle(grey, 4).to(quarter)], 1)).float() + PRIOR
