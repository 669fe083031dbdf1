"""Running torch inside VapourSynth's threads without the two fighting over the cores."""

import os
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext

import torch
from cachetools import LRUCache

from vstape.networks.cores import one_core

RUN = 64
"""Consecutive frames that go to one GPU, so that their windows share its cached work."""
PIXELS_IN_FLIGHT = 8_000_000


class Lanes:
    """Admits a few frames at a time. On the CPU each gets one core, and on a GPU a stream of its own.

    One core a frame makes results independent of thread counts.

    Args:
        devices: The CPU, or one or more GPUs.
        pixels: The size of a frame, which limits how many fit in memory.
        heavy: Run one frame at a time on all the cores, for a network too large to run several.
    """

    def __init__(self, devices: list[torch.device], pixels: int, heavy: bool = False) -> None:
        most = {"cpu": os.cpu_count() or 1, "cuda": 3}.get(devices[0].type, 1)
        self.count = 1 if heavy else max(1, min(most, PIXELS_IN_FLIGHT // pixels))
        self.devices, self._heavy = devices, heavy
        self._free = [threading.Semaphore(self.count) for _ in devices]
        # Memory freed on a stream is reused only by that stream, so there are no more streams than lanes.
        self._streams = [
            [torch.cuda.Stream(device) if device.type == "cuda" else None for _ in range(self.count)]
            for device in devices
        ]

    @contextmanager
    def enter(self, number: int) -> Iterator[torch.device]:
        """Wait for a lane for frame `number`, and yield its device."""
        which = number // RUN % len(self.devices)
        with self._free[which], nullcontext() if self._heavy else one_core(), torch.inference_mode():
            stream = self._streams[which].pop()
            try:
                with torch.cuda.stream(stream) if stream else nullcontext():
                    yield self.devices[which]
            finally:
                self._streams[which].append(stream)


class Shared[T]:
    """A bounded cache of tensors that lanes share."""

    def __init__(self, size: int) -> None:
        self._items: LRUCache[Hashable, T] = LRUCache(size)
        self._lock = threading.Lock()

    def get(self, key: Hashable, device: torch.device, make: Callable[[], T]) -> T:
        with self._lock:
            item = self._items.get((key, device))
        if item is None:
            item = make()
            if device.type == "cuda":
                # Other streams may read it as soon as it is listed.
                torch.cuda.current_stream().synchronize()
            with self._lock:
                self._items[key, device] = item
        return item
