"""Forks worker processes from a copy of the daemon that was made before it had threads.

So workers share the memory of the loaded libraries and models, and start in milliseconds.
"""

import gc
import os
import signal
import socket
import struct
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

from edgeid.daemon.memory import give_back
from edgeid.errors import EdgeIdError

_NUMBER = struct.Struct("i")
_NEW = 0  # any other request is the id of a process to reap


class Nursery:
    def __init__(self, serve: Callable[[Connection], None], lock: int) -> None:
        """`serve` is a worker's whole life. The descriptor `lock` must die with the daemon."""
        self._control, theirs = socket.socketpair()
        self._turn = threading.Lock()
        give_back()
        gc.freeze()  # a collection would touch every object, and so copy every page
        self._pid = os.fork()
        if not self._pid:
            self._control.close()
            os.close(lock)
            _run_and_exit(lambda: _tend(theirs, serve))
        theirs.close()

    def spawn(self) -> tuple[int, Connection]:
        """Return a new worker's process id, and the connection to it."""
        ours, theirs = socket.socketpair()
        with theirs:
            return self._ask(_NEW, [theirs.fileno()]), Connection(ours.detach())

    def reap(self, pid: int) -> int:
        """End a worker. Return its exit code, which for a signal is minus its number."""
        return self._ask(pid, [])

    def _ask(self, request: int, descriptors: list[int]) -> int:
        with self._turn:
            try:
                socket.send_fds(self._control, [_NUMBER.pack(request)], descriptors)
                return int(_NUMBER.unpack(self._control.recv(_NUMBER.size))[0])
            except (OSError, struct.error) as error:
                raise EdgeIdError("No worker process can be started; restart edgeid.") from error

    def close(self) -> None:
        """End every worker."""
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        os.waitpid(self._pid, 0)
        self._control.close()


def _tend(control: socket.socket, serve: Callable[[Connection], None]) -> None:
    # Ctrl-C reaches the whole group, but the daemon decides when work ends.
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGIO):
        signal.signal(ignored, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    os.dup2(2, 1)  # a plugin's prints are not results
    workers: set[int] = set()
    with suppress(ConnectionError):
        while (message := socket.recv_fds(control, _NUMBER.size, 1))[0]:
            (request,) = _NUMBER.unpack(message[0])
            if request == _NEW:
                answer = _fork(control, Connection(message[1][0]), serve)
                workers.add(answer)
            else:
                os.kill(request, signal.SIGKILL)
                answer = os.waitstatus_to_exitcode(os.waitpid(request, 0)[1])
                workers.remove(request)
            control.sendall(_NUMBER.pack(answer))
    for pid in workers:
        os.kill(pid, signal.SIGKILL)


def _fork(
    control: socket.socket, connection: Connection, serve: Callable[[Connection], None]
) -> int:
    with connection:
        if not (pid := os.fork()):
            control.close()
            _run_and_exit(lambda: serve(connection))
    return pid


def _run_and_exit(work: Callable[[], None]) -> NoReturn:
    try:
        work()
    except BaseException:  # noqa: BLE001 - a fork must never return into its parent's code
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
