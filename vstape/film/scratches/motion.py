"""Motion between frames of film, by OpenCV's dense inverse search."""

import cv2
import numpy as np
from numpy.typing import NDArray

SMALLEST = 64


def steadied(luma: NDArray) -> NDArray:
    """Bytes to estimate motion on, at a standard brightness so that flicker does not look like movement."""
    level = float(luma[::4, ::4].mean())
    pixels = cv2.convertScaleAbs(np.maximum(luma, 0), alpha=110 / (max(level, 0) * 0.8 + 0.1))
    below, right = (max(SMALLEST - side, 0) for side in luma.shape)
    return cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REPLICATE)


def positions(target: NDArray, other: NDArray, shape: tuple[int, ...]) -> NDArray:
    """Where each pixel of one `steadied` frame is in another, as (height, width, 2)."""
    # Finer presets follow the dirt, and repair worse.
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    height, width = shape
    flow = search.calc(target, other, None)[:height, :width]
    flow[..., 0] += np.arange(width, dtype=np.float32)
    flow[..., 1] += np.arange(height, dtype=np.float32)[:, None]
    return np.ascontiguousarray(flow)


def moved(plane: NDArray, places: NDArray, smoothly: bool = True) -> NDArray:
    return cv2.remap(
        plane, places, None, cv2.INTER_CUBIC if smoothly else cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
