"""The one job that every kind of worker runs: make a piece of the output."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from fractions import Fraction
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import vapoursynth as vs

from vstape import api
from vstape.errors import TapeError
from vstape.files import cache_folder, digest, replacing
from vstape.filters.vs.requests import forget_samples
from vstape.render import mask
from vstape.render.encoder import encode
from vstape.render.findings import figures
from vstape.render.findings.recorder import Recorder
from vstape.render.formats import properties_of, stand_in, storable, upright
from vstape.render.pixels import Witness
from vstape.render.reading.capture import Capture
from vstape.render.source import Script, Stamps, check_unchanged
from vstape.render.viewing.crop import Crop
from vstape.render.viewing.view import View, viewed

LIBRARIES = (
    "av",
    "numba",
    "numpy",
    "open-clip-torch",
    "opencv-python-headless",
    "torch",
    "vapoursynth",
    "vapoursynth-bestsource",
    "vapoursynth-mvutensils",
    "vapoursynth-vivtc",
    "vapoursynth-znedi3",
    "vsjetpack",
)
"""Another release of these may give other pixels."""


@dataclass(frozen=True)
class Recipe:
    """What was asked for. Paths are absolute, since workers run elsewhere."""

    source: str
    codec: str
    restoration: dict[str, Any] | None = None
    analysis: dict[str, Any] = field(default_factory=dict)
    device: str = "auto"
    mask: str | None = None
    scratches: bool = False
    overscan: bool = False
    framing: dict[str, Any] = field(default_factory=dict)
    damage: int | None = None
    rate: Fraction | None = None
    field_order: str | None = None
    playable: bool = False
    """8-bit 4:2:0 with AAC."""
    deinterlace: bool = False
    crop: Crop | str | None = None
    crf: float | None = None

    def models(self) -> list[Path]:
        """The files of weights that it names."""
        model, scorer = (self.restoration or {}).get("model"), self.analysis.get("scorer", "").partition("/")[2]
        paper = cache_folder() / "models" / "checkpoint.pth"
        paths = (paper if name == "paper" else Path(name) for name in (model, scorer) if name)
        return [path for path in paths if path.is_absolute() and path.is_file()]

    def inputs(self) -> list[Path]:
        """The files that it names."""
        return [*self.models(), *(Path(name) for name in (self.source, self.mask, self.analysis.get("index")) if name)]

    def identity(self) -> str:
        """Changes with the settings and the code."""
        settings = asdict(self) | {"source": None, "device": None, "mask": bool(self.mask)}
        return ascii([settings, code_identity()])


@cache
def own_digest() -> str:
    """Of vstape's code and packaged weights."""
    package = Path(__file__).parents[1]
    return digest(sorted(path for path in package.rglob("*") if path.suffix in (".py", ".safetensors")))


@cache
def _releases() -> tuple[str, ...]:
    return tuple(map(version, LIBRARIES))


def code_identity() -> list[str]:
    return [own_digest(), *_releases()]


def analysis_for(clip: vs.VideoNode, options: dict[str, Any], device: str) -> vs.VideoNode | None:
    """None for the usual one. Restore tries an analysis that it is given, which loads CLIP with no need."""
    usual = inspect.signature(api.analyze).parameters
    chosen = {name: value for name, value in options.items() if value != usual[name].default}
    return api.analyze(clip, device=device, **chosen) if chosen else None


class Job(NamedTuple):
    """What a worker needs in order to build the very clip that the command did."""

    token: str
    """Tells this run from every other."""
    code: str
    """See `own_digest`."""
    recipe: Recipe
    origins: dict[str, Capture | Script]
    """Of the source, and of a mask that is not a still picture."""
    settled: Stamps
    """Files that are read when the clip is built."""
    footage: Stamps
    """Files that are read for as long as it runs."""
    given: dict[str, int]
    """The source's frame properties."""
    turned: bool
    """Whether rotation goes into the pixels."""
    view: View


class Piece(NamedTuple):
    frames: range
    path: Path
    measured: range
    """The source's frames whose figures are stored with it."""


class Built:
    """A job's clip."""

    def __init__(self, job: Job, clips: dict[str, vs.VideoNode], device: str) -> None:
        self.job, self._witness, recipe = job, Witness(), job.recipe
        # A file's identity covers its pixels. What a script makes can be known only by looking.
        clips = {
            role: self._witness.watch(role, clip) if isinstance(job.origins[role], Script) else clip
            for role, clip in clips.items()
        }
        clip = api.overscan(clips["source"], device=device, **recipe.framing) if recipe.overscan else clips["source"]
        capture = clip
        if recipe.restoration is not None:
            area = mask.filmed(clips["mask"]) if "mask" in clips else recipe.mask and mask.drawn(Path(recipe.mask))
            analysis = analysis_for(clip, recipe.analysis, device)
            clip = api.restore(clip, analysis, mask=area or None, device=device, **recipe.restoration)
        if recipe.scratches:
            clip = api.descratch(clip, api.scratch_mask(clip, device=device))
        if recipe.damage is not None:
            from vstape.filters.degrade import degrade

            clip = degrade(clip, recipe.damage)
        self._recorder = Recorder(capture, clip)
        clip, shown = viewed(self._recorder.clip, capture, job.given, job.view)
        self.clip, self.blank = (
            storable(upright(each, shown) if job.turned else each, shown, recipe.codec, recipe.playable)
            for each in (clip, stand_in(clip, shown))
        )
        self.properties = properties_of(self.blank)
        """The same for every piece, so that they can be joined."""
        forget_samples()
        check_unchanged(job.settled)

    def make(self, piece: Piece, tick: Callable[[], object], frames: Iterable[vs.VideoFrame] | None = None) -> None:
        """Make a piece, whole or not at all."""
        clip = self.clip[piece.frames.start : piece.frames.stop]
        with replacing(piece.path) as scratch:
            try:
                encode(clip, scratch, self.job.recipe.codec, self.properties, tick, frames, self.job.recipe.crf)
                figures.save(self._recorder.figures(piece.measured), piece.path.with_suffix(figures.SUFFIX))
            finally:
                # This is also the true cause of whatever a decoder makes of a file that is being replaced.
                check_unchanged(self.job.footage)
            self._witness.record(piece.path)


_built: dict[str, Built] = {}


def work(job: Job, piece: Piece, device: str, sharing: int, tell: Callable[[int], object]) -> None:
    """Make a piece in a process that serves only this job, and has the cores with `sharing` - 1 others."""
    if job.token not in _built:
        if own_digest() != job.code:
            raise TapeError("a worker has another version of vstape; install the same one everywhere, and run again")
        vs.core.num_threads = -(-vs.core.num_threads // sharing)
        _built[job.token] = Built(job, {role: origin.clip() for role, origin in job.origins.items()}, device)
    _built[job.token].make(piece, lambda: tell(1))
