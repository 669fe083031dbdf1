"""What would help, in plain words."""

import numpy as np
from numpy.typing import NDArray

from vstape.render.findings.measures import pictures
from vstape.render.report.passages import faults, severity

THROUGHOUT = 0.5
"""The share of frames from which damage is the tape's and not a passage's."""
RARE = 0.01
"""Hardly a tape has no damaged frame at all."""
HEAVY_LOSS = 0.02
MANY_DROPOUTS, VISIBLE_JITTER, VISIBLE_NOISE = 300, 0.5, 2.5


def verdict(rows: NDArray) -> str:
    if not len(shown := pictures(rows)):
        return "No picture"
    share = np.mean(severity(shown) > 0)
    if share < RARE:
        return "Mostly sound" if share else "Sound"
    return "Damaged throughout" if share >= THROUGHOUT else "Damaged in places"


def advice(rows: NDArray, measures: dict[str, float], cut_short: bool = False) -> list[str]:
    if not len(shown := pictures(rows)):
        return ["Check the cables and the video standard, and that the tape was playing. It may also be empty."]
    shares = {name: np.mean(ratios > 0) for name, ratios in faults(shown).items()}
    throughout = shares["lost signal"] >= THROUGHOUT
    cases = {
        "The file ends before its header says. Copy it again, or capture the tape again.": cut_short,
        "Signal is lost all through. Clean the heads, adjust the tracking or try another player, "
        "and capture the tape again.": throughout,
        "Some passages lose much of the picture. Capture them again with the tracking adjusted. "
        "If the damage stays in the same place, it is in the tape, and restoring is what is left.": (
            not throughout and (shown["lost"] >= HEAVY_LOSS).any()
        ),
        "Restoring fills the dropouts from the neighbouring fields.": (
            shares["lost signal"] or measures["dropouts_per_minute"] >= MANY_DROPOUTS
        ),
        "Lines are out of place. Restoring straightens them, and a time-base corrector would prevent it.": (
            shares["jitter"] or measures["jitter_pixels"] >= VISIBLE_JITTER
        ),
        "The picture hops. Restoring puts it back, and adjusting the tracking may prevent it.": shares["hops"],
        "Frames are missing from the file, and restoring cannot bring them back. Capture those passages again, "
        "through a time-base corrector and with the computer otherwise idle.": shares["dropped frames"],
        "The picture is noisy. Restoring reduces that.": measures["noise_steps"] >= VISIBLE_NOISE,
        "The colour lies beside its outlines. Restoring moves it back.": measures["chroma_delay_pixels"] > 0,
    }
    return [words for words, applies in cases.items() if applies] or ["Nothing needs to be done."]
