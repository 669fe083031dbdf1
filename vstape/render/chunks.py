"""Making one output file from a recipe, in chunks that survive being killed."""

import shutil
from concurrent.futures import Executor, as_completed
from contextlib import ExitStack
from pathlib import Path

import av
from filelock import FileLock, Timeout
from tqdm import tqdm

from vstape.errors import TapeError
from vstape.files import replacing
from vstape.render.encoder import pixel_aspect
from vstape.render.jobs import Job, Recipe, build, work
from vstape.render.join import check_sound, join
from vstape.render.outputs import check_output
from vstape.render.presets import CONTAINERS


def _make(jobs: list[Job], name: str, executor: Executor | None) -> None:
    left = [job for job in jobs if not job.path.exists()]
    total, remaining = (sum(len(job.frames) for job in group) for group in (jobs, left))
    with tqdm(
        desc=name, total=total, initial=total - remaining, unit="frame", smoothing=0.02, mininterval=1
    ) as progress:
        if executor is None:
            for job in left:
                work(job, progress.update)
            return
        futures = [executor.submit(work, job) for job in left]
        try:
            for future in as_completed(futures):
                progress.update(future.result())
        finally:
            for future in futures:
                future.cancel()


def render(
    recipe: Recipe,
    output: Path,
    overwrite: bool,
    start: int = 0,
    end: int | None = None,
    chunk: int = 1000,
    audio: bool = True,
    executor: Executor | None = None,
) -> None:
    output = output.absolute()
    check_output(output, overwrite, Path(recipe.source), *([Path(recipe.mask)] if recipe.mask else []))
    source, clip = build(recipe)
    frames = range(start, clip.num_frames if end is None else end + 1)
    if not frames or frames.stop > clip.num_frames:
        raise TapeError(
            f"the frames are numbered 0 to {clip.num_frames - 1}; keep --start and --end in order within that"
        )
    tags = {key: int(value) for key, value in clip.get_frame(start).props.items() if isinstance(value, int)}

    folder, container = output.with_name(f"{output.name}.vstape-parts"), CONTAINERS[output.suffix.lower()][0]
    if audio:
        check_sound(source, container)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / "lock", timeout=0))
        except Timeout as error:
            raise TapeError(f"another run is writing {output}; wait for it, or choose another name") from error
        identity = recipe.identity()
        pieces = [frames[first : first + chunk] for first in range(0, len(frames), chunk)]
        jobs = [
            Job(recipe, piece, tags, folder / f"{identity}-{start}-{piece.start}-{piece.stop}.mkv") for piece in pieces
        ]
        try:
            _make(jobs, source.path.name, executor)
            with replacing(folder / "whole") as scratch:
                join([job.path for job in jobs], source, frames, pixel_aspect(tags), scratch, container, audio)
        except av.FFmpegError as error:
            raise TapeError(
                f"cannot write {output} ({error.strerror}); fix that, and run the same command again"
            ) from error
        check_output(output, overwrite)
        (folder / "whole").replace(output)
    shutil.rmtree(folder, ignore_errors=True)
