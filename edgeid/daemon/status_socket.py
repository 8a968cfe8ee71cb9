"""Answers `edgeid status` through a socket in the state folder, so that idling writes nothing.

On Windows, where Python has no such sockets, a pipe that is named after the folder stands in.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from edgeid.daemon.status import Status
from edgeid.errors import StateError

TELLING_SECONDS, ASKING_SECONDS = 2.0, 10.0

if sys.platform == "win32":
    from multiprocessing.connection import Client, Listener

    def _address(state: Path) -> str:
        folder = state.stat()
        return rf"\\.\pipe\edgeid-{folder.st_dev & 0xFFFFFFFF}-{folder.st_ino}"

    class StatusSocket:
        def __init__(self, state: Path, status: Callable[[], Status]) -> None:
            self._listener, self._status = Listener(_address(state)), status

        def serve(self) -> None:
            while True:
                try:
                    asker = self._listener.accept()
                except OSError:
                    return
                with asker, suppress(OSError, EOFError):
                    if asker.poll(TELLING_SECONDS):  # all may read a pipe, but only its owner write
                        asker.recv_bytes(1)
                        asker.send_bytes(msgspec.json.encode(self._status()))

        def close(self) -> None:
            self._listener.close()

    def _ask(state: Path) -> bytes:
        with Client(_address(state)) as daemon:
            daemon.send_bytes(b"?")
            if not daemon.poll(ASKING_SECONDS):
                raise TimeoutError
            return daemon.recv_bytes()

else:
    import socket

    NAME = "status.socket"

    @contextmanager
    def _address(state: Path) -> Iterator[str]:
        """A socket's path may have about 100 bytes, which a state folder's can pass."""
        if sys.platform == "linux":
            folder = os.open(state, os.O_RDONLY)
            try:
                yield f"/proc/self/fd/{folder}/{NAME}"
            finally:
                os.close(folder)
        else:
            from tempfile import TemporaryDirectory

            with TemporaryDirectory() as short:
                Path(short, "to").symlink_to(state.absolute())
                yield f"{short}/to/{NAME}"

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
                    asker.settimeout(TELLING_SECONDS)
                    asker.sendall(msgspec.json.encode(self._status()))

        def close(self) -> None:
            with suppress(OSError):
                self._path.unlink()
            with suppress(OSError), self._listener:
                self._listener.shutdown(socket.SHUT_RDWR)

    def _ask(state: Path) -> bytes:
        with _address(state) as address, socket.socket(socket.AF_UNIX) as daemon:
            daemon.settimeout(ASKING_SECONDS)
            daemon.connect(address)
            with daemon.makefile("rb") as stream:
                return stream.read()


def ask_status(state: Path) -> Status | None:
    """Return the running daemon's status, or None if none is running."""
    try:
        answer = _ask(state)
    except (FileNotFoundError, ConnectionError, EOFError):
        return None
    except OSError as error:
        cause = error.strerror or "it does not answer"
        raise StateError(f"The daemon in {state} cannot be asked: {cause}.") from error
    return msgspec.json.decode(answer, type=Status) if answer else None
