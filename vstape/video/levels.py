"""Footage held as 8-bit limited-range YUV, and as floats with luma in [0, 1] and chroma in [-0.5, 0.5]."""

import numpy as np

LUMA_SPAN = 219
STEP = 1 / LUMA_SPAN
"""One 8-bit step."""
ZEROS = np.array([16, 128, 128], np.float32)[:, None, None]
SPANS = np.array([LUMA_SPAN, 224, 224], np.float32)[:, None, None]
