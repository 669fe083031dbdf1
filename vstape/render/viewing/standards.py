"""The tags that a standard capture lacks. Players would guess square pixels, and often HD's colours."""

from fractions import Fraction
from typing import NamedTuple

import vapoursynth as vs

from vstape.filters.vs.frames import LARGEST_SD
from vstape.render.encoder import UNSPECIFIED


class Standard(NamedTuple):
    heights: range
    """Of its captures, which may lack some lines or hold the data lines too."""
    lines: int
    colours: dict[str, int]


STANDARDS = (
    Standard(range(476, 513), 480, {"_Matrix": 6, "_Primaries": 6, "_Transfer": 6}),
    Standard(range(570, 609), 576, {"_Matrix": 5, "_Primaries": 5, "_Transfer": 6}),
)
SCREEN = Fraction(4, 3)
ACTIVE = {352: 352, 480: 480, 544: 528} | dict.fromkeys(range(702, 721), 704)
"""For each width that captures have, how many of its pixels span the screen."""


def assumed_tags(clip: vs.VideoNode, props: dict[str, int]) -> dict[str, int]:
    standard = next((each for each in STANDARDS if clip.height in each.heights), None)
    if not standard or clip.width > LARGEST_SD[0]:
        return {}
    tags = {key: value for key, value in standard.colours.items() if props.get(key, UNSPECIFIED) == UNSPECIFIED}
    if clip.format.color_family != vs.YUV:
        tags.pop("_Matrix", None)
    if clip.width in ACTIVE and not props.get("_SARNum"):
        shape = SCREEN * standard.lines / ACTIVE[clip.width]
        tags |= {"_SARNum": shape.numerator, "_SARDen": shape.denominator}
    return tags
