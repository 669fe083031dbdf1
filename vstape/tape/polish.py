"""The chroma and noise stages, on a picture that is straight and whole."""

import numpy as np
from numpy.typing import NDArray

from vstape.tape import bands
from vstape.tape.chroma import head_switch, rainbows
from vstape.tape.noise.average import averaged
from vstape.tape.noise.measure import measure
from vstape.tape.picture import NEIGHBOURS, Compensated, Picture


def polished(
    picture: Picture,
    holes: NDArray,
    offsets: list[int],
    moved: Compensated,
    chroma_strength: float,
    noise_strength: float,
) -> tuple[NDArray, NDArray, tuple[float, float]]:
    """The new luma and chroma, and the variance of the noise that each had."""
    luma, chroma = picture.luma, picture.chroma
    # With guides on one side only, whatever comes into view would pass for a band of brightness or for lost colour.
    between = min(offsets, default=0) < 0 < max(offsets, default=0)
    if len(offsets) == NEIGHBOURS:
        luma, unchanged = bands.level_luma(luma, moved.luma, holes, noise_strength * between)
    else:
        unchanged = None
    luma_noise, chroma_noise = measure(luma[None], moved.luma[:, None]), measure(chroma, moved.chroma)
    luma = averaged(luma[None], moved.luma[:, None], moved.lost, luma_noise, noise_strength)[0]

    if chroma_strength and unchanged is not None:
        chroma = bands.level_chroma(chroma, moved.chroma, holes, unchanged * np.float32(chroma_strength), between)
        frame = 1 + picture.is_field
        if -frame in offsets and frame in offsets:
            a, b = offsets.index(-frame), offsets.index(frame)
            rainbows.cancel(
                chroma, luma, (moved.luma[a], moved.luma[b]), (moved.chroma[a], moved.chroma[b]), chroma_strength
            )
    chroma = averaged(chroma, moved.chroma, moved.lost, chroma_noise, noise_strength)
    if chroma_strength:
        chroma = head_switch.recoloured(chroma, luma, picture.timing.shifts, chroma_strength)
    return luma, chroma, (luma_noise[0], chroma_noise[0])
