"""Ending at once on Ctrl-C, whatever the process is doing."""

import os
import signal
import socket
import threading
from contextlib import suppress

from vstape.files import abandon

MESSAGE = b"\nvstape: interrupted; the same command carries on from here\n"
STATUS = 128 + signal.SIGINT


def stop_on_interrupt() -> None:
    """Python would raise KeyboardInterrupt only after native code returns, and a callback may swallow it."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        return
    receiver, sender = socket.socketpair()
    sender.setblocking(False)

    def watch() -> None:
        with receiver, sender:
            while receiver.recv(1)[0] != signal.SIGINT:
                pass
            with suppress(OSError):
                os.write(2, MESSAGE)
            abandon(STATUS)

    threading.Thread(target=watch, daemon=True).start()
    signal.set_wakeup_fd(sender.fileno())
    signal.signal(signal.SIGINT, lambda *_: None)
