"""Giving each piece of work one core, which scales better than splitting every small operation."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import cv2
import torch


@cache
def _openmp() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def one_core() -> AbstractContextManager:
    """Keep torch to the calling thread. No other thread is affected."""
    # Torch sets a thread's OpenMP count on first use, which must not come after the limit.
    torch.get_num_threads()
    return _openmp().limit(limits=1)


class _SerialOpenCV:
    """While any thread is inside this, OpenCV wakes none of its own, which spin on cores that have other work.

    That setting is the whole process's, so it is put back afterwards.
    """

    def __init__(self) -> None:
        self._lock, self._inside, self._usual = threading.Lock(), 0, 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._usual = cv2.getNumThreads()
                cv2.setNumThreads(1)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                cv2.setNumThreads(self._usual)


SERIAL_OPENCV = _SerialOpenCV()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(torch.get_num_threads(), initializer=one_core)


def spread(work: Callable[..., None], pieces: Iterable[tuple], device: torch.device) -> None:
    """Call `work` on each piece: side by side for inference on a CPU, and otherwise in turn."""
    if device.type == "cpu" and torch.is_inference_mode_enabled():
        list(_pool().map(lambda piece: torch.inference_mode()(work)(*piece), pieces))
    else:
        for piece in pieces:
            work(*piece)
