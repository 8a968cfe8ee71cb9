"""Tells systemd that the daemon is ready, alive or stopping, as sd_notify(3) lays down."""

import os
import socket
import sys
from contextlib import suppress


def notify(message: str) -> None:
    if sys.platform == "linux" and (address := os.environ.get("NOTIFY_SOCKET")):
        # Whether the manager listens changes nothing about the work.
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.settimeout(1.0)
            manager.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)


def watchdog_seconds() -> float | None:
    """Return how long systemd waits for a sign of life, if it waits for one from this process."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    return int(microseconds) / 1e6 if ours and microseconds.isdecimal() else None
