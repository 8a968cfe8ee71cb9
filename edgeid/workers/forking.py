"""On Linux, forks workers from a copy of the daemon that was made before it had threads.

So workers share the memory of the loaded libraries and models, and start in milliseconds.
`multiprocessing`'s fork server is a fresh interpreter, which shares none of that with the daemon.
"""

import gc
import mmap
import os
import signal
import socket
import struct
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

from edgeid.workers.memory import give_back
from edgeid.errors import EdgeIdError
from edgeid.workers.child import Child, Link, Turn, become_worker

assert sys.platform == "linux"

_NUMBER = struct.Struct("i")
_NEW = -1  # any other request is the place of a worker to kill
_PLACES, _PLACE_BYTES = 1 << 14, 64  # for turns, each on a cache line of its own

Life = Callable[[Link, Turn], None]


class Forker:
    def __init__(self, life: Life, lock: int) -> None:
        """The descriptor `lock` must die with the daemon, so no worker keeps it."""
        self._control, theirs = socket.socketpair()
        self._asking = threading.Lock()
        self._turns = mmap.mmap(-1, _PLACES * _PLACE_BYTES)
        give_back()
        gc.freeze()  # a collection would touch every object, and so copy every page
        self._pid = os.fork()
        if not self._pid:
            self._control.close()
            os.close(lock)
            _run_and_exit(lambda: _tend(theirs, life, self._turns))
        theirs.close()

    def start(self) -> Child:
        ours, theirs = socket.socketpair()
        with theirs:
            place = self._ask(_NEW, [theirs.fileno()])
        return Child(
            Connection(ours.detach()), _turn(self._turns, place), partial(self._kill, place)
        )

    def _kill(self, place: int) -> None:
        self._ask(place, [])

    def _ask(self, request: int, descriptors: list[int]) -> int:
        with self._asking:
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


def _turn(turns: mmap.mmap, place: int) -> Turn:
    return Turn.from_buffer(turns, place * _PLACE_BYTES)


def _tend(control: socket.socket, life: Life, turns: mmap.mmap) -> None:
    become_worker()
    pids: dict[int, int] = {}
    with suppress(ConnectionError):
        while (message := socket.recv_fds(control, _NUMBER.size, 1))[0]:
            (place,) = _NUMBER.unpack(message[0])
            if place == _NEW:
                place = next(it for it in range(_PLACES) if it not in pids)
                pids[place] = _fork(control, life, Connection(message[1][0]), _turn(turns, place))
            else:
                os.kill(pids[place], signal.SIGKILL)
                os.waitpid(pids.pop(place), 0)
            control.sendall(_NUMBER.pack(place))
    for pid in pids.values():
        os.kill(pid, signal.SIGKILL)


def _fork(control: socket.socket, life: Life, link: Connection, turn: Turn) -> int:
    turn.value = 0
    with link:
        if not (pid := os.fork()):
            control.close()
            with suppress(OSError):  # when memory runs out, the kernel should pick a worker
                Path("/proc/self/oom_score_adj").write_bytes(b"800")
            _run_and_exit(lambda: life(link, turn))
    return pid


def _run_and_exit(work: Callable[[], None]) -> NoReturn:
    try:
        work()
    except BaseException:  # noqa: BLE001 - a fork must never return into its parent's code
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
