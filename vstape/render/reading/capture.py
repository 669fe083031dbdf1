"""A video file or numbered pictures, as a clip with one rate, size, format and field order."""

import logging
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.errors import TapeError
from vstape.files import cache_folder
from vstape.filters.survey import order_of, sample_numbers
from vstape.render.reading.media import Media, seconds
from vstape.render.reading.scan import Scan, Shape, scan
from vstape.render.reading.timeline import USUAL_RATE, Timeline, timeline
from vstape.render.reading.uncropped import uncropped

NO_TIMESTAMP = -(2**63)
TELECINE_RATE = Fraction(24000, 1001)
LISTED = 5
"""How many damaged frames a warning names."""

# BestSource 22 does not declare the timestamps that it returns.
logging.getLogger("vapoursynth").addFilter(lambda record: "named timebaseden" not in record.getMessage())


def _decoded(media: Media, track: int, digest: str, shape: Shape) -> tuple[vs.VideoNode, list[int]]:
    """Every frame that can be decoded, and its timestamp."""
    # BestSource would otherwise write its index beside the capture, and trust it by the file's name and size.
    folder = cache_folder() / "sources"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    opened: Any = vs.core.bs.VideoSource(
        os.fsencode(media.url()),
        track,
        start_number=media.numbers.start if media.numbers else None,
        cachemode=3 if os.access(folder, os.W_OK) else 0,
        cachepath=os.fsencode(folder / digest),
        exporttimestamps=True,
        apply_rotation=False,
    )
    clip, stamps = opened["clip"], np.atleast_1d(opened["timestamps"]).tolist()
    if not clip.format or not clip.width:
        forms = [(frame.width, frame.format) for frame in map(clip.get_frame, sample_numbers(len(clip)))]
        form = max(forms, key=forms.count)[1]
        across, down = 1 << form.subsampling_w, 1 << form.subsampling_h
        clip = clip.resize.Spline36(shape.width // across * across, shape.height // down * down, form.id)
    elif (clip.width, clip.height) != shape[:2]:
        clip = uncropped(clip, media, track, stamps, shape)
    return clip, stamps


def picked(clip: vs.VideoNode, numbers: list[int]) -> vs.VideoNode:
    """These frames of a clip, in this order."""
    # A cycle must be longer than one frame.
    return (clip + clip[0]).std.SelectEvery(len(clip) + 1, numbers, modify_duration=False)


@dataclass(frozen=True)
class Capture:
    """What it takes to make the same clip again in another process."""

    media: Media
    track: int
    digest: str
    shape: Shape
    rate: Fraction
    order: NDArray
    field_order: int

    def arranged(self, clip: vs.VideoNode) -> vs.VideoNode:
        if not np.array_equal(self.order, range(len(clip))):
            clip = picked(clip, self.order.tolist())
        clip = clip.std.AssumeFPS(fpsnum=self.rate.numerator, fpsden=self.rate.denominator)
        if aspect := self.shape.aspect:
            clip = clip.std.SetFrameProps(_SARNum=aspect.numerator, _SARDen=aspect.denominator)
        return clip.std.SetFieldBased(self.field_order)

    def clip(self) -> vs.VideoNode:
        return self.arranged(_decoded(self.media, self.track, self.digest, self.shape)[0])


class Opened(NamedTuple):
    capture: Capture
    clip: vs.VideoNode
    scan: Scan
    timeline: Timeline

    @property
    def length(self) -> float:
        return float(len(self.timeline.order) / self.timeline.rate)

    @property
    def cut_short(self) -> bool:
        """Whether it holds less than its header promises."""
        found = self.scan
        ends = [packets["pts"][-1] - packets["pts"][0] for packets in found.streams.values()]
        short = np.nanmax([self.length, *ends]) < 0.98 * found.promised - 0.2
        return bool(short and not found.joinable and not found.media.numbers)


def field_order_of(clip: vs.VideoNode) -> int:
    return int(order_of([clip.get_frame(number) for number in sample_numbers(len(clip))]))


def _flagged(clip: vs.VideoNode, rate: Fraction) -> vs.VideoNode:
    """If any frame repeats a field, BestSource says only which field comes first."""
    props = clip.get_frame(len(clip) // 2).props
    if "_FieldBased" in props:
        return clip
    return clip.std.SetFieldBased(0 if rate == TELECINE_RATE else 2 if props["TopFieldFirst"] else 1)


def _warn(opened: Opened) -> None:
    warn, path = logging.getLogger("vstape").warning, opened.scan.media.path
    if lost := opened.timeline.undecodable:
        numbers = ", ".join(map(str, lost[:LISTED])) + ", ..." * (len(lost) > LISTED)
        warn("%s: %d frame(s) cannot be decoded, and count as dropped (%s)", path, len(lost), numbers)
    if opened.cut_short:
        words = "%s holds %.1f s of picture out of %.1f s, and may be cut short"
        warn(words, path, opened.length, opened.scan.promised)


def open_capture(media: Media, rate: Fraction | None, field_order: int | None) -> Opened:
    try:
        found = scan(media)
        if not found.shape:
            raise _unreadable(media.path, "no frame can be decoded")
        clip, stamps = _decoded(found.media, found.video, found.digest, found.shape)
        times = np.array([seconds(None if stamp == NO_TIMESTAMP else stamp, found.tick) for stamp in stamps])
        if media.numbers:
            line = timeline(found, times, USUAL_RATE)._replace(rate=rate or USUAL_RATE)
        else:
            line = timeline(found, times, rate)
        if field_order is None:
            field_order = field_order_of(_flagged(clip, line.rate))
    except (av.FFmpegError, vs.Error) as error:
        raise _unreadable(media.path, getattr(error, "strerror", None) or str(error)) from error
    # Only a pass for all streams needs the long look.
    quick = replace(found.media, late_streams=False)
    capture = Capture(quick, found.video, found.digest, found.shape, line.rate, line.order, field_order)
    opened = Opened(capture, capture.arranged(clip), found, line)
    _warn(opened)
    return opened


def _unreadable(path: Path, reason: str) -> TapeError:
    return TapeError(f"cannot read {path} ({reason}); give a video file or a .vpy script")
