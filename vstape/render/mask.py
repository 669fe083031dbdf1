"""The picture, video or script that --mask names, as a GRAY clip."""

from pathlib import Path

import numpy as np
import vapoursynth as vs
from PIL import Image

from vstape.errors import TapeError
from vstape.files import STILLS
from vstape.filters.vs.frames import mask_frame, mask_like

PICTURES = STILLS | {".gif", ".pbm"}


def drawn(path: Path) -> vs.VideoNode | None:
    """The mask in a still picture, or None for any other file. What is transparent counts as black."""
    if path.suffix.lower() not in PICTURES or not path.is_file():
        return None
    try:
        with Image.open(path) as picture:
            if getattr(picture, "is_animated", False) and picture.format != "TIFF":
                return None
            pixels = np.asarray(picture.convert("RGBA"))
    except OSError as error:
        raise TapeError(f"cannot read the mask {path} ({error}); save it as a PNG file") from error
    opaque = pixels[..., 3] > 0
    marked = pixels[..., :3].any(2) & opaque
    if not marked.any() and not opaque.all():
        raise TapeError(f"the mask {path} is all black or transparent; paint what may be changed in white")
    empty = mask_like(vs.core.std.BlankClip(width=marked.shape[1], height=marked.shape[0], format=vs.GRAY8, length=1))
    return empty.std.ModifyFrame(empty, lambda n, f: mask_frame(f, marked))


def filmed(clip: vs.VideoNode) -> vs.VideoNode:
    """The mask in a clip."""
    props, grey = clip.get_frame(0).props, clip
    if clip.format.color_family != vs.GRAY or not props.get("_Range", 1):
        # Black in limited-range video is 16, and must become 0.
        matrix = "709" if clip.format.color_family == vs.RGB else None
        grey = clip.std.SetFieldBased(0).resize.Point(format=vs.GRAY8, range_s="full", matrix_s=matrix)
    if "_Alpha" not in props:
        return grey
    return vs.core.std.Expr([grey, clip.std.PropToClip("_Alpha")], "y 0 > x *")
