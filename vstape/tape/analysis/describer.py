"""What the analysis knows about a frame on its own, taken from the index where possible."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from vstape.tape.analysis import keys, lines
from vstape.tape.analysis.index import Index
from vstape.tape.analysis.scorer import Scorer
from vstape.video.pixel_format import PixelFormat

BATCH = 8
THUMBNAIL = 12, 16


class Stored(NamedTuple):
    """A frame that has not been converted yet."""

    planes: list[NDArray]
    format: PixelFormat
    identifier: int
    """VapourSynth's number for the format."""
    tagged: bool
    """Whether the frame named its matrix."""


def thumbnail(picture: NDArray) -> NDArray:
    """A tiny copy of a YUV picture, in bytes."""
    small = F.adaptive_avg_pool2d(torch.from_numpy(picture)[:, ::2, ::2], THUMBNAIL).numpy()
    small[1:] += 0.5
    return (small * 255).round().clip(0, 255).astype(np.uint8)


def _layout(dimensions: int) -> list[tuple]:
    return [("lines", "<f2", len(lines.WEIGHTS)), ("thumbnail", "u1", (3, *THUMBNAIL)), ("features", "<f2", dimensions)]


class Describer:
    def __init__(self, scorer: Scorer, prompts: Sequence[str], index: Index) -> None:
        self.scorer, self.prompts, self.index = scorer, prompts, index
        self._damage: NDArray | None = None
        self._lock = threading.Lock()

    def _entries(self, names: list[list[bytes]], make: Callable[[dict[int, bytes | None]], list[bytes]]) -> list[bytes]:
        """The entry under the first of each list of keys.

        `make` gives those that are missing, from their positions and what is stored under any of their other keys.
        """
        known = self.index.get([group[0] for group in names])
        if missing := {group[0]: at for at, group in enumerate(names) if group[0] not in known}:
            old: dict[int, bytes | None] = dict.fromkeys(missing.values())
            for index in (self.index, *self.index.earlier):
                if unknown := [at for at, entry in old.items() if not entry]:
                    found = index.get([key for at in unknown for key in names[at]])
                    old |= {at: next((found[key] for key in names[at] if key in found), None) for at in unknown}
            fresh = dict(zip(missing, make(old), strict=True))
            self.index.put(fresh)
            known |= fresh
        return [known[group[0]] for group in names]

    def _direction(self, device: torch.device) -> NDArray:
        def make(old: dict[int, bytes | None]) -> list[bytes]:
            return [old[0] or self.scorer.embed_prompts(self.prompts, device).astype("<f4").tobytes()]

        with self._lock:
            if self._damage is None:
                [entry] = self._entries([keys.for_prompts(self.scorer.identity, self.prompts)], make)
                self._damage = np.frombuffer(entry, "<f4")
            return self._damage

    def describe(self, frames: Sequence[Stored], device: torch.device) -> NDArray:
        """Records for up to `BATCH` frames. Only the unknown ones are converted."""
        damage = self._direction(device)
        layout = np.dtype(_layout(len(damage)))

        def make(old: dict[int, bytes | None]) -> list[bytes]:
            fresh, crops = np.empty(len(old), layout), {}
            for row, (at, entry) in enumerate(old.items()):
                frame = frames[at]
                if entry:
                    fresh[row] = np.frombuffer(entry, layout)[0]
                # Recipe 1 read 4:2:0 by the field order of the moment, so only its features can be trusted.
                if not entry or frame.format.cell[0] > 1:
                    picture = frame.format.decode(frame.planes, "yuv")
                    fresh["lines"][row], fresh["thumbnail"][row] = lines.statistics(picture), thumbnail(picture)
                if not entry:
                    crops[row] = self.scorer.crop(picture, frame.format.matrix, device)
            if batch := list(crops.values()):
                # Always a full batch, so that a frame's features do not depend on which others were known.
                features = self.scorer.embed(np.stack(batch + batch[:1] * (BATCH - len(batch))), device)
                fresh["features"][list(crops)] = features[: len(batch)]
            return [record.tobytes() for record in fresh]

        names = [keys.for_frame(self.scorer.identity, *frame) for frame in frames]
        stored = np.frombuffer(b"".join(self._entries(names, make)), layout)
        records = np.empty(len(frames), [*_layout(len(damage)), ("similarity", "<f4")])
        records[list(layout.names or ())] = stored
        records["similarity"] = (stored["features"] * damage).sum(1)
        return records
