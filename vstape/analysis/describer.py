"""What the analysis knows about a frame on its own, taken from the index where possible."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
import xxhash
from numpy.typing import NDArray
from torch import Tensor

from vstape.analysis import lines
from vstape.analysis.index import Index
from vstape.analysis.scorer import Scorer
from vstape.networks.graphs import launch
from vstape.networks.host import download
from vstape.networks.planes import Coding, Stored

BATCH = 8
THUMBNAIL = 12, 16
RECIPE = 1
"""Part of every key. Raise it when a change here would make stored entries stale."""


def thumbnail(picture: Tensor) -> Tensor:
    """A tiny copy of a YUV picture, in bytes."""
    small = F.adaptive_avg_pool2d(picture[:, ::2, ::2], THUMBNAIL)
    small[1:].add_(0.5)
    return (small * 255).round().clamp(0, 255).byte()


def _layout(dimensions: int) -> list[tuple]:
    return [("lines", "<f2", len(lines.WEIGHTS)), ("thumbnail", "u1", (3, *THUMBNAIL)), ("features", "<f2", dimensions)]


def _measure(scorer: Scorer, coding: Coding, planes: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    picture = coding.decode(planes, "yuv")
    return scorer.crop(picture, coding.matrix), lines.statistics(picture), thumbnail(picture)


class Describer:
    def __init__(self, scorer: Scorer, prompts: Sequence[str], index: Index) -> None:
        self.scorer, self.prompts, self.index = scorer, prompts, index
        self._damage: NDArray | None = None
        self._lock = threading.Lock()

    def _key(self, content: bytes) -> bytes:
        return xxhash.xxh3_128_digest(f"{RECIPE} {self.scorer.identity} ".encode() + content)

    def _direction(self, device: torch.device) -> NDArray:
        with self._lock:
            if self._damage is None:
                key = self._key(repr(list(self.prompts)).encode())
                if not (found := self.index.get([key])):
                    found = {key: self.scorer.embed_prompts(self.prompts, device).numpy().astype("<f4").tobytes()}
                    self.index.put(found)
                self._damage = np.frombuffer(found[key], "<f4")
            return self._damage

    @property
    def record(self) -> np.dtype:
        """The type of what `describe` returns, once it has been called."""
        assert self._damage is not None
        return np.dtype([*_layout(len(self._damage)), ("similarity", "<f4")])

    def describe(self, fingerprints: list[bytes], frames: Sequence[Stored], device: torch.device) -> NDArray:
        """Records for up to `BATCH` frames. Only the unknown ones are read."""
        damage = self._direction(device)
        layout = np.dtype(_layout(len(damage)))
        keys = [self._key(fingerprint) for fingerprint in fingerprints]
        known = self.index.get(keys)
        if missing := {key: frame for key, frame in zip(keys, frames, strict=True) if key not in known}:
            measured = [launch(_measure, self.scorer, frame.coding, frame.planes()) for frame in missing.values()]
            crops, statistics, thumbnails = zip(*measured, strict=True)
            # Always a full batch, so that a frame's features do not depend on which others were known.
            features = self.scorer.embed(torch.stack(crops + crops[:1] * (BATCH - len(crops))))
            fresh = np.empty(len(crops), layout)
            fresh["features"], fresh["lines"], fresh["thumbnail"] = download(
                [features[: len(crops)], torch.stack(statistics), torch.stack(thumbnails)]
            )
            entries = {key: record.tobytes() for key, record in zip(missing, fresh, strict=True)}
            self.index.put(entries)
            known |= entries

        stored = np.frombuffer(b"".join(known[key] for key in keys), layout)
        records = np.empty(len(keys), self.record)
        records[list(layout.names or ())] = stored
        records["similarity"] = (stored["features"] * damage).sum(1)
        return records
