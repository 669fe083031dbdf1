"""A few lines on what a run found and changed."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from vstape.render.findings.measures import MEASURES, measured, pictures, without_picture

AVERAGED = "jitter_pixels", "noise_steps", "chroma_delay_pixels"


def account(rows: NDArray, rate: Fraction) -> list[str]:
    measures, lines = measured(rows, rate), []
    if "lost_percent" in measures:
        shown = pictures(rows)
        marks, hops = int(np.nansum(shown["dropouts"], dtype=float)), np.count_nonzero(abs(shown["hop"]) > 0)
        lost = MEASURES["lost_percent"].text(measures["lost_percent"])
        means = (f"{MEASURES[name].title.lower()} {MEASURES[name].text(measures[name])}" for name in AVERAGED)
        lines += [
            f"found: {marks:,} mark(s) of lost signal on {lost} of the picture, head switching included",
            f"found: {', '.join(means)}, {hops:,} hop(s)",
        ]
    others = {kind.label: count for kind, count in without_picture(rows).items()} | {"dropped": rows["dropped"].sum()}
    if counts := [f"{count:,} {label}" for label, count in others.items() if count]:
        lines.append(f"frames: {', '.join(counts)}")
    changed, mean = np.count_nonzero(rows["change"]), rows["change"].mean(dtype=float)
    return [*lines, f"changed: luma in {changed:,} of {len(rows):,} frames, by {mean:.2f} 8-bit steps on average"]
