"""Pages and tables in which users' text stays text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import jinja2

from vstape.files import replacing
from vstape.render.findings.measures import MEASURES

FORMULA = "=", "+", "-", "@"


def write_page(path: Path, template: str, **values: object) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("vstape.render.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    with replacing(path) as scratch:
        scratch.write_text(templates.get_template(template).render(MEASURES=MEASURES, **values), "utf-8", "replace")


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.4f}"
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA) else value


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    # Excel reads UTF-8 only after a byte order mark.
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        csv.writer(file).writerows([header, *(map(_cell, row) for row in rows)])
