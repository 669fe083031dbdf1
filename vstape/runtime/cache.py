"""Sharing work between the windows that hold the same frame."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from cachetools import LRUCache


@dataclass
class _Slot[T]:
    making: threading.Lock = field(default_factory=threading.Lock)
    item: T | None = None


class SharedCache[T]:
    """A bounded cache. Threads that want the same item wait for the one that makes it."""

    def __init__(self, size: int) -> None:
        self._slots: LRUCache[Hashable, _Slot[T]] = LRUCache(size)
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            slot = self._slots.setdefault(key, _Slot())
        with slot.making:
            if slot.item is None:
                slot.item = make()
            return slot.item

    def ready(self, key: Hashable) -> T | None:
        """The item, if it has been made."""
        with self._lock:
            slot = self._slots.get(key)
        return None if slot is None else slot.item

    def __contains__(self, key: Hashable) -> bool:
        with self._lock:
            return key in self._slots

    def is_being_made(self, key: Hashable) -> bool:
        with self._lock:
            slot = self._slots.get(key)
        return slot is not None and slot.item is None and slot.making.locked()

    def put(self, key: Hashable, item: T) -> None:
        with self._lock:
            self._slots[key] = _Slot(item=item)

    def take(self, key: Hashable) -> T | None:
        """Remove an item, so that the caller alone has it."""
        with self._lock:
            return self._slots.pop(key, _Slot()).item
