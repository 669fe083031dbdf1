"""Remembering which pixels of a script a piece was made from, and comparing them on resume."""

import json
from pathlib import Path

import numpy as np
import vapoursynth as vs
import xxhash
from tqdm import tqdm

from vstape.files import replacing
from vstape.render.formats import DESCRIBING
from vstape.render.reading.capture import picked

SUFFIX = ".json"


def _fingerprint(frame: vs.VideoFrame) -> str:
    hashed = xxhash.xxh3_64(repr([frame.props.get(key) for key in DESCRIBING]).encode())
    for plane in frame:
        hashed.update(np.ascontiguousarray(plane).data)
    return hashed.hexdigest()


class Witness:
    """Sees every frame that is asked for: those of a piece, and its neighbours, references and samples too."""

    def __init__(self) -> None:
        self._seen: list[tuple[str, int, str]] = []

    def watch(self, role: str, clip: vs.VideoNode) -> vs.VideoNode:
        def see(n: int, f: vs.VideoFrame) -> vs.VideoFrame:
            self._seen.append((role, n, _fingerprint(f)))
            return f

        return clip.std.ModifyFrame(clip, see)

    def record(self, piece: Path) -> None:
        """Store beside a piece what was seen since the last one. A piece may also draw on what was seen before."""
        count = len(self._seen)
        with replacing(piece.with_suffix(SUFFIX)) as scratch:
            scratch.write_text(json.dumps(self._seen[:count]))
        del self._seen[:count]


def still_given(records: list[Path], clips: dict[str, vs.VideoNode]) -> bool:
    """Whether the clips still have the pixels in these records."""
    try:
        seen = {tuple(entry) for record in records for entry in json.loads(record.read_bytes())}
    except ValueError:
        return False
    for role, clip in clips.items():
        if not (wanted := sorted(entry[1:] for entry in seen if entry[0] == role)):
            continue
        frames = picked(clip, [number for number, _ in wanted]).frames(close=True)
        progress = tqdm(frames, "comparing with the pieces", len(wanted), leave=False, unit="frame", delay=3)
        if any(_fingerprint(frame) != known for frame, (_, known) in zip(progress, wanted, strict=True)):
            return False
    return True
