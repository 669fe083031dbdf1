"""The Analyze filter: describes frames in batches, and judges them in blocks as they are needed."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.errors import TapeError
from vstape.filters.vs.boundary import guard
from vstape.filters.vs.checks import check_clip, check_range, listed
from vstape.filters.vs.frames import MATRICES, fields_in, format_of
from vstape.filters.vs.requests import Step, read_record, record_clip, shifted
from vstape.runtime.devices import choose_devices, choose_dtype, device_for
from vstape.runtime.throttle import Throttle
from vstape.tape.analysis import verdicts
from vstape.tape.analysis.describer import BATCH, Describer, Stored
from vstape.tape.analysis.index import Index, default_path, earlier_paths
from vstape.tape.analysis.scorer import PROMPTS, Scorer

BLOCK = 4 * BATCH
AROUND = 3
"""Blocks on each side of a frame's own that make up its neighbourhood."""
KEPT_BATCHES = 128
KEPT_BLOCKS = 16


class Verdict(NamedTuple):
    score: float
    clean: bool
    references: list[int]
    shot: range
    combed: bool
    step: int
    """2 among separated fields, where only every other picture has the same lines. Otherwise 1."""

    def fields(self, frame: vs.VideoFrame) -> int:
        """2 if the frame is flagged as interlaced or looks it, else 1."""
        return 2 if self.combed else fields_in(frame)


def read_verdict(frame: vs.VideoFrame, number: int, length: int) -> Verdict:
    """What `Analyze` said of frame `number` of a clip of `length` frames."""
    props: dict = dict(frame.props)
    if "TapePlace" not in props:
        raise TapeError("analysis did not come from Analyze; pass core.tape.Analyze(clip), or leave it out")
    found, total, start, stop, combed, step = props["TapePlace"]
    if (found, total) != (number, length):
        raise TapeError(
            f"analysis has frame {found} of {total} where the clip has frame {number} of {length}; "
            "trim and splice before Analyze, not after"
        )
    references = listed(props.get("TapeReferences", ()))
    return Verdict(props["TapeScore"], bool(props["TapeClean"]), references, range(start, stop), bool(combed), step)


def _stored(frame: vs.VideoFrame) -> Stored:
    # Read as progressive, so that setting the field order later changes nothing.
    planes, tagged = list(map(np.asarray, frame)), frame.props.get("_Matrix") in MATRICES
    return Stored(planes, format_of(frame, 1), int(frame.format.id), tagged)


def ranked(
    clip: vs.VideoNode,
    prompts: Sequence[str] | None,
    scorer: str,
    clean: Sequence[int] | None,
    index: str | Path | None,
    device: str,
) -> vs.VideoNode:
    """The clip with Analyze's properties, where `TapeClean` is Otsu's split of the scores."""
    check_clip(clip)
    length = clip.num_frames
    texts = PROMPTS if prompts is None else listed(prompts)
    if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
        raise TapeError("prompts is empty or has a blank entry; describe the damage in words, or leave it out")
    chosen = None if clean is None else np.array(listed(clean))
    for number in () if chosen is None else chosen.tolist():
        check_range("a frame number in clean", number, 0, length - 1)

    devices = choose_devices(device)
    throttle = Throttle(clip.width * clip.height)
    # Not the length, so that a trim finds the same file.
    kind = f"{clip.width}x{clip.height}-{clip.format.name}"
    path, earlier = (default_path(kind), earlier_paths(kind)) if index is None else (Path(index), [])
    store = Index(path, lambda message: vs.core.log_message(vs.MESSAGE_TYPE_WARNING, f"vstape: {message}"), earlier)
    describer = Describer(Scorer(scorer, choose_dtype("auto", devices[0])), texts, store)

    def describe(batch: int, _: list[vs.VideoFrame]) -> Step:
        def work(frames: list[vs.VideoFrame]) -> NDArray:
            with throttle.enter():
                return describer.describe(list(map(_stored, frames)), device_for(devices, batch * BATCH))

        return [(clip, number) for number in range(length)[batch * BATCH : (batch + 1) * BATCH]], work

    batches = record_clip(-(-length // BATCH), KEPT_BATCHES, describe, uses=[clip])

    def judge(block: int, _: list[vs.VideoFrame]) -> Step:
        near = range(length)[max(block - AROUND, 0) * BLOCK : (block + AROUND + 1) * BLOCK]

        def work(frames: list[vs.VideoFrame]) -> NDArray:
            records = np.concatenate([read_record(frame) for frame in frames])
            given = None if chosen is None else np.isin(near, chosen)
            wanted = range(length)[block * BLOCK : (block + 1) * BLOCK]
            return verdicts.judge(records, near, wanted, given)

        return [(batches, number // BATCH) for number in near[::BATCH]], work

    blocks = record_clip(-(-length // BLOCK), KEPT_BLOCKS, judge, uses=[batches])

    @guard()
    def label(n: int, f: list[vs.VideoFrame]) -> vs.VideoFrame:
        verdict, frame = read_record(f[1])[n % BLOCK], f[0].copy()
        frame.props["TapeScore"] = float(verdict["score"])
        frame.props["TapeClean"] = int(verdict["clean"])
        step = len({other.props.get("_Field") == 1 for other in (f[0], *f[2:])})
        references = [number for number in verdict["references"].tolist() if number >= 0]
        frame.props["TapeReferences"] = sorted(references, key=lambda number: (number - n) % step)
        frame.props["TapePlace"] = [n, length, *verdict["shot"].tolist(), int(verdict["combed"]), step]
        return frame

    judged = vs.core.std.Interleave([blocks] * BLOCK, modify_duration=False)
    return clip.std.ModifyFrame([clip, judged, shifted(clip, -1), shifted(clip, 1)], label)
