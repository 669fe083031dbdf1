"""Memory over 20,000 frames. These take minutes each, so they run only with `pytest -m long`."""

import time

import numpy as np
import psutil
import pytest
from films import scan
from support import damage, pan, to_clip
from vapoursynth import core

FRAMES = 20_000


def distinct(clip):
    """The clip repeated, with each frame's number in its first pixels so that the index has to grow."""

    def stamp(n, f):
        frame = f.copy()
        np.asarray(frame[0])[0, :2] = list(n.to_bytes(2))
        return frame

    repeated = (clip * FRAMES)[:FRAMES]
    return repeated.std.ModifyFrame(repeated, stamp)


@pytest.mark.long
@pytest.mark.parametrize("name", ["Restore", "Descratch", "SprocketMask", "Overscan"])
def test_memory_is_flat_with_a_slow_consumer(name):
    if name in ("Restore", "Descratch"):
        clip = to_clip(damage(pan(12, 64, 48), [2, 5]))
    else:
        clip = scan("16mm", [(n % 3, n % 2) for n in range(6)])
    sizes = []
    for number, _ in enumerate(getattr(core.tape, name)(distinct(clip)).frames(close=True), 1):
        if number % 500 == 0:
            time.sleep(0.5)
            sizes.append((psutil.Process().memory_info().rss - core.used_cache_size) / 1e6)
    early, late = np.median(sizes[4:12]), np.median(sizes[-8:])
    print(f"{name}: {early:.0f} MB around frame 4,000 and {late:.0f} MB around frame 18,000, beside the frame cache")
    assert late - early < 20
