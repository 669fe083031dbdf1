"""vstape report"""

import base64
import csv
import io
from argparse import Namespace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
import vapoursynth as vs

from vstape import api
from vstape.cli.analyze import analyse, opened
from vstape.errors import TapeError
from vstape.files import fitted, replacing
from vstape.filters.analyze import Verdict
from vstape.filters.restore.filter import trained_references
from vstape.render.outputs import check_output, check_writable
from vstape.render.stills import still

GAP = 12
"""Damaged frames this close belong to one passage."""
SHOWN = 8
COLUMNS = 480


class Passage(NamedTuple):
    first: int
    last: int
    worst: int
    damaged: int
    severity: float
    """The sum over its damaged frames of how far each scores above its references."""


def excess(verdicts: list[Verdict]) -> np.ndarray:
    """How far each damaged frame scores above its references. Raw scores also depend on what a shot shows."""
    scores = np.array([verdict.score for verdict in verdicts])
    return np.array(
        [0 if v.clean else max(v.score - np.median(scores[v.references or v.shot]), 1e-4) for v in verdicts]
    )


def passages(damage: np.ndarray) -> list[Passage]:
    hit = np.flatnonzero(damage)
    return [
        Passage(int(run[0]), int(run[-1]), int(run[damage[run].argmax()]), len(run), float(damage[run].sum()))
        for run in np.split(hit, np.flatnonzero(np.diff(hit) > GAP) + 1)
        if len(run)
    ]


def timecode(number: int, rate: Fraction) -> str:
    minutes, milliseconds = divmod(round(1000 * number / rate), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _embedded(clip: vs.VideoNode, number: int, side: int) -> str:
    picture, file = still(clip.get_frame(number)), io.BytesIO()
    picture.thumbnail((side, side))
    picture.save(file, "jpeg", quality=90, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _write_table(path: Path, name: str, found: list[Passage], rate: Fraction) -> None:
    # A spreadsheet would run a name that starts like a formula.
    cell = f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        table = csv.writer(file)
        table.writerow(
            ["file", "start", "end", "first_frame", "last_frame", "worst_frame", "damaged_frames", "severity"]
        )
        for passage in found:
            times = timecode(passage.first, rate), timecode(passage.last + 1, rate)
            table.writerow([cell, *times, *passage[:4], f"{passage.severity:.4f}"])


def run(arguments: Namespace) -> None:
    page = arguments.output or Path(fitted(arguments.input.stem, ".report.html"))
    if page.suffix.lower() not in (".html", ".htm"):
        raise TapeError(f"cannot write {page.name}; end its name with .html")
    table = page.with_suffix(".csv")
    named = arguments.input, arguments.model, arguments.index, arguments.scorer.partition("/")[2]
    for path in (page, table):
        check_output(path, arguments.overwrite, *map(Path, filter(None, named)))
        check_writable(path)
    used, source = trained_references(arguments.model), opened(arguments)
    for path in (page, table):
        check_output(path, arguments.overwrite, *source.inputs)
    clip = source.clip
    analysis, verdicts = analyse(clip, arguments)
    restored, rate = api.restore(clip, analysis, arguments.model, device=arguments.device), clip.fps or Fraction(25)
    damage = excess(verdicts)
    found = passages(damage)
    peaks = np.array([part.max() for part in np.array_split(damage, min(COLUMNS, len(damage)))])

    templates = jinja2.Environment(loader=jinja2.PackageLoader("vstape.cli", "."), autoescape=True)
    html = templates.get_template("report.html").render(
        name=arguments.input.name,
        clip=clip,
        restored=restored,
        damaged=np.count_nonzero(damage),
        total=len(found),
        worst=sorted(found, key=lambda passage: -passage.severity)[:SHOWN],
        bars=peaks / max(peaks.max(), 1e-9),
        references=lambda number: verdicts[number].references[:used],
        time=lambda number: timecode(number, rate),
        picture=_embedded,
    )
    with replacing(page) as scratch:
        scratch.write_text(html, "utf-8", "replace")
    _write_table(table, arguments.input.name, found, rate)
    print(page, table, sep="\n")
