"""Memory over long runs. Those of 20,000 frames take minutes each, so they run only with `-m long`."""

import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from films import scan
from support import ROOT, damage, pan, to_clip
from vapoursynth import core


def distinct(clip, count):
    """The clip repeated, with each frame's number in its first pixels so that the index has to grow."""

    def stamp(n, f):
        frame = f.copy()
        np.asarray(frame[0])[0, :2] = list(n.to_bytes(2))
        return frame

    repeated = (clip * count)[:count]
    return repeated.std.ModifyFrame(repeated, stamp)


def megabytes(name, count):
    """Resident memory beside VapourSynth's frame cache, at 40 moments of a run that keeps stalling."""
    if name in ("Restore", "Descratch"):
        clip = to_clip(damage(pan(12, 64, 48), [2, 5]))
    else:
        clip = scan("16mm", [(n % 3, n % 2) for n in range(6)])
    for number, _ in enumerate(getattr(core.tape, name)(distinct(clip, count)).frames(close=True), 1):
        if number % (count // 40) == 0:
            time.sleep(count / 40_000)
            yield (psutil.Process().memory_info().rss - core.used_cache_size) // 10**6


LONG = [
    pytest.param(name, 20_000, marks=pytest.mark.long) for name in ("Restore", "Descratch", "SprocketMask", "Overscan")
]


@pytest.mark.parametrize(("name", "count"), [("SprocketMask", 1600), *LONG])
@pytest.mark.long
def test_memory_is_flat_with_a_slow_consumer(name, count):
    # In a process of its own, where memory that other tests freed cannot hide growth.
    script = f"from plugin.test_long_runs import megabytes; print(*megabytes({name!r}, {count}))"
    output = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT / "tests", check=True, stdout=subprocess.PIPE
    ).stdout
    sizes = list(map(int, output.split()))
    print(name, sizes)
    # The scans are larger, so more free memory builds up between trims.
    assert max(sizes[30:]) - max(sizes[4:14]) < (60 if name in ("Restore", "Descratch") else 130)
