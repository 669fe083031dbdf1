"""What makes a viewing copy. It is decided once for a whole recording, so that all pieces agree."""

from fractions import Fraction
from typing import NamedTuple

import vapoursynth as vs

from vstape.filters.survey import sample_numbers
from vstape.filters.vs.frames import Frame
from vstape.render.findings.content import Content, content_of
from vstape.render.formats import converted, padded, properties_of, stand_in
from vstape.render.viewing.cadence import Cadence, cadence_of
from vstape.render.viewing.crop import Crop, blanking, cropped, steps
from vstape.render.viewing.deinterlace import progressive
from vstape.render.viewing.levels import gain_for, levelled
from vstape.render.viewing.standards import assumed_tags

AUTO = "auto"
SAMPLES = 24
BLOCK = 4
"""QTGMC needs each field's chroma whole."""


class View(NamedTuple):
    cadence: Cadence | None = None
    """None unless it is deinterlaced."""
    gain: float = 1.0
    crop: Crop = Crop()

    @property
    def ratio(self) -> Fraction:
        return (self.cadence or Cadence.PROGRESSIVE).ratio

    def numbers(self, frames: range, length: int) -> range:
        """The frames of a result of this length that show these of the source."""
        first = min(round(frames.start * self.ratio), length - 1)
        return range(first, min(max(round(frames.stop * self.ratio), first + 1), length))

    def account(self) -> list[str]:
        changes = {
            "deinterlaced to double rate": self.cadence == Cadence.INTERLACED,
            "3:2 telecine undone": self.cadence == Cadence.TELECINE,
            f"level lowered to {self.gain:.1%}, since much was above white": self.gain != 1,
            f"cropped by {','.join(map(str, self.crop))}": any(self.crop),
        }
        return [f"changed: {words}" for words, made in changes.items() if made]


def view_for(clip: vs.VideoNode, props: dict[str, int], deinterlace: bool, crop: Crop | str | None) -> View:
    if not deinterlace and crop != AUTO:
        return View(crop=crop if isinstance(crop, Crop) else Crop())
    frames = map(clip.get_frame, sample_numbers(len(clip), SAMPLES)[::2])
    lumas = [Frame(frame).luma() for frame in frames if content_of(frame) == Content.PICTURE]
    interlaced = bool(props.get("_FieldBased"))
    if not isinstance(crop, Crop):
        crop = blanking(lumas, steps(clip.format, 1 + (interlaced and not deinterlace))) if crop else Crop()
    return View(cadence_of(clip, interlaced), gain_for(lumas), crop) if deinterlace else View(crop=crop)


def _workable(clip: vs.VideoNode, props: dict[str, int]) -> vs.VideoNode:
    """In a format and size that QTGMC and VIVTC take."""
    form = clip.format
    across = min(form.subsampling_w, 1)
    down = int((form.subsampling_w, form.subsampling_h) == (1, 1))
    target = vs.core.query_video_format(vs.YUV, vs.INTEGER, min(form.bits_per_sample, 16), across, down)
    return converted(padded(clip, BLOCK, BLOCK), props, target, limited=True)


def viewed(
    clip: vs.VideoNode, capture: vs.VideoNode, props: dict[str, int], view: View
) -> tuple[vs.VideoNode, dict[str, int]]:
    """The repaired `clip` as it is to be seen, and the properties that then describe it."""
    if view.cadence:
        assumed = assumed_tags(clip, props)
        clip, props = levelled(clip, view.gain).std.SetFrameProps(**assumed), props | assumed
    if view.cadence and (order := props.get("_FieldBased")):
        props, work = properties_of(_workable(stand_in(clip, props), props)), _workable(clip, props)
        clip = progressive(work, capture, view.cadence, order).std.CropAbs(clip.width, clip.height)
        props |= {"_FieldBased": 0}
    return cropped(clip, view.crop, 2 if props.get("_FieldBased") else 1), props
