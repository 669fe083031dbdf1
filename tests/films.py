"""Plain film scans, drawn apart from the training simulator."""

import cv2
import numpy as np
from support import photo, to_clip

# Pixels a millimetre, the frame's middle and size in pixels, and the holes' middles and size in millimetres from it.
FILMS = {
    "16mm": (40, (256, 192), (410, 298), [(x, y) for x in (-6.16, 6.16) for y in (-3.81, 3.81)], (1.83, 1.27)),
    "8mm": (80, (290, 192), (390, 294), [(-3.4, -1.905), (-3.4, 1.905)], (1.83, 1.27)),
    "super8": (72, (285, 192), (410, 292), [(-3.36, 0)], (0.914, 1.143)),
    "9.5mm": (52, (256, 192), (442, 338), [(0, -3.77), (0, 3.77)], (2.4, 1.0)),
}
PITCHES = {"16mm": 7.62, "8mm": 3.81, "super8": 4.234, "9.5mm": 7.54}
LIGHT = 235


def film(gauge, weave=(0, 0), torn=False, base=25, gate=None, shot=0, grain=0, tear=None, splice=False):
    """A 512x384 scan, and its holes.

    Args:
        torn: The holes are gone.
        gate: The picture's left, top, right and bottom from the usual frame's middle.
        shot: Which part of the photograph is shown, or None for leader.
        tear: The direction in which the last hole is torn open.
        splice: Tape lies over the upper part, and the cut under it lets light through.
    """
    scale, middle, size, centres, hole = FILMS[gauge]
    y = np.arange(384, dtype=np.float32)[:, None] + np.float32(0.5 - middle[1] - weave[1])
    x = np.arange(512, dtype=np.float32) + np.float32(0.5 - middle[0] - weave[0])

    def box(left, top, right, bottom, y=y):
        return (np.minimum(x - left, right - x) + 0.5).clip(0, 1) * (np.minimum(y - top, bottom - y) + 0.5).clip(0, 1)

    frame, pitch = np.full((384, 512), base, np.float32), PITCHES[gauge] * scale
    if shot is not None:
        gate = gate or (-size[0] / 2, -size[1] / 2, size[0] / 2, size[1] / 2)
        within = (y - (gate[1] + gate[3] - pitch) / 2) % pitch + (gate[1] + gate[3] - pitch) / 2
        places = (np.float32(each) for each in np.broadcast_arrays(x + 256 + 37 * shot, within + 200 + 23 * shot))
        picture = cv2.remap(np.float32(photo()[0]), *places, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        frame += box(*gate, within) * (picture * 0.8 + 12 - base)
    if splice:
        frame = frame * (1 - 0.15 * box(-999, -999, 999, -20))
        frame += box(-999, -pitch / 2 - 1, 999, -pitch / 2 + 2) * (LIGHT - frame)
    half = np.array(hole) * scale / 2
    holes = sum(box(*(np.array(at) * scale - half), *(np.array(at) * scale + half)) for at in centres) * (not torn)
    if tear:
        rip = (np.array(centres[-1]) * scale + half * tear).tolist()
        ragged = 0.8 * half.min() + 2 * np.sin(x / 3) * np.cos(y / 4)
        holes = np.maximum(holes, (ragged - np.hypot(x - rip[0], y - rip[1])).clip(0, 1))
    noise = np.random.default_rng(abs(hash((*weave, shot or 0)))).normal(0, grain, frame.shape) if grain else 0
    return (frame + holes * (LIGHT - frame) + noise * (1 - 0.7 * holes))[None], holes > 0.5


def scan(gauge, weaves, torn=(), each=lambda n: {}, **look):
    """`each` gives the look of a frame where it differs from the rest."""
    frames = [film(gauge, weave, n in torn, **look | each(n))[0] for n, weave in enumerate(weaves)]
    return to_clip(np.stack(frames))
