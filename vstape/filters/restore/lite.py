"""Feeds the default model."""

from collections.abc import Callable

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.filters.analyze import Verdict, read_verdict
from vstape.filters.restore.settings import Settings, shown
from vstape.filters.survey import recording_of, sample_numbers
from vstape.filters.vs.fetching import Frames, Key, fetching
from vstape.filters.vs.frames import Frame, mask_frame, mask_like, read_mask
from vstape.filters.vs.requests import Step, forget_samples, read_record, record_clip
from vstape.runtime.throttle import Throttle
from vstape.tape.compose import Controls
from vstape.tape.engine import REACH, Engine
from vstape.tape.evidence import is_damaged
from vstape.tape.lite import Lite
from vstape.tape.stages import AROUND, Shared

CLIP, SURVEY, ANALYSIS, OTHER = range(4)
BEHIND = 4
"""Frames further back than this are seldom needed, because their results are kept."""
MOSTLY = 0.5
"""A line moves if this much of it is inside the mask."""


class _Source:
    def __init__(self, frames: Frames, length: int, fields: int, references: int) -> None:
        self._frames, self._length, self._fields, self._references = frames, length, fields, references

    def frame(self, number: int) -> Frame:
        near = range(self._length)[max(number - AROUND, 0) : number + AROUND + 1]
        return Frame(self._frames.get((CLIP, number), ((CLIP, other) for other in near)), self._fields)

    def verdict(self, number: int) -> Verdict:
        return read_verdict(self._frames.get((ANALYSIS, number)), number, self._length)

    def planes(self, number: int) -> tuple[NDArray, NDArray]:
        return self.frame(number).narrowed()

    def is_lower(self, number: int) -> bool:
        return self.frame(number).frame.props.get("_Field") == 0

    def references(self, number: int) -> list[int]:
        return self.verdict(number).references[: self._references] if self._references else []


def _driven(
    network: Lite,
    template: vs.VideoNode,
    clips: tuple[vs.VideoNode, vs.VideoNode, vs.VideoNode],
    settings: Settings,
    finish: Callable[[int, Engine, _Source, Frames], vs.VideoFrame],
    every_frame: bool = False,
) -> vs.VideoNode:
    """`clips` are the capture, its analysis, and one that `finish` may fetch as `OTHER`.

    Args:
        every_frame: Whether `finish` always restores its frame.
    """
    (clip, analysis, other), length = clips, template.num_frames
    throttle = Throttle(clip.width * clip.height)
    shared = Shared(network, length, settings.devices, settings.dtype, throttle.count)

    def survey(*_: object) -> Step:
        samples = [(clip, number) for number in sample_numbers(length)]

        def work(frames: list[vs.VideoFrame]) -> object:
            # A wrong analysis must fail now, and not hours later when a reference is first needed.
            for frame in frames[len(samples) :]:
                read_verdict(frame, 0, length)
            forget_samples()
            return recording_of(frames[: len(samples)])

        return samples + [(analysis, 0)] * settings.foreign_analysis, work

    def usual(n: int) -> list[Key]:
        return [(SURVEY, 0), *((CLIP, number) for number in range(max(n - BEHIND, 0), min(n + REACH + 1, length)))]

    def work(n: int, frames: Frames) -> vs.VideoFrame:
        recording = read_record(frames.get((SURVEY, 0)))
        source = _Source(frames, length, recording.fields, settings.references)
        engine = Engine(shared, recording, source)
        if every_frame:
            throttle.share(engine.groundwork(n))
        with throttle.enter():
            return finish(n, engine, source, frames)

    inputs = [clip, record_clip(1, 1, survey, uses=[clip]), analysis, other]
    return fetching(template, inputs, usual, work, BEHIND + REACH + AROUND + 2 * throttle.count)


def restored(
    network: Lite,
    clip: vs.VideoNode,
    analysis: vs.VideoNode,
    mask: vs.VideoNode | None,
    settings: Settings,
    controls: Controls,
) -> vs.VideoNode:
    def finish(n: int, engine: Engine, source: _Source, frames: Frames) -> vs.VideoFrame:
        picture = source.frame(n)
        if not any(controls) or (settings.keep_clean and source.verdict(n).clean):
            return shown(picture, np.zeros_like(picture.pixels("yuv")), "yuv") if settings.show else picture.frame
        inside = None if mask is None else read_mask(frames.get((OTHER, min(n, mask.num_frames - 1))))
        luma, chroma, found = engine.change(n, controls, None if inside is None else inside.mean(1) >= MOSTLY)
        if settings.show:
            result = shown(picture, picture.format.widened(luma, chroma) * (True if inside is None else inside), "yuv")
        else:
            result = picture.plus_narrow(luma, chroma, inside)
        result.props.update({f"Tape{name.title().replace('_', '')}": value for name, value in found._asdict().items()})
        return result

    clips = clip, analysis, clip if mask is None else mask
    return _driven(network, clip, clips, settings, finish, every_frame=any(controls) and not settings.keep_clean)


def marked(network: Lite, clip: vs.VideoNode, analysis: vs.VideoNode, settings: Settings) -> vs.VideoNode:
    empty = mask_like(clip)

    def finish(n: int, engine: Engine, _: _Source, frames: Frames) -> vs.VideoFrame:
        return mask_frame(frames.get((OTHER, 0)), engine.damage(n))

    return _driven(network, empty, (clip, analysis, empty), settings, finish)


def judged(network: Lite, clip: vs.VideoNode, ranking: vs.VideoNode, settings: Settings) -> vs.VideoNode:
    def finish(n: int, engine: Engine, source: _Source, frames: Frames) -> vs.VideoFrame:
        frame = frames.get((ANALYSIS, n)).copy()
        frame.props["TapeClean"] = int(not is_damaged(engine, n, suspect=not source.verdict(n).clean))
        return frame

    return _driven(network, clip, (clip, ranking, clip), settings, finish)
