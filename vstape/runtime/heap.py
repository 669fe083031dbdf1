"""Giving freed memory back to the system, on Linux.

VapourSynth keeps a small record of thousands of past frames. Those land in the holes that pictures leave in glibc's
heap, so that the next picture does not fit, and the process grows by gigabytes that nothing uses.
"""

import ctypes
import mmap
import sys
import threading
from pathlib import Path

import numpy as np

SETTLING = 32
"""Pieces of work after a trim that show how much memory the job really needs."""
LARGEST_BLOCK = 33_000_000
"""Glibc keeps twice the largest block that it has freed, if that is under 32 MiB, and gives back the rest at once."""


class Heap:
    def __init__(self) -> None:
        # Or else each frame's working memory would be paged in afresh, which takes a tenth of the time.
        np.empty(LARGEST_BLOCK, np.uint8)
        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
        self._lock = threading.Lock()
        self._needed = self._count = 0

    def trim(self) -> None:
        if self._trim:
            self._trim(0)

    def tidy(self, slack: int) -> None:
        """Call after each piece of work. Taking memory again is slow, so nothing happens below `slack` spare bytes."""
        if not self._trim:
            return
        resident = int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
        with self._lock:
            self._count += 1
            if self._count <= SETTLING:
                self._needed = max(self._needed, resident)
            elif resident > self._needed + slack:
                self.trim()
                self._needed = self._count = 0


HEAP = Heap()
