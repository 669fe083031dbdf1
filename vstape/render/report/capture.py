"""Reporting on one capture."""

import shutil
from collections.abc import Callable, Collection
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import vapoursynth as vs
import xxhash

from vstape import api
from vstape.errors import TapeError
from vstape.files import cache_folder, digest
from vstape.render.findings.figures import complete
from vstape.render.jobs import analysis_for, code_identity
from vstape.render.outputs import check_output, check_writable
from vstape.render.reading.timeline import USUAL_RATE
from vstape.render.report.measuring import Clips, measure
from vstape.render.report.page import Summary, write_report
from vstape.render.report.pictures import comparison
from vstape.render.source import check_unchanged, open_source
from vstape.tape import models
from vstape.tape.lite import Lite


@dataclass(frozen=True)
class Request:
    model: str
    analysis: dict[str, Any]
    device: str
    rate: Fraction | None
    field_order: str | None
    quick: bool
    overwrite: bool

    def weights(self) -> list[Path]:
        paths = (Path(name).expanduser() for name in (self.model, self.analysis["scorer"].partition("/")[2]))
        return [path for path in paths if path.is_file()]

    def inputs(self) -> list[Path]:
        return [*self.weights(), *(Path(name).expanduser() for name in [self.analysis["index"]] if name)]

    def key(self, *more: object) -> str:
        """Changes with whatever changes the figures."""
        settings = self.model, self.analysis, self.rate, self.field_order, self.quick
        return xxhash.xxh3_64_hexdigest(ascii([settings, digest(self.weights()), code_identity(), more]).encode())


def check_outputs(page: Path, overwrite: bool, *inputs: Path) -> None:
    """Of a page and its table."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise TapeError(f"cannot write {page.name}; end its name with .html")
    for path in (page, page.with_suffix(".csv")):
        check_output(path, overwrite, *inputs)
        check_writable(path)


def _clips(clip: vs.VideoNode, request: Request) -> Clips:
    analysis, device = analysis_for(clip, request.analysis, request.device), request.device
    # The paper's network measures nothing, so it makes only the pictures.
    model = request.model if isinstance(models.load(request.model), Lite) else "lite"
    measured = api.restore(clip, analysis, model, device=device)
    restored = measured if model == request.model else api.restore(clip, analysis, request.model, device=device)
    return Clips(clip, measured, api.damage_mask(clip, analysis, model, device), restored)


def report(
    path: Path,
    page: Path,
    request: Request,
    protected: Collection[Path] = (),
    tell: Callable[[set[Path]], object] = lambda _: None,
) -> Summary:
    """Write a page and its table, which must not replace a `protected` file. `tell` is given the files it reads."""
    inputs = path, *request.inputs(), *protected
    check_outputs(page, request.overwrite, *inputs)
    source = open_source(path, request.rate, request.field_order)
    tell(source.inputs)
    check_outputs(page, request.overwrite, *inputs, *source.inputs)
    clips = _clips(source.clip, request)
    # A script may give other pixels though its text is the same.
    store = cache_folder() / "reports" / request.key(source.identity) if source.file else None
    rows = measure(path.name, clips, request.quick, store, partial(check_unchanged, source.footage))
    complete(rows, source.file)
    rate = source.clip.fps or USUAL_RATE
    cut_short = bool(source.file and source.file.cut_short)
    summary = write_report(page, path.name, rows, len(source.clip), rate, partial(comparison, clips), cut_short)
    if store:
        shutil.rmtree(store, ignore_errors=True)
    return summary
