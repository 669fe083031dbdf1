"""How a result was made, for its tags and its JSON record. No path goes into either."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict
from fractions import Fraction
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vstape.files import fitted, replacing
from vstape.render.findings.content import Content
from vstape.render.findings.figures import MEASURED
from vstape.render.findings.measures import measured
from vstape.render.jobs import Job

FORMAT = 1
DIGITS = 6


def record_for(output: Path) -> Path:
    return output.with_name(fitted(output.name, ".json"))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksums(paths: Iterable[Path]) -> list[dict[str, str]]:
    return [{"name": path.name, "sha256": _sha256(path)} for path in paths]


def _packaged(name: str) -> Path:
    # Imported here because it loads torch, which a job with no network never needs.
    from vstape.runtime.weights import PACKAGED

    return PACKAGED / f"{name}.safetensors"


def provenance(job: Job, frames: range) -> dict[str, Any]:
    recipe = job.recipe
    lite = recipe.restoration is not None and recipe.restoration.get("model", "lite") == "lite"
    packaged = {"lite": lite, "scratches": recipe.scratches, "sprockets": recipe.overscan}
    weights = [*(_packaged(name) for name, used in packaged.items() if used), *recipe.models()]
    settings = asdict(recipe)
    settings |= {"tape": recipe.restoration is not None, "start": frames.start, "end": frames[-1]}
    settings |= (recipe.restoration or {}) | recipe.analysis | {"rate": recipe.rate and str(recipe.rate)}
    for name in ("source", "device", "restoration", "analysis", "index"):
        settings.pop(name, None)
    for name in ("model", "mask"):
        settings[name] = settings.get(name) and Path(settings[name]).name
    architecture, _, scorer = settings.get("scorer", "").partition("/")
    if scorer:
        settings["scorer"] = f"{architecture}/{Path(scorer).name}"
    return {
        "vstape": version("vstape"),
        "settings": {name: value for name, value in settings.items() if value is not None},
        "viewing": job.view._asdict(),
        "weights": _checksums(weights),
    }


def _column(values: NDArray) -> list[float | None]:
    return np.where(np.isfinite(values), values.astype(float).round(DIGITS), np.array(None)).tolist()


def write_record(
    path: Path, made: dict[str, Any], sources: Iterable[Path], result: Path, name: str, rows: NDArray, rate: Fraction
) -> None:
    """`made` is the provenance, and `result` the file that will have this `name`."""
    labels = [kind.label for kind in Content]
    record = {
        "format": FORMAT,
        **made,
        "sources": _checksums(sources),
        "result": {"name": name, "sha256": _sha256(result)},
        "rate": str(rate),
        "measures": measured(rows, rate),
        "frames": {
            "frame": rows["frame"].tolist(),
            "content": [labels[kind] for kind in rows["content"].tolist()],
            "dropped": rows["dropped"].tolist(),
            **{column: _column(rows[column]) for column in MEASURED},
        },
    }
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        json.dump(record, file)
