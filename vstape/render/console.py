"""Standard streams that a job can outlive."""

import logging
import os
import sys
import threading
from contextlib import suppress
from typing import Any, TextIO

from tqdm import tqdm


def silence(descriptor: int) -> None:
    """Lead a file descriptor to the null device."""
    if (null := os.open(os.devnull, os.O_RDWR)) != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    os.set_inheritable(descriptor, True)


class _Forgiving:
    """A stream that falls silent when nobody reads it any more."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        self.flush()
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError:
            silence(self._stream.fileno())


def prepare() -> None:
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if (stream := getattr(sys, name)) is None:
            # Otherwise the next file to be opened would take its number, and with it whatever libraries print.
            silence(descriptor)
            stream = os.fdopen(descriptor, "w" if descriptor else "r", closefd=False)
        if descriptor:
            # File names need not fit the console's encoding.
            stream.reconfigure(errors="backslashreplace")
            setattr(sys, name, _Forgiving(stream))
    # Its own is a named semaphore, which Python would report as leaked after Ctrl-C.
    tqdm.set_lock(threading.RLock())
    logging.basicConfig(format="vstape: %(message)s")
