"""The one job that every kind of worker runs: make a chunk of the output."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import vapoursynth as vs
import xxhash

from vstape import api
from vstape.files import replacing
from vstape.render.encoder import encode, storable
from vstape.render.source import Source, open_source, stamp

DEVICE = "VSTAPE_WORKER_DEVICE"


@dataclass(frozen=True)
class Recipe:
    """Everything that decides the output's frames. Paths are absolute, since workers run elsewhere."""

    source: str
    codec: str
    restoration: dict[str, Any] | None = None
    analysis: dict[str, Any] = field(default_factory=dict)
    device: str = "auto"
    mask: str | None = None
    scratches: bool = False
    overscan: bool = False
    damage: int | None = None

    def identity(self) -> str:
        """Changes when a chunk made earlier would no longer fit."""
        model = (self.restoration or {}).get("model")
        files = [stamp(Path(name)) for name in (self.source, self.mask, model) if name and Path(name).is_file()]
        settings = asdict(self) | {"device": None}
        return xxhash.xxh3_64_hexdigest(json.dumps([version("vstape"), files, settings]).encode())

    def __hash__(self) -> int:
        return hash(self.identity())


class Job(NamedTuple):
    recipe: Recipe
    frames: range
    tags: dict[str, int]
    """The first frame's properties. Every chunk is described by them, so that they can be joined."""
    path: Path


def _mask(path: str) -> vs.VideoNode:
    clip = open_source(Path(path)).clip
    if clip.format.color_family == vs.GRAY and clip.get_frame(0).props.get("_Range", 1):
        return clip
    # Black in limited-range video is 16, and must become 0.
    return clip.resize.Point(
        format=vs.GRAY8, range_s="full", matrix_s="709" if clip.format.color_family == vs.RGB else None
    )


@lru_cache(1)
def build(recipe: Recipe) -> tuple[Source, vs.VideoNode]:
    """The source, and the clip to encode."""
    source, device = open_source(Path(recipe.source)), os.environ.get(DEVICE, recipe.device)
    clip = api.overscan(source.clip, device=device) if recipe.overscan else source.clip
    if recipe.restoration is not None:
        analysis = api.analyze(clip, device=device, **recipe.analysis)
        clip = api.restore(
            clip, analysis, mask=_mask(recipe.mask) if recipe.mask else None, device=device, **recipe.restoration
        )
    if recipe.scratches:
        clip = api.descratch(clip, api.scratch_mask(clip, device=device))
    if recipe.damage is not None:
        from vstape.filters.degrade import degrade

        clip = degrade(clip, recipe.damage)
    return source, storable(clip, recipe.codec)


def work(job: Job, tick: Callable[[], object] = lambda: None) -> int:
    """Make a chunk, whole or not at all, and return its length."""
    clip = build(job.recipe)[1][job.frames.start : job.frames.stop]
    with replacing(job.path) as scratch:
        encode(clip, scratch, job.recipe.codec, job.tags, tick)
    return len(job.frames)
