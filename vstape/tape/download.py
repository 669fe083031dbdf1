"""Fetching a file of weights: once, whole or not at all, and failing soon."""

import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.request import urlopen

from filelock import FileLock
from tqdm import tqdm

from vstape.files import PARTIAL, replacing

PATIENCE = 30
"""Seconds to wait for a server."""


def _connect(url: str) -> HTTPResponse:
    """A host may have a dozen addresses, and `urlopen` would wait for each in turn."""
    answer: Future[HTTPResponse] = Future()

    def ask() -> None:
        try:
            answer.set_result(urlopen(url, timeout=PATIENCE))
        except Exception as error:
            answer.set_exception(error)

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(PATIENCE)
    if not answer.done():
        raise TimeoutError(f"no answer within {PATIENCE} s")
    return answer.result()


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    with FileLock(lock := folder / ".lock"):
        try:
            yield
        finally:
            # While it is held, so that it is nobody else's. Windows refuses that.
            with suppress(OSError):
                lock.unlink()


def download(url: str, path: Path, check: Callable[[Path], object]) -> None:
    """Save a file, which takes its name only once `check` has accepted it. The network's failures are OSErrors."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with _connect(url) as response, _alone_in(path.parent):
            # Another process may have been quicker, or may have been killed.
            if path.exists():
                return
            for stale in path.parent.glob(f".*{PARTIAL}"):
                stale.unlink()
            with replacing(path) as scratch:
                with (
                    scratch.open("wb") as file,
                    tqdm.wrapattr(file, "write", response.length, desc=path.name, disable=not sys.stderr) as counted,
                ):
                    shutil.copyfileobj(response, counted)
                if response.length:
                    raise ConnectionError("the connection broke off")
                check(scratch)
    except HTTPException as error:
        raise ConnectionError(f"the connection broke off: {error!r}") from error
