"""Plain film scans, drawn apart from the training simulator."""

import numpy as np
from scipy import ndimage
from support import photo, to_clip

# Pixels a millimetre, the frame's middle and size in pixels, and the holes' middles and size in millimetres from it.
FILMS = {
    "16mm": (40, (256, 192), (410, 298), [(x, y) for x in (-6.16, 6.16) for y in (-3.81, 3.81)], (1.83, 1.27)),
    "8mm": (80, (290, 192), (390, 294), [(-3.4, -1.905), (-3.4, 1.905)], (1.83, 1.27)),
    "super8": (72, (285, 192), (410, 292), [(-3.36, 0)], (0.914, 1.143)),
    "9.5mm": (52, (256, 192), (442, 338), [(0, -3.77), (0, 3.77)], (2.4, 1.0)),
}


def film(gauge, weave=(0, 0), torn=False):
    """A 512x384 scan, and its holes."""
    scale, middle, size, centres, hole = FILMS[gauge]
    y, x = np.mgrid[:384, :512] + 0.5 - np.array([middle[1] + weave[1], middle[0] + weave[0]])[:, None, None]

    def box(left, top, width, height):
        return (width / 2 - abs(x - left) + 0.5).clip(0, 1) * (height / 2 - abs(y - top) + 0.5).clip(0, 1)

    picture = ndimage.map_coordinates(photo()[0], [y + 200, x + 256], order=3, mode="mirror") * 0.8
    holes = sum(box(scale * at[0], scale * at[1], scale * hole[0], scale * hole[1]) for at in centres) * (not torn)
    frame = 25 + box(0, 0, *size) * (picture - 25)
    return (frame + holes * (235 - frame))[None], holes > 0.5


def scan(gauge, weaves, torn=()):
    return to_clip(np.stack([film(gauge, weave, n in torn)[0] for n, weave in enumerate(weaves)]))
