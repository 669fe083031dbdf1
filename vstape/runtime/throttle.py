"""Working inside VapourSynth's threads without the libraries fighting over the cores."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import torch

from vstape.runtime.cores import SERIAL_OPENCV, one_core
from vstape.runtime.heap import HEAP

PIXELS_IN_FLIGHT = 8_000_000
SLACK = 32_000_000
SLACK_PER_PIXEL = 128
"""Bytes that the heap may hold spare, and more for each pixel in flight."""


class Throttle:
    """Admits a few frames at a time, each on one core, which makes results independent of thread counts.

    Args:
        pixels: The size of a frame, which limits how many fit in memory.
        heavy: Run one frame at a time on all the cores, for a network too large to run several.
    """

    def __init__(self, pixels: int, heavy: bool = False) -> None:
        cores = os.process_cpu_count() or 1
        self.count = 1 if heavy else max(1, min(cores, PIXELS_IN_FLIGHT // pixels))
        self._opencv = SERIAL_OPENCV if self.count == cores else nullcontext()
        self._free, self._heavy = threading.Semaphore(self.count), heavy
        self._inside: set[int] = set()
        self._slack = SLACK + SLACK_PER_PIXEL * pixels * self.count

    @contextmanager
    def enter(self) -> Iterator[None]:
        try:
            self._inside.add(threading.get_ident())
            with self._free, self._opencv, nullcontext() if self._heavy else one_core(), torch.inference_mode():
                yield
        finally:
            self._inside.discard(threading.get_ident())
            HEAP.tidy(self._slack)

    def share(self, steps: Iterable[tuple[Callable[[int], object], Iterable[int]]]) -> None:
        """Do work ahead of need on all the cores, unless they are busy. Each step is a function and its frames."""
        if self._inside or self.count == 1:
            return
        with ThreadPoolExecutor(self.count) as pool:
            for work, frames in steps:
                list(pool.map(self.enter()(work), frames))
