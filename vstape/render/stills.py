"""Frames as pictures for people to look at."""

import vapoursynth as vs
from einops import rearrange
from PIL import Image

from vstape.filters.vs.frames import Frame


def still(frame: vs.VideoFrame) -> Image.Image:
    pixels = (Frame(frame).pixels("rgb").clip(0, 1) * 255).round().astype("u1")
    return Image.fromarray(rearrange(pixels, "plane y x -> y x plane"))
