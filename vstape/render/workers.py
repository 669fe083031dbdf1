"""Where chunk jobs run: in this process, in one process for each listed device, or on a Dask cluster."""

import multiprocessing
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

import vapoursynth as vs

from vstape.errors import TapeError
from vstape.render.jobs import DEVICE


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _claim(devices: Any, processes: int) -> None:
    os.environ[DEVICE] = device = devices.get()
    if device == "cpu":
        vs.core.num_threads = -(-vs.core.num_threads // processes)
    threading.Thread(target=_die_with_parent, daemon=True).start()


@contextmanager
def workers(device: str, scheduler: str | None) -> Iterator[Executor | None]:
    """Yield an executor, or None to work in this process."""
    devices = [name.strip() for name in device.split(",")]
    if scheduler:
        try:
            from distributed import Client
        except ImportError as error:
            raise TapeError("--scheduler needs Dask; install vstape with its dask extra") from error
        with Client(scheduler) as client:
            yield client.get_executor(pure=False)
    elif len(devices) > 1:
        context = multiprocessing.get_context("spawn")
        unclaimed = context.SimpleQueue()
        for name in devices:
            unclaimed.put(name)
        with ProcessPoolExecutor(len(devices), context, _claim, (unclaimed, len(devices))) as pool:
            yield pool
    else:
        yield None
