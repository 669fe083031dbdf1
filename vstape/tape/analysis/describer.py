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

    def _entries(self, names: list[list[bytes]], make: Callable[[list[int]], list[bytes]]) -> list[bytes]:
        """The entry under the first known of each list of keys. `make` gives those at the positions that have none."""
        known = self.index.get([key for group in names for key in group])
        if missing := {group[0]: at for at, group in enumerate(names) if not known.keys() & group}:
            fresh = dict(zip(missing, make(list(missing.values())), strict=True))
            self.index.put(fresh)
            known |= fresh
        return [next(known[key] for key in group if key in known) for group in names]

    def _direction(self, device: torch.device) -> NDArray:
        def make(_: list[int]) -> list[bytes]:
            return [self.scorer.embed_prompts(self.prompts, device).astype("<f4").tobytes()]

        with self._lock:
            if self._damage is None:
                [entry] = self._entries([keys.for_prompts(self.scorer.identity, self.prompts)], make)
                self._damage = np.frombuffer(entry, "<f4")
            return self._damage

    def describe(self, frames: Sequence[Stored], device: torch.device) -> NDArray:
        """Records for up to `BATCH` frames. Only the unknown ones are converted."""
        damage = self._direction(device)
        layout = np.dtype(_layout(len(damage)))

        def make(positions: list[int]) -> list[bytes]:
            fresh, crops = np.empty(len(positions), layout), []
            for record, frame in zip(fresh, (frames[at] for at in positions), strict=True):
                picture = frame.format.decode(frame.planes, "yuv")
                record["lines"], record["thumbnail"] = lines.statistics(picture), thumbnail(picture)
                crops.append(self.scorer.crop(picture, frame.format.matrix, device))
            # Always a full batch, so that a frame's features do not depend on which others were known.
            batch = np.stack(crops + crops[:1] * (BATCH - len(crops)))
            fresh["features"] = self.scorer.embed(batch, device)[: len(crops)]
            return [record.tobytes() for record in fresh]

        names = [keys.for_frame(self.scorer.identity, *frame) for frame in frames]
        stored = np.frombuffer(b"".join(self._entries(names, make)), layout)
        records = np.empty(len(frames), [*_layout(len(damage)), ("similarity", "<f4")])
        records[list(layout.names or ())] = stored
        records["similarity"] = (stored["features"] * damage).sum(1)
        return records
