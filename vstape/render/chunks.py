"""Making one output file from a recipe, in pieces that survive being killed."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from uuid import uuid4

import av
import xxhash
from tqdm import tqdm

from vstape.errors import TapeError
from vstape.files import digest, replacing
from vstape.render import mask, parts, workers
from vstape.render.encoder import encode
from vstape.render.findings.account import account
from vstape.render.findings.figures import complete
from vstape.render.formats import ORIENTATION, properties_of
from vstape.render.jobs import Built, Job, Piece, Recipe, own_digest
from vstape.render.outputs import check_output, check_writable, located
from vstape.render.presets import CONTAINERS
from vstape.render.reading.script import open_files
from vstape.render.record import provenance, record_for, write_record
from vstape.render.source import Source, check_unchanged, open_source, stamps
from vstape.render.viewing.view import view_for
from vstape.render.writing.join import Joiner


@dataclass(frozen=True)
class Settings:
    """What decides the output beside its frames, and where the work is done."""

    start: int = 0
    end: int | None = None
    chunk: int = 1000
    audio: bool = True
    devices: Sequence[str] = ()
    scheduler: str | None = None
    record: bool = False

    def frames(self, length: int) -> range:
        frames = range(self.start, length if self.end is None else self.end + 1)
        if not frames or frames.stop > length:
            raise TapeError(f"the frames are numbered 0 to {length - 1}; keep --start and --end in order within that")
        return frames


USUAL = Settings()


def open_sources(recipe: Recipe) -> dict[str, Source]:
    sources = {"source": open_source(Path(recipe.source), recipe.rate, recipe.field_order)}
    if recipe.mask and recipe.restoration is not None and not mask.drawn(Path(recipe.mask)):
        sources["mask"] = open_source(Path(recipe.mask), field_order="progressive")
    return sources


def _job(recipe: Recipe, sources: dict[str, Source], container: str) -> Job:
    clip = sources["source"].clip
    given = properties_of(clip)
    return Job(
        uuid4().hex,
        own_digest(),
        recipe,
        {role: source.origin for role, source in sources.items()},
        stamps([*recipe.models(), *([Path(recipe.mask)] if recipe.mask and "mask" not in sources else [])]),
        {path: stamp for source in sources.values() for path, stamp in source.footage.items()},
        given,
        # Few players heed Matroska's way of saying it.
        turned=container == "matroska",
        view=view_for(clip, given, recipe.deinterlace, recipe.crop),
    )


def _identity(job: Job, sources: dict[str, Source], built: Built) -> str:
    clip = built.clip
    described = [clip.width, clip.height, clip.format.name, clip.fps, len(clip), built.properties, job.view]
    content = [digest(job.settled), *(source.identity for source in sources.values())]
    return xxhash.xxh3_64_hexdigest(ascii([job.recipe.identity(), described, content]).encode())


def _pieces(frames: range, shown: range, chunk: int, folder: Path, identity: str) -> list[Piece]:
    """`shown` are the result's frames for these of the source."""
    pieces = []
    for first in range(0, len(shown), chunk):
        span = shown[first : first + chunk]
        start, stop = (place * len(frames) // len(shown) for place in (first, first + len(span)))
        pieces.append(Piece(span, folder / f"{identity}-{span.start}-{span.stop}.mkv", frames[start:stop]))
    return pieces


def _check_outputs(output: Path, overwrite: bool, settings: Settings, inputs: Collection[Path]) -> None:
    for path in (output, record_for(output))[: 1 + settings.record]:
        check_output(path, overwrite, *inputs)


def _make(built: Built, pieces: list[Piece], total: int, settings: Settings) -> None:
    name, done = Path(built.job.recipe.source).name, total - sum(len(piece.frames) for piece in pieces)
    with tqdm(desc=name, total=total, initial=done, unit="frame", smoothing=0.02, mininterval=1) as bar:
        if settings.scheduler:
            _cluster().on_cluster(settings.scheduler, list(settings.devices), built.job, pieces, bar.update)
        elif len(settings.devices) > 1:
            workers.on_devices(list(settings.devices), built.job, pieces, bar.update)
        else:
            workers.here(built, pieces, bar.update)


def _cluster() -> ModuleType:
    try:
        from vstape.render import cluster
    except ImportError as error:
        raise TapeError("--scheduler needs Dask; install vstape with its dask extra") from error
    return cluster


def render(
    recipe: Recipe,
    output: Path,
    overwrite: bool,
    settings: Settings = USUAL,
    protected: Collection[Path] = (),
    tell: Callable[[set[Path]], object] = lambda _: None,
) -> list[str]:
    """Write `output`, which must not replace a `protected` file, and return some lines on what was done.

    `tell` is given the files that the job reads.
    """
    inputs, container = {*recipe.inputs(), *protected}, CONTAINERS[output.suffix.lower()]
    _check_outputs(output, overwrite, settings, inputs)
    check_writable(output)
    output, sources = located(output), open_sources(recipe)
    inputs |= (read := {path for source in sources.values() for path in source.inputs})
    tell(read)
    _check_outputs(output, overwrite, settings, inputs)

    source, job = sources["source"], _job(recipe, sources, container.name)
    frames = settings.frames(len(source.clip))
    built = Built(job, {role: each.clip for role, each in sources.items()}, recipe.device)
    shown, made = job.view.numbers(frames, len(built.clip)), provenance(job, frames)
    turned = any(built.properties.get(key) != job.given.get(key) for key in ORIENTATION)
    reframed = recipe.overscan or turned or any(job.view.crop)
    with parts.holding(output, inputs) as folder:
        pieces = _pieces(frames, shown, settings.chunk, folder, f"{_identity(job, sources, built)}-{frames.start}")
        left = parts.missing(folder, pieces, {role: each.clip for role, each in sources.items() if not each.file})
        template, whole, record = folder / "template", folder / "whole", folder / "record"
        joiner = Joiner(
            source, container, built.properties, template, reframed, settings.audio, recipe.playable, job.view, made
        )
        try:
            # A trial with one blank frame shows before the hours of work whether all this can be written.
            encode(built.blank, template, recipe.codec, built.properties, lambda: None, crf=recipe.crf)
            for note in joiner.join([template], range(1), range(1), folder / "trial"):
                logging.getLogger("vstape").warning("%s: %s", source.path.name, note)
            if left:
                _make(built, left, len(shown), settings)
            rows = parts.figures_of(pieces)
            complete(rows, source.file)
            with replacing(whole) as scratch:
                try:
                    joiner.join([piece.path for piece in pieces], frames, shown, scratch)
                    if settings.record:
                        files = sorted(filter(Path.is_file, {source.path, *source.footage}))
                        write_record(record, made, files, scratch, output.name, rows, source.clip.fps)
                finally:
                    check_unchanged(job.footage)
        except av.FFmpegError as error:
            raise TapeError(
                f"cannot write {output} ({error.strerror}); fix that, and run the same command again"
            ) from error
        # A script may have opened more files since it ran.
        _check_outputs(output, overwrite, settings, [*inputs, *open_files()])
        whole.replace(output)
        if settings.record:
            record.replace(record_for(output))
    return account(rows, source.clip.fps) + job.view.account()
