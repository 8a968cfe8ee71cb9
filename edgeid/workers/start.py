"""Starts every child process, and keeps the memory of the daemon and its children small.

The children are workers, cameras' capture processes and Teach's training. On Linux they are forked
by a fork server, which is a copy of the daemon from before it had threads. So they share the
memory of the loaded libraries and models, and start in milliseconds.
`multiprocessing`'s own fork server is a fresh interpreter, which would share none of that.
Elsewhere each child is a fresh interpreter: Windows cannot fork, and on macOS it is unsafe.
"""

import ctypes
import gc
import mmap
import multiprocessing
import os
import pkgutil
import platform
import signal
import socket
import struct
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Protocol

import psutil

from edgeid.errors import EdgeIdError
from edgeid.model.model import Model
from edgeid.plugin.registry import Registry

START_SECONDS = 300  # a generous guess at loading the libraries and a model from a cold SD card
DYING_SECONDS = 1.0  # a driver can hold even a killed process, and nothing should wait for that
# Ctrl-C and a service's stop reach the whole group, but the daemon decides when work ends.
# SIGIO comes when a program opens a file while a worker asks whether it has a writer.
IGNORED_SIGNALS = [
    number
    for number in signal.Signals
    if number.name in ("SIGINT", "SIGTERM", "SIGBREAK", "SIGHUP", "SIGIO")
]

# A number in shared memory, by which a child shows its progress without sending a message.
Counter = ctypes.c_uint32

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


class Link(Protocol):
    """One end of a `multiprocessing` pipe, whose class differs from system to system."""

    def send(self, message: Any, /) -> None: ...
    def recv(self) -> Any: ...
    def poll(self, seconds: float, /) -> bool: ...
    def fileno(self) -> int: ...
    def close(self) -> None: ...


class Parent(NamedTuple):
    """What a child process has of the daemon. Only a forked one inherits models."""

    link: Link
    counter: Counter
    registry: Registry
    models: Sequence[Model] = ()


class Child:
    """What the daemon has of a child process. Any thread may `kill` it, and its owner closes it."""

    def __init__(self, link: Link, counter: Counter, kill: Callable[[], None]) -> None:
        self.link, self.counter = link, counter
        self._kill: Callable[[], None] | None = kill
        self._lock = threading.Lock()

    def receive_while_starting(self) -> Any:
        """Return the next message. Raises `TimeoutError` if the child takes too long to start."""
        if not any(self.link.poll(1.0) for _ in range(START_SECONDS)):
            raise TimeoutError(f"it did not start within {START_SECONDS} s")
        return self.link.recv()

    def kill(self) -> None:
        with self._lock:
            kill, self._kill = self._kill, None
            if kill:
                kill()

    def close(self) -> None:
        self.kill()
        self.link.close()


class Launcher(Protocol):
    """Starts child processes, none of which outlives the daemon."""

    def start(self, main: str) -> Child:
        """Start a process that calls `main`, given as "module:function", with its `Parent`."""

    def close(self) -> None:
        """Kill every child."""


def open_launcher(registry: Registry, models: Sequence[Model], lock: int) -> Launcher:
    """Call it before any thread starts. No child keeps `lock`, the descriptor of the state's."""
    if sys.platform == "linux":
        return _Forker(registry, models, lock)
    return Spawner()


def kill_first_if_memory_runs_out(score: int) -> None:
    """Ask Linux to end this process, and not the daemon. The highest score, up to 1000, goes."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_bytes(b"%d" % score)


def kill_group(leader: int) -> None:
    """If a process leads a group, kill it with any program that it has started."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def _become_child() -> None:
    for number in IGNORED_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    os.dup2(2, 1)  # what a plugin prints is no result


class Spawner:
    """The launcher whose children are fresh interpreters."""

    def __init__(self) -> None:
        # So that no child imports a file from the working folder, which may be a watched one.
        os.environ["PYTHONSAFEPATH"] = "1"
        self._context = multiprocessing.get_context("spawn")
        self._processes: set[BaseProcess] | None = set()  # None once closed
        self._lock = threading.RLock()

    def start(self, main: str) -> Child:
        ours, theirs = self._context.Pipe()
        counter = self._context.RawValue(Counter)
        process = self._context.Process(target=_run_spawned, args=(main, theirs, counter))
        with theirs, self._lock:
            if self._processes is None:
                raise EdgeIdError("No worker process can be started, since edgeid is stopping.")
            process.start()
            self._processes.add(process)
        return Child(ours, counter, partial(self._kill, process))

    def close(self) -> None:
        with self._lock:
            for process in list(self._processes or ()):
                self._kill(process)
            self._processes = None

    def _kill(self, process: BaseProcess) -> None:
        with self._lock:
            if self._processes and process.pid:
                kill_group(process.pid)
                process.kill()
                process.join(DYING_SECONDS)
                self._processes.remove(process)


