"""The keys of index entries. An entry is written under the first of its keys, and found under any."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from vstape.video.colour import BT709, Matrix
from vstape.video.pixel_format import PixelFormat

RECIPE = 2
"""Part of every key that is written. Raise it when a change would make stored entries stale."""
FIRST_RECIPE_MAKERS = [
    ("cpu", "bfloat16"),
    ("cpu", "float32"),
    ("cuda", "bfloat16"),
    ("cuda", "float16"),
    ("cuda", "float32"),
    ("mps", "float16"),
]
"""Recipe 1's keys also held the device and precision."""
FIRST_RECIPE_SD_LINES = 576
"""Recipe 1 took any taller untagged frame for BT.709."""


class Identity(NamedTuple):
    """Everything about a scorer that its features depend on. Device and precision change them too little to count."""

    current: str
    first: str
    """Recipe 1 knew a file by its name and date."""


def _keys(scorer: Identity, content: bytes, first_content: bytes) -> list[bytes]:
    prefixes = [f"1 ({scorer.first}, {kind!r}, torch.{precision}) " for kind, precision in FIRST_RECIPE_MAKERS]
    texts = [
        f"{RECIPE} ({scorer.current}) ".encode() + content,
        *(prefix.encode() + first_content for prefix in prefixes),
    ]
    return list(map(xxhash.xxh3_128_digest, texts))


def for_prompts(scorer: Identity, prompts: Sequence[str]) -> list[bytes]:
    content = repr(list(prompts)).encode()
    return _keys(scorer, content, content)


def for_frame(
    scorer: Identity, planes: list[NDArray], format: PixelFormat, identifier: int, tagged: bool
) -> list[bytes]:
    """They cover the pixels and everything that changes how those are read."""
    height, width = planes[0].shape

    def fingerprint(matrix: Matrix) -> bytes:
        digest = xxhash.xxh3_128(repr((identifier, width, height, list(format.levels), matrix)).encode())
        for plane in planes:
            digest.update(np.ascontiguousarray(plane).data)
        return digest.digest()

    content = fingerprint(format.matrix)
    return _keys(scorer, content, content if tagged or height <= FIRST_RECIPE_SD_LINES else fingerprint(BT709))
