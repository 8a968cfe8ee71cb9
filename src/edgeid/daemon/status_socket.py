"""Answers `edgeid status` through a socket in the state folder, so that idling writes nothing."""

import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from edgeid.daemon.errors import StateError
from edgeid.daemon.status import Status

NAME = "status.socket"


@contextmanager
def _address(state: Path) -> Iterator[str]:
    """A socket's path may have about 100 bytes, which a state folder's can pass."""
    folder = os.open(state, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{NAME}" if sys.platform == "linux" else str(state / NAME)
    finally:
        os.close(folder)


class StatusSocket:
    def __init__(self, state: Path, status: Callable[[], Status]) -> None:
        self._path, self._status = state / NAME, status
        self._path.unlink(missing_ok=True)  # a killed daemon's; the state's lock is ours
        with _address(state) as address:
            self._listener = socket.create_server(address, family=socket.AF_UNIX)

    def serve(self) -> None:
        while True:
            try:
                asker, _ = self._listener.accept()
            except OSError:
                return
            with asker, suppress(OSError):
                asker.settimeout(2.0)
                asker.sendall(msgspec.json.encode(self._status()))

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        with suppress(OSError), self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)


def ask_status(state: Path) -> Status | None:
    """Return the running daemon's status, or None if none is running."""
    try:
        with _address(state) as address, socket.socket(socket.AF_UNIX) as daemon:
            daemon.settimeout(10.0)
            daemon.connect(address)
            with daemon.makefile("rb") as stream:
                answer = stream.read()
    except (FileNotFoundError, ConnectionError):
        return None
    except OSError as error:
        cause = error.strerror or "it does not answer"
        raise StateError(f"The daemon in {state} cannot be asked: {cause}.") from error
    return msgspec.json.decode(answer, type=Status) if answer else None
