"""Where pieces are made: in this process, or in one process for each listed device."""

import logging
import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import vapoursynth as vs

from vstape.render.jobs import Built, Job, Piece, work
from vstape.render.process import DiedError, Process

ATTEMPTS = 3
"""How often a piece may kill its worker."""

type Progress = Callable[[int], object]


def here(built: Built, pieces: list[Piece], progress: Progress) -> None:
    """One stream of frames runs through all pieces, so that filters keep working while a piece is closed."""
    clips = [built.clip[piece.frames.start : piece.frames.stop] for piece in pieces]
    frames = vs.core.std.Splice(clips).frames(close=True)
    for piece in pieces:
        built.make(piece, lambda: progress(1), islice(frames, len(piece.frames)))


def persist(process: Process, job: Job, piece: Piece, device: str, sharing: int, progress: Progress) -> None:
    """Have a process make a piece, and another if that one dies."""
    told = 0

    def listen(count: int) -> None:
        nonlocal told
        told += count
        progress(count)

    for attempt in range(1, ATTEMPTS + 1):
        try:
            process.call(work, job, piece, device, sharing, listen=listen)
            return
        except DiedError:
            if attempt == ATTEMPTS or process.dismissed:
                raise
            listen(-told)
            logging.getLogger("vstape").warning("a worker died, so its piece is made again")


def on_devices(devices: list[str], job: Job, pieces: list[Piece], progress: Progress) -> None:
    waiting, processes = queue.Queue[Piece](), [Process() for _ in devices]
    for piece in pieces:
        waiting.put(piece)
    waiting.shutdown()

    def serve(process: Process, device: str) -> None:
        try:
            while True:
                persist(process, job, waiting.get(), device, len(devices) if device == "cpu" else 1, progress)
        except queue.ShutDown:
            pass
        finally:
            process.close()

    with ThreadPoolExecutor(len(devices)) as threads:
        try:
            for future in as_completed(threads.submit(serve, *each) for each in zip(processes, devices, strict=True)):
                future.result()
        finally:
            waiting.shutdown(immediate=True)
            for process in processes:
                process.dismiss()
