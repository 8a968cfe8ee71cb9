"""How the daemon's parts are doing, and how it tells the log, `edgeid status` and systemd.

`edgeid status` asks through a socket in the state folder, so that an idle daemon writes nothing.
On Windows, where Python has no such sockets, it asks through a pipe named after the folder.
An empty question asks for the status, and any other is one of `daemon/commands.py`.
"""

import logging
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from edgeid.errors import StateError

STEADY_SECONDS = 60.0  # that a flapping part must work before it counts as mended
REMINDER_SECONDS = 3600.0  # between log lines about the same fault
TELLING_SECONDS, ASKING_SECONDS = 2.0, 10.0  # that the daemon and `edgeid status` wait
LONGEST_QUESTION = 1 << 16  # bytes

log = logging.getLogger(__name__)


class Health:
    """A part's present fault, if any. Each change is logged once, however often it is reported.

    A part that flaps must neither fill the log nor leave "back to normal" as its last word. So
    a fault that has come back counts as over only when the part has been steady for a while.
    """

    def __init__(self, subject: str) -> None:
        self.subject = subject
        self.fault: str | None = None
        self._logged: str | None = None
        self._logged_at = self._normal_at = 0.0
        self._recovery_due = self._flaps = False

    def fail(self, fault: str) -> None:
        now = time.monotonic()
        self.fault = fault
        is_known = fault == self._logged and now - self._logged_at <= REMINDER_SECONDS
        if is_known and self._recovery_due:
            return
        self._flaps = is_known or (self._flaps and self._recovery_due)
        self._logged, self._logged_at, self._recovery_due = fault, now, True
        log.warning("%s%s: %s", self.subject, ", again" if is_known else "", fault)

    def report(self, fault: str | None) -> None:
        return self.fail(fault) if fault else self.recover()

    def recover(self) -> None:
        if self.fault:
            self.fault = None
            self._normal_at = time.monotonic() + (STEADY_SECONDS if self._flaps else 0)
        if self._recovery_due and time.monotonic() >= self._normal_at:
            self._recovery_due = False
            log.info("%s is back to normal.", self.subject)


def set_aside_warning(entries: int, last_seq: int, last_cause: str) -> str:
    """Word a journal's `SetAside`."""
    count = "1 entry is" if entries == 1 else f"{entries:,} entries are"
    return f"{count} set aside until `edgeid resend`. The last was {last_seq}: {last_cause}"


def pauses(longest_seconds: float = 30.0) -> Iterator[float]:
    """Yield the seconds to wait before each new try."""
    seconds = 0.25
    while True:
        yield seconds
        seconds = min(2 * seconds, longest_seconds)


class SourceStatus(msgspec.Struct, frozen=True):
    """How one source is doing."""

    name: str
    type: str
    model: str | None
    activity: str
    fault: str | None  # it is giving no records
    warnings: list[str]  # it is, but someone should look


class SinkStatus(msgspec.Struct, frozen=True):
    """How one sink is doing."""

    name: str
    behind: int  # entries not yet delivered
    fault: str | None
    set_aside: int = 0  # entries that wait for `edgeid resend`
    warning: str | None = None


class DaemonStatus(msgspec.Struct, frozen=True):
    """What a running daemon says about itself."""

    pid: int
    started: str
    last_seq: int
    journal_fault: str | None
    sources: list[SourceStatus]
    sinks: list[SinkStatus]
    config_warning: str | None = None  # the file is not what is running
    identified_again: int | None = None  # records so far, while `edgeid reidentify` is at work

    def faults(self) -> list[str]:
        """Return what is wrong, each with the name of its part. It is empty if all is well."""
        parts = [
            ("journal", self.journal_fault),
            *((f"source {source.name}", source.fault) for source in self.sources),
            *((f"sink {sink.name}", sink.fault) for sink in self.sinks),
        ]
        return [f"{name}: {fault}" for name, fault in parts if fault]

    def warnings(self) -> list[str]:
        parts = [
            ("config", self.config_warning),
            *((f"source {one.name}", warning) for one in self.sources for warning in one.warnings),
            *((f"sink {sink.name}", sink.warning) for sink in self.sinks),
        ]
        return [f"{name}: {warning}" for name, warning in parts if warning]


if sys.platform == "win32":
    from multiprocessing.connection import Client, Listener

    def _address(state: Path) -> str:
        folder = state.stat()
        return rf"\\.\pipe\edgeid-{folder.st_dev & 0xFFFFFFFF}-{folder.st_ino}"

    class StatusSocket:
        """Answers `edgeid status`."""

        def __init__(self, state: Path, answer: Callable[[bytes], bytes]) -> None:
            self._listener, self._answer = Listener(_address(state)), answer

        def serve(self) -> None:
            while True:
                try:
                    asker = self._listener.accept()
                except OSError:
                    return
                with asker, suppress(OSError, EOFError):
                    if asker.poll(TELLING_SECONDS):  # all may read a pipe, but only its owner write
                        asker.send_bytes(self._answer(asker.recv_bytes(LONGEST_QUESTION)))

        def close(self) -> None:
            self._listener.close()

    def _ask(state: Path, question: bytes) -> bytes:
        with Client(_address(state)) as daemon:
            daemon.send_bytes(question)
            if not daemon.poll(ASKING_SECONDS):
                raise TimeoutError
            return daemon.recv_bytes()

else:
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
        """Answers `edgeid status`."""

        def __init__(self, state: Path, answer: Callable[[bytes], bytes]) -> None:
            self._path, self._answer = state / NAME, answer
            self._path.unlink(missing_ok=True)  # a killed daemon's; the state's lock is ours
            with _address(state) as address:
                self._listener = socket.create_server(address, family=socket.AF_UNIX)

        def serve(self) -> None:
            while True:
                try:
                    asker, _ = self._listener.accept()
                except OSError:
                    return
                with asker, suppress(OSError), asker.makefile("rb") as stream:
                    asker.settimeout(TELLING_SECONDS)
                    asker.sendall(self._answer(stream.read(LONGEST_QUESTION)))

        def close(self) -> None:
            with suppress(OSError):
                self._path.unlink()
            with suppress(OSError), self._listener:
                self._listener.shutdown(socket.SHUT_RDWR)

    def _ask(state: Path, question: bytes) -> bytes:
        with _address(state) as address, socket.socket(socket.AF_UNIX) as daemon:
            daemon.settimeout(ASKING_SECONDS)
            daemon.connect(address)
            daemon.sendall(question)
            daemon.shutdown(socket.SHUT_WR)
            with daemon.makefile("rb") as stream:
                return stream.read()


def ask_status(state: Path) -> DaemonStatus | None:
    """Return the running daemon's status, or None if none is running."""
    answer = ask(state, b"")
    return msgspec.json.decode(answer, type=DaemonStatus) if answer else None


def ask(state: Path, question: bytes) -> bytes:
    """Return the running daemon's answer, which is empty if none is running."""
    try:
        return _ask(state, question)
    except (FileNotFoundError, ConnectionError, EOFError):
        return b""
    except OSError as error:
        cause = error.strerror or "it does not answer"
        raise StateError(f"The daemon in {state} cannot be asked: {cause}.") from error


def notify(message: str) -> None:
    """Tell systemd how the daemon is, such as ready or alive, as sd_notify(3) lays down."""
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
