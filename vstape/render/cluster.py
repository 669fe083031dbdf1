"""Making pieces on a Dask cluster. Each worker hands them to a process that serves one job and no other."""

import os
import socket
import threading
from contextlib import suppress
from functools import cache
from itertools import count

import dask.config
from distributed import Client, as_completed, get_worker
from filelock import FileLock, Timeout

from vstape.errors import TapeError
from vstape.files import cache_folder
from vstape.render.jobs import Job, Piece
from vstape.render.process import Process
from vstape.render.workers import Progress, persist

_turn = threading.Lock()
_processes: dict[str, Process] = {}


def _environment() -> dict[str, str]:
    """Without what Dask sets for its workers, which holds libraries to one thread and makes memory slow to take."""
    imposed = dask.config.get("distributed.nanny.pre-spawn-environ")
    return {name: value for name, value in os.environ.items() if name not in imposed or str(imposed[name]) != value}


@cache
def _seat() -> tuple[int, FileLock]:
    """A number that no other worker on this machine has, for as long as this one lives."""
    folder = cache_folder() / "workers"
    folder.mkdir(parents=True, exist_ok=True)
    for number in count():
        lock = FileLock(folder / f"{socket.gethostname()}-{number}.lock", timeout=0, thread_local=False)
        with suppress(Timeout):
            lock.acquire()
            break
    return number, lock


def own_device(devices: list[str], seat: int) -> str:
    if devices in (["auto"], ["cuda"]):
        import torch

        devices = [f"cuda:{number}" for number in range(torch.cuda.device_count())] or devices
    return devices[seat % len(devices)]


def _retire(token: str) -> None:
    if process := _processes.pop(token, None):
        process.dismiss()


def _make(job: Job, piece: Piece, devices: list[str]) -> int:
    worker = get_worker()
    key = worker.get_current_task()

    def check(_: int) -> None:
        # Dask cannot stop a task that has begun.
        if getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled":
            _retire(job.token)

    with _turn:
        for token in _processes.keys() - {job.token}:
            _retire(token)
        process = _processes.setdefault(job.token, Process(_environment()))
        persist(process, job, piece, own_device(devices, _seat()[0]), 1, check)
    return len(piece.frames)


def connect(address: str) -> Client:
    try:
        return Client(address, set_as_default=False)
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        raise TapeError(
            f"cannot reach the scheduler {address} ({error.__cause__ or error}); check the address and the key"
        ) from error


def on_cluster(address: str, devices: list[str], job: Job, pieces: list[Piece], progress: Progress) -> None:
    with connect(address) as client:
        try:
            futures = [client.submit(_make, job, piece, devices, pure=False) for piece in pieces]
            for future in as_completed(futures, loop=client.loop):
                progress(future.result())
        finally:
            with suppress(OSError):
                client.run(_retire, job.token, on_error="ignore")
