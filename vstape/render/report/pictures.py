"""A frame's worst field as captured, as restored and with its marks, for a page to embed."""

import base64
import io
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vstape.filters.vs.frames import field_rows, read_mask
from vstape.render.encoder import pixel_aspect
from vstape.render.report.measuring import Clips
from vstape.render.stills import still

WIDEST = 720
QUALITY = 80
MARK = 255, 0, 200


class Comparison(NamedTuple):
    part: str
    size: tuple[int, int]
    """As it should be shown. A field is stored with only its own lines."""
    before: str
    after: str
    marks: str


def _embedded(picture: Image.Image, kind: str, **options: object) -> str:
    file = io.BytesIO()
    picture.thumbnail((WIDEST, WIDEST))
    picture.save(file, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _overlay(marks: NDArray) -> str:
    return _embedded(Image.fromarray(marks[..., None] * np.array([*MARK, 255], np.uint8)), "png")


def comparison(clips: Clips, number: int) -> Comparison:
    frame = clips.capture.get_frame(number)
    before, after = np.array(still(frame)), np.array(still(clips.restored.get_frame(number)))
    parts = field_rows(frame)
    rows = max(parts, key=lambda rows: abs(after[rows].astype(np.int16) - before[rows]).mean())
    width = min(frame.width, WIDEST)
    height = round(frame.height * width / frame.width / (pixel_aspect(dict(frame.props)) or 1))
    old, new = (_embedded(Image.fromarray(each[rows]), "jpeg", quality=QUALITY) for each in (before, after))
    part = ("top field", "bottom field")[rows.start] if len(parts) > 1 else "whole frame"
    return Comparison(part, (width, height), old, new, _overlay(read_mask(clips.marks.get_frame(number))[rows]))