def _run_spawned(main: str, link: Link, counter: Counter) -> None:
    _become_child()
    threading.Thread(target=_end_with_daemon, daemon=True).start()
    pkgutil.resolve_name(main)(Parent(link, counter, Registry()))


def _end_with_daemon() -> None:
    daemon = multiprocessing.parent_process()
    assert daemon
    daemon.join()
    kill_group(os.getpid())
    os._exit(0)


if sys.platform == "linux":
    # The fork server knows each child by its slot, which is also the place of its counter.
    _SLOTS, _SLOT_BYTES = 1 << 14, 64  # a cache line each
    _NUMBER = struct.Struct("i")
    _NEW = -1  # the request for a new child; any other number is the slot of one to kill

    class _Forker:
        """The launcher whose children come from the fork server."""

        def __init__(self, registry: Registry, models: Sequence[Model], lock: int) -> None:
            self._control, theirs = socket.socketpair()
            self._control.settimeout(START_SECONDS)
            self._asking = threading.Lock()
            self._counters = mmap.mmap(-1, _SLOTS * _SLOT_BYTES)
            give_back()
            gc.freeze()  # a collection would touch every object, and so copy every page
            self._pid = os.fork()
            if not self._pid:
                self._control.close()
                os.close(lock)
                _run_and_exit(partial(self._serve, theirs, registry, models))
            theirs.close()

        def start(self, main: str) -> Child:
            ours, theirs = socket.socketpair()
            with theirs:
                slot = self._ask(_NEW, [theirs.fileno()])
                link = Connection(ours.detach())
                link.send(main)
            return Child(link, self._counter(slot), partial(self._kill, slot))

        def close(self) -> None:
            with suppress(OSError):
                self._control.shutdown(socket.SHUT_RDWR)
            os.waitpid(self._pid, 0)
            self._control.close()

        def _kill(self, slot: int) -> None:
            with suppress(EdgeIdError):  # a fork server that has ended has killed its children
                self._ask(slot, [])

        def _ask(self, request: int, descriptors: list[int]) -> int:
            with self._asking:
                try:
                    socket.send_fds(self._control, [_NUMBER.pack(request)], descriptors)
                    return int(_NUMBER.unpack(self._control.recv(_NUMBER.size))[0])
                except (OSError, struct.error) as error:
                    message = "No worker process can be started; restart edgeid."
                    raise EdgeIdError(message) from error

        def _counter(self, slot: int) -> Counter:
            return Counter.from_buffer(self._counters, slot * _SLOT_BYTES)

        def _serve(
            self, control: socket.socket, registry: Registry, models: Sequence[Model]
        ) -> None:
            """Be the fork server, until the daemon's end of `control` closes."""
            _become_child()
            pids: dict[int, int] = {}
            with suppress(ConnectionError):
                while (message := socket.recv_fds(control, _NUMBER.size, 1))[0]:
                    (slot,) = _NUMBER.unpack(message[0])
                    if slot == _NEW:
                        slot = next(free for free in range(_SLOTS) if free not in pids)
                        link = Connection(message[1][0])
                        parent = Parent(link, self._counter(slot), registry, models)
                        pids[slot] = _fork(parent, control)
                    else:
                        _kill_forked(pid := pids.pop(slot))
                        with suppress(psutil.TimeoutExpired):
                            psutil.Process(pid).wait(DYING_SECONDS)
                    control.sendall(_NUMBER.pack(slot))
            for pid in pids.values():
                _kill_forked(pid)

    def _fork(parent: Parent, control: socket.socket) -> int:
        parent.counter.value = 0
        if not (pid := os.fork()):
            control.close()
            os.set_inheritable(parent.link.fileno(), False)
            _run_and_exit(lambda: pkgutil.resolve_name(parent.link.recv())(parent))
        parent.link.close()
        return pid

    def _kill_forked(pid: int) -> None:
        os.kill(pid, signal.SIGKILL)
        kill_group(pid)

    def _run_and_exit(work: Callable[[], None]) -> NoReturn:
        try:
            work()
        except EOFError:  # the daemon has gone
            pass
        except BaseException:  # noqa: BLE001 - a fork must never return into its parent's code
            traceback.print_exc()
            os._exit(1)
        os._exit(0)


def economise() -> None:
    """Have all threads share one heap. Call it before any of them starts."""
    if _GLIBC:
        # Each thread would get a heap of its own, which stays at its high-water mark.
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    """Return freed memory to the system. glibc keeps whatever is not at the top of its heap."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def reuse_frames() -> None:
    """Keep freed frames for the next ones. The system is slow to hand out fresh pages."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
