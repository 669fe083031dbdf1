"""Restoring one capture of a folder, where a result may be there already."""

import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av

from vstape.errors import TapeError
from vstape.render.chunks import Settings, render
from vstape.render.jobs import Recipe
from vstape.render.outputs import check_output
from vstape.render.reading.media import has_joins
from vstape.render.source import is_script, open_source
from vstape.render.viewing.cadence import Cadence
from vstape.render.writing.verify import count_frames

SAME_LENGTH = 0.01
"""Seconds, and less than any frame."""


def _promised(path: Path) -> float:
    """The picture's length by the header, or NaN if that cannot be trusted."""
    try:
        with av.open(path) as container:
            video = container.streams.best("video")
            if video and video.duration and not has_joins(container):
                return float(video.duration * video.time_base)
            if video and (tag := video.metadata.get("DURATION", "")).count(":") == 2:
                return sum(float(part) * 60**power for power, part in enumerate(reversed(tag.split(":"))))
    except av.FFmpegError, ValueError:
        pass
    return float("nan")


def _ratio(output: Path, rate: Fraction) -> Fraction:
    """How many frames a viewing copy has for each of its source's, which has this rate."""
    with suppress(av.FFmpegError, IndexError, TypeError), av.open(output) as container:
        found = container.streams.video[0].guessed_rate
        return min((cadence.ratio for cadence in Cadence), key=lambda ratio: abs(ratio * rate - found))
    return Fraction(1)


def _check_whole(recipe: Recipe, output: Path, settings: Settings) -> None:
    source = Path(recipe.source)
    # The headers spare reading every finished tape again.
    if not is_script(source) and abs(_promised(output) - _promised(source)) < SAME_LENGTH:
        return
    clip = open_source(source, recipe.rate, "progressive").clip
    wanted = len(settings.frames(len(clip)))
    if recipe.deinterlace:
        wanted = int(wanted * _ratio(output, clip.fps))
    if (found := count_frames(output)) < wanted:
        raise TapeError(f"{output} has only {found} of {wanted} frames; delete it, or add --overwrite")


def restore_once(
    recipe: Recipe,
    output: Path,
    overwrite: bool,
    settings: Settings,
    protected: Collection[Path],
    tell: Callable[[set[Path]], object],
) -> bool:
    """Make the result, or return False if it is there."""
    if output.exists() and not overwrite:
        check_output(output, True, *protected)
        _check_whole(recipe, output, settings)
        return False
    print(*render(recipe, output, overwrite, settings, protected, tell), sep="\n", file=sys.stderr)
    return True
