"""What the daemon holds of a worker process, however that was started."""

import ctypes
import os
import signal
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol


class Link(Protocol):
    """One end of a `multiprocessing` pipe, whose class differs from system to system."""

    def send(self, message: Any, /) -> None: ...
    def recv(self) -> Any: ...
    def poll(self, seconds: float, /) -> bool: ...
    def close(self) -> None: ...


# In shared memory: the number of the picture that a worker is identifying, or else 0.
Turn = ctypes.c_uint32


class Child(NamedTuple):
    link: Link
    turn: Turn
    kill: Callable[[], None]


def become_worker() -> None:
    # Ctrl-C reaches the whole group, but the daemon decides when work ends.
    for ignored in signal.Signals:
        if ignored.name in ("SIGINT", "SIGTERM", "SIGBREAK", "SIGHUP", "SIGIO"):
            signal.signal(ignored, signal.SIG_IGN)
    os.dup2(2, 1)  # a plugin's prints are not results
