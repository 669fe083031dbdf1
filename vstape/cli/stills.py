"""Frames as pictures for people to look at."""

import vapoursynth as vs
from PIL import Image

from vstape.filters.pictures import Picture
from vstape.networks.devices import CPU


def still(frame: vs.VideoFrame) -> Image.Image:
    pixels = Picture(frame, CPU).pixels("rgb").clamp(0, 1).mul(255).round().byte()
    return Image.fromarray(pixels.permute(1, 2, 0).numpy())
