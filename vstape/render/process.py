"""A second Python process that runs functions for this one, and ends when this one does."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO, Any

from vstape.errors import TapeError, one_line
from vstape.files import abandon
from vstape.render import console

PROGRESS, RESULT, FAILURE = range(3)
# Ctrl-C must reach only the command, or a process that is still starting would print a traceback.
APART: dict[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    APART = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}


class DiedError(TapeError):
    """The process crashed or was killed."""


def _send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    pipe.write(pickle.dumps(message))
    pipe.flush()


class Process:
    """It starts when it is first needed, and again after it has died or been closed."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = environment
        self._child: subprocess.Popen[bytes] | None = None
        self.dismissed = False

    def call(self, function: Callable, *arguments: object, listen: Callable[[Any], object] = lambda _: None) -> Any:
        """Run `function(*arguments, tell)` there. Whatever it passes to `tell` arrives at `listen`."""
        if not self._child:
            command = [sys.executable, "-P", "-c", f"import {__name__} as process; process.serve()"]
            self._child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._environment, **APART
            )
        child = self._child
        assert child.stdout
        try:
            _send(child.stdin, pickle.dumps((function, arguments)))
            while (reply := pickle.load(child.stdout))[0] == PROGRESS:
                listen(reply[1])
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            self.close()
            raise DiedError(
                f"the process that worked on it died (status {child.returncode}); "
                "check the script and the free memory, and run the same command again"
            ) from error
        if reply[0] == FAILURE:
            raise TapeError(reply[1])
        return reply[1]

    def dismiss(self) -> None:
        """From any thread: end it, so that a call in progress fails."""
        self.dismissed = True
        if (child := self._child) and child.stdin:
            with suppress(OSError):
                child.stdin.close()

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            # It ends itself when its pipe closes, and removes its scratch files.
            with suppress(OSError), child:
                pass


def serve() -> None:
    # Scripts and libraries may read and print, so the pipes move away from the standard streams.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    console.prepare()
    console.silence(0)
    os.dup2(2, 1)
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def receive() -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            while True:
                calls.put(pickle.load(requests))
        abandon(1)

    def reply(kind: int, value: object) -> None:
        try:
            _send(replies, (kind, value))
        except OSError:
            abandon(1)

    threading.Thread(target=receive, daemon=True).start()
    while True:
        try:
            function, arguments = pickle.loads(calls.get())
            reply(RESULT, function(*arguments, lambda value: reply(PROGRESS, value)))
        except Exception as error:
            reply(FAILURE, one_line(error))
