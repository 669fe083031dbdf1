"""Reporting on a folder: a page for each capture, and one that ranks them."""

import json
import os
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from vstape.files import cache_folder, fitted, replacing
from vstape.render.batch import each_capture
from vstape.render.findings.measures import MEASURES
from vstape.render.outputs import check_output, located
from vstape.render.report.capture import Request, check_outputs, report
from vstape.render.report.page import Summary
from vstape.render.report.writing import write_page, write_table
from vstape.render.shelf import shelf
from vstape.render.source import is_script, stamps

HEADER = (
    *("file", "verdict", "length", "severity", "damaged_percent", *MEASURES),
    *("blue_screen_percent", "snow_percent", "blank_tape_percent", "measured_percent", "report", "error"),
)


def report_once(
    path: Path, page: Path, request: Request, protected: Collection[Path], tell: Callable[[set[Path]], object]
) -> Summary:
    """A capture's summary, which is kept beside its page for as long as nothing changes."""
    kept, key = page.with_suffix(".json"), request.key(stamps([path])[path])
    with suppress(OSError, ValueError, KeyError, TypeError):
        known = json.loads(kept.read_bytes())
        # What a script reads may have changed, so --overwrite always runs it again.
        if known["key"] == key and page.exists() and not (request.overwrite and is_script(path)):
            return known["summary"]
    check_output(kept, request.overwrite, *protected)
    summary = report(path, page, request, protected, tell)
    with replacing(kept) as scratch:
        scratch.write_text(json.dumps({"key": key, "summary": summary}))
    return summary


def _badness(row: Summary) -> tuple[float, float]:
    return row.get("severity", -1), row.get("dropouts_per_minute", 0)


def report_folder(folder: Path, page: Path, request: Request) -> dict[Path, str]:
    """Return why each file that failed did so."""
    check_outputs(page, request.overwrite, *request.inputs())
    pages = located(page).with_name(fitted(page.stem, ".reports"))
    found, top = shelf(folder, pages, ".html"), folder.resolve()
    batch = each_capture(found, report_once, lambda path, output: (path, output, request))
    check_outputs(page, request.overwrite, *batch.protected)
    rows = [
        {"file": path.relative_to(top).as_posix(), **summary}
        | {"report": f"{pages.name}/{found.results[path].relative_to(pages.resolve()).as_posix()}"}
        for path, summary in sorted(batch.results.items())
    ]
    rows.sort(key=_badness, reverse=True)
    folders = top, pages.parent, *(path.absolute().parent for path in request.inputs())
    rows += [
        {"file": path.relative_to(top).as_posix(), "verdict": "Failed", "error": _without_paths(why, *folders)}
        for path, why in batch.failures.items()
    ]
    write_table(page.with_suffix(".csv"), HEADER, ([row.get(name, "") for name in HEADER] for row in rows))
    write_page(page, "folder.html", name=top.name, rows=rows, link=lambda name: quote(os.fsencode(name)))
    return batch.failures


def _without_paths(message: str, *folders: Path) -> str:
    """A page may be passed on, so it does not say where things are on this machine."""
    usual = Path.home(), Path.cwd(), Path(sys.prefix), Path(__file__).parents[3], cache_folder()
    for folder in sorted({*folders, *usual}, key=lambda folder: -len(folder.parts)):
        if folder.name:
            message = message.replace(f"{folder}{os.sep}", "")
    return message
