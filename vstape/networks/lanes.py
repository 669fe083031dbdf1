"""Running torch inside VapourSynth's threads without the two fighting over the cores."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from queue import LifoQueue

import torch
from cachetools import LRUCache

from vstape.networks import graphs, host
from vstape.networks.cores import one_core
from vstape.networks.heap import Heap

RUN = 64
"""Consecutive frames that go to one GPU, so that their windows share its cached work."""
PIXELS_IN_FLIGHT = 8_000_000

# Torch hands out the same 32 streams in turn, and a graph would record another filter's work on a shared one.
_turns: defaultdict[torch.cuda.Stream, threading.Lock] = defaultdict(threading.Lock)
_borrowed: ContextVar[list] = ContextVar("shared tensors that the current stream may still be reading")


@contextmanager
def _streaming(lane: graphs.Graphs) -> Iterator[None]:
    with _turns[lane.stream], torch.cuda.stream(lane.stream):
        active, borrowed = graphs.active.set(lane), _borrowed.set([])
        try:
            yield
        finally:
            graphs.active.reset(active)
            lane.stream.synchronize()
            _borrowed.reset(borrowed)


class Lanes:
    """Admits a few frames at a time. On the CPU each gets one core, and on a GPU a stream of its own.

    One core a frame makes results independent of thread counts. On a GPU, one lane's copies overlap the others' work.

    Args:
        devices: The CPU, or one or more GPUs.
        pixels: The size of a frame, which limits how many fit in memory.
        heavy: Run one frame at a time on all the cores, for a network too large to run several.
    """

    def __init__(self, devices: list[torch.device], pixels: int, heavy: bool = False) -> None:
        most = {"cpu": os.cpu_count() or 1, "cuda": 4}.get(devices[0].type, 1)
        self.count = 1 if heavy else max(1, min(most, PIXELS_IN_FLIGHT // pixels))
        self.devices, self._heavy = devices, heavy
        self._heap, self._slack = Heap(), 32_000_000 + 128 * pixels * self.count
        self._free: list[LifoQueue[graphs.Graphs | None]] = [LifoQueue() for _ in devices]
        for device, free in zip(devices, self._free, strict=True):
            for _ in range(self.count):
                # Other plugins take their streams from the pool of normal priority.
                free.put(graphs.Graphs(torch.cuda.Stream(device, priority=-1)) if host.queued(device) else None)

    @contextmanager
    def enter(self, number: int) -> Iterator[torch.device]:
        """Wait for a lane for frame `number`, and yield its device."""
        which = number // RUN % len(self.devices)
        lane = self._free[which].get()
        try:
            cores, stream = nullcontext() if self._heavy else one_core(), _streaming(lane) if lane else nullcontext()
            with cores, stream, torch.inference_mode():
                yield self.devices[which]
        finally:
            self._free[which].put(lane)
            self._heap.tidy(self._slack)


@dataclass
class _Slot[T]:
    making: threading.Lock = field(default_factory=threading.Lock)
    item: T | None = None
    ready: torch.cuda.Event | None = None


class Shared[T]:
    """A bounded cache of tensors that lanes share. Lanes that want the same item wait for the one that makes it."""

    def __init__(self, size: int) -> None:
        self._slots: LRUCache[Hashable, _Slot[T]] = LRUCache(size)
        self._lock = threading.Lock()

    def get(self, key: Hashable, device: torch.device, make: Callable[[], T]) -> T:
        with self._lock:
            slot = self._slots.setdefault((key, device), _Slot())
        with slot.making:
            if slot.item is None:
                slot.item = make()
                slot.ready = torch.cuda.current_stream().record_event() if host.queued(device) else None
        if slot.ready:
            torch.cuda.current_stream().wait_event(slot.ready)
            _borrowed.get().append(slot.item)
        return slot.item
