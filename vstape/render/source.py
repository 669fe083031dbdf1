"""Opening a video file or a VapourSynth script as a clip."""

import contextlib
import logging
import runpy
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import vapoursynth as vs
import xxhash

from vstape.errors import TapeError
from vstape.files import cache_folder


class Source(NamedTuple):
    path: Path
    clip: vs.VideoNode
    start: Fraction | None
    """When the first frame is shown, on the file's own clock. None for a script."""
    sounds: list[vs.AudioNode]
    """A script's audio outputs."""


def stamp(path: Path) -> str:
    """Changes whenever a file is replaced or edited."""
    status = path.stat()
    return xxhash.xxh3_64_hexdigest(ascii((path.resolve(), status.st_size, status.st_mtime_ns)).encode())


def _script(path: Path) -> Source:
    vs.clear_outputs()
    try:
        with contextlib.chdir(path.parent):
            runpy.run_path(str(path), run_name="__vapoursynth__")
    except Exception as error:
        line = getattr(error, "lineno", None)
        trace = error.__traceback__
        while trace:
            line, trace = trace.tb_lineno if trace.tb_frame.f_code.co_filename == str(path) else line, trace.tb_next
        place = f" at line {line}" if line else ""
        raise TapeError(
            f"{path} failed{place} ({type(error).__name__}: {error}); fix the script, and save it as UTF-8"
        ) from error
    outputs = dict(vs.get_outputs())
    vs.clear_outputs()
    if not isinstance(video := outputs.get(0), vs.VideoOutputTuple):
        raise TapeError(f"{path} has no video at output 0; end it with clip.set_output()")
    return Source(path, video.clip, None, [output for output in outputs.values() if isinstance(output, vs.AudioNode)])


def _file(path: Path) -> Source:
    try:
        with av.open(path) as container:
            if not container.streams.video:
                raise TapeError(f"{path} has no video stream; give a video file or a .vpy script")
            first = next(container.decode(video=0))
            start = (first.pts or 0) * Fraction(first.time_base or 0)
            promised = (container.duration or 0) / av.time_base
        # BestSource would otherwise write its index beside the capture.
        folder = cache_folder() / "sources"
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        options: dict = {
            "cachemode": 3 if folder.is_dir() else 0,
            "cachepath": str(folder / stamp(path)),
            "apply_rotation": 0,
        }
        clip = vs.core.bs.VideoSource(str(path), rff=True, **options)
        # At a constant rate each dropped frame is filled with a repeat, which keeps the sound in step. That needs a
        # time on every frame, which MPEG program streams lack.
        with contextlib.suppress(vs.Error):
            steady = vs.core.bs.VideoSource(
                str(path), fpsnum=clip.fps.numerator, fpsden=clip.fps.denominator, **options
            )
            if steady.num_frames != clip.num_frames and steady.get_frame(0):
                clip = steady
    except (av.FFmpegError, vs.Error, StopIteration) as error:
        reason = getattr(error, "strerror", None) or str(error) or "no frame can be decoded"
        raise TapeError(f"cannot read {path} ({reason}); give a video file or a .vpy script") from error
    if (found := float(clip.num_frames / clip.fps)) < 0.98 * promised - 0.2:
        logging.getLogger("vstape").warning(
            "%s holds %.1f s of picture out of %.1f s, and may be cut short", path, found, promised
        )
    return Source(path, clip, start, [])


def open_source(path: Path) -> Source:
    # An absolute path cannot be taken for an option or a URL.
    path = path.absolute()
    if not path.is_file():
        raise TapeError(f"there is no file at {path}; check the name")
    return _script(path) if path.suffix.lower() == ".vpy" else _file(path)
