"""One capture's page and table, from its figures."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vstape.render.findings.measures import MEASURES, measured, pictures, timecode, without_picture
from vstape.render.report.advice import advice, verdict
from vstape.render.report.passages import gaps, passages, severity
from vstape.render.report.pictures import Comparison
from vstape.render.report.writing import write_page, write_table

SHOWN = 8
COLUMNS = 240
HEADER = "file", "start", "end", "first_frame", "last_frame", "worst_frame", "damaged_frames", "severity", "faults"

type Summary = dict[str, Any]
"""A capture's row in a folder's table."""


def summary_of(rows: NDArray, length: int, rate: Fraction) -> Summary:
    weights = severity(pictures(rows))
    return {
        "verdict": verdict(rows),
        "length": timecode(length, rate),
        "measured_percent": 100 * len(rows) / length,
        "severity": float(weights.sum() / max(len(weights), 1)),
        "damaged_percent": float(100 * np.count_nonzero(weights) / max(len(weights), 1)),
        **measured(rows, rate),
        **{f"{kind.name.lower()}_percent": 100 * count / len(rows) for kind, count in without_picture(rows).items()},
    }


def _charts(rows: NDArray, length: int, rate: Fraction) -> dict[str, list[tuple[int, float]]]:
    """For each measure, its value in each column of time that has one."""
    places = rows["frame"].astype(np.int64) * min(COLUMNS, length) // length
    columns, firsts = np.unique(places, return_index=True)
    values = [measured(part, rate) for part in np.split(rows, firsts[1:])]
    return {
        name: [(column, each[name]) for column, each in zip(columns.tolist(), values, strict=True) if name in each]
        for name in MEASURES
    }


def write_report(
    page: Path,
    name: str,
    rows: NDArray,
    length: int,
    rate: Fraction,
    compare: Callable[[int], Comparison],
    cut_short: bool = False,
) -> Summary:
    """Write the page, and the table beside it."""
    found, summary, empty = passages(rows), summary_of(rows, length, rate), gaps(rows)
    summary["verdict"] += ", and cut short" * cut_short
    worst = sorted(found, key=lambda passage: -passage.severity)[:SHOWN]
    write_page(
        page,
        "capture.html",
        name=name,
        summary=summary,
        advice=advice(rows, summary, cut_short),
        length=length,
        sample=len(rows),
        columns=min(COLUMNS, length),
        charts=_charts(rows, length, rate),
        total=len(found),
        worst=[(passage, compare(passage.worst)) for passage in worst],
        without_picture={kind: count for kind, count in without_picture(rows).items() if count},
        gaps=sorted(sorted(empty, key=lambda gap: -len(gap[1]))[:SHOWN], key=lambda gap: gap[1].start),
        time=lambda number: timecode(number, rate),
    )
    lines = (
        [name, timecode(each.first, rate), timecode(each.last + 1, rate), *each[:-1], ", ".join(each.faults)]
        for each in found
    )
    write_table(page.with_suffix(".csv"), HEADER, lines)
    return summary
