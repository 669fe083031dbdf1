"""Splitting clean frames from damaged ones, and choosing references (section 3.2 of the TAPE paper)."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vstape.tape.analysis import lines, shots

MOST_REFERENCES = 8
VERDICT = np.dtype(
    [("score", "f4"), ("clean", "?"), ("references", "i4", MOST_REFERENCES), ("shot", "i4", 2), ("combed", "?")]
)
KNEE = 0.02
LEAST_JUMP = 0.015
"""Damage starts and stops abruptly. Where scores only drift or tremble, there are not two kinds of frame."""


def scores(records: NDArray) -> NDArray:
    """Higher for more damage."""
    return records["similarity"] + ((records["lines"] - lines.TYPICAL) * lines.WEIGHTS).sum(1)


def split(values: NDArray) -> NDArray:
    """Which of a shot's frames are clean, by Otsu's method."""
    from skimage.filters import threshold_otsu

    if np.ptp(values) < LEAST_JUMP:
        return np.ones(len(values), bool)
    # Damaged scores have a long tail. On a plain scale the threshold would fall among them.
    levels = np.log1p((values - values.min()) / KNEE)
    levels = (levels / levels.max() * 255).round().astype(np.uint8)
    clean = levels <= threshold_otsu(levels)
    jump = np.median(np.abs(np.diff(values))[clean[1:] != clean[:-1]])
    return clean | (jump < max(LEAST_JUMP, 0.3 * (values[~clean].min() - np.median(values[clean]))))


def judge(records: NDArray, near: range, wanted: range, given: NDArray | None) -> NDArray:
    """Verdicts on the `wanted` frames, from the records of the frames `near` them.

    Args:
        given: Which of the near frames are clean, if the user has said.
    """
    values, signs = scores(records), shots.signatures(records["thumbnail"])
    features = records["features"].astype(np.float32)
    result = np.zeros(len(wanted), VERDICT)
    result["references"] = -1
    for start, stop in pairwise([0, *shots.cuts(signs, lines.roughness(records["lines"])), len(records)]):
        clean = split(values[start:stop]) if given is None else given[start:stop]
        candidates = start + np.flatnonzero(clean)
        for position in range(max(start, wanted.start - near.start), min(stop, wanted.stop - near.start)):
            others = candidates[candidates != position]
            # Nearer and cleaner frames break ties.
            # CLIP sees what a picture shows but hardly where, and a reference is most use when things are in place.
            likeness = (features[others] * features[position]).sum(1) - shots.distance(signs[others], signs[position])
            likeness -= 0.03 * np.log(np.abs(others - position)) + 2 * values[others]
            best = others[np.argsort(-likeness, kind="stable")[:MOST_REFERENCES]]
            verdict = result[position + near.start - wanted.start]
            verdict["score"], verdict["clean"] = values[position], clean[position - start]
            verdict["references"][: len(best)] = best + near.start
            # Damage can comb a frame too, so the references are asked if there are any.
            verdict["combed"] = lines.combed(records["lines"][best[:2] if len(best) else [position]])
            verdict["shot"] = start + near.start, stop + near.start
    return result
