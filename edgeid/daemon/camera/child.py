"""The life of a capture process. It holds one source, so that a hung driver can be killed."""

import logging
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections import deque
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np

from edgeid.addresses import SecretFreeFormatter
from edgeid.workers.memory import reuse_frames
from edgeid.errors import PictureError, PluginError, describe
from edgeid.plugin.registry import Registry
from edgeid.plugin.source import Frame, Source

GRACE_SECONDS = 1.0
MOST_WAITING = 16  # frames that must not be dropped: a recording's, or triggered ones
HEADER_BYTES = 4


class Opening(NamedTuple):
    """The libraries are loaded, so from here on any silence is the camera's."""


class Header(NamedTuple):
    """A frame, whose pixels follow."""

    shape: tuple[int, ...]
    seconds: float
    triggered: bool


class Ended(NamedTuple):
    fault: str | None = None
    reason: str | None = None  # set if a recording is itself at fault, so that no retry can help


class Outbox:
    """Holds a live camera's newest frame only, and makes a recording wait for its reader."""

    def __init__(self) -> None:
        self._items: deque[tuple[Frame | Opening | Ended, float]] = deque()
        self._changed = threading.Condition()

    def put(self, item: Frame | Opening | Ended) -> None:
        with self._changed:
            last = self._items[-1][0] if self._items else None
            is_stale = isinstance(last, Frame) and last.seconds is None and not last.triggered
            if is_stale and isinstance(item, Frame):
                self._items.pop()
            most = 2 if isinstance(item, Frame) and item.seconds is not None else MOST_WAITING
            self._changed.wait_for(lambda: len(self._items) < most)
            self._items.append((item, time.monotonic()))
            self._changed.notify_all()

    def take(self) -> tuple[Frame | Opening | Ended, float]:
        with self._changed:
            self._changed.wait_for(lambda: self._items)
            self._changed.notify_all()
            return self._items.popleft()


def main() -> None:
    """The order comes on standard input, as it may hold a password. Its end means stop."""
    reuse_frames()
    descriptor, kind, keywords, addresses = pickle.load(sys.stdin.buffer)
    _silence_libraries(addresses)
    link = socket.socket(fileno=descriptor)
    link.set_inheritable(False)
    link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)  # a frame in fewer turns
    stop, outbox = threading.Event(), Outbox()
    threading.Thread(target=_end_with_daemon, args=(stop,)).start()
    threading.Thread(target=_answer, args=(link, outbox), daemon=True).start()
    try:
        source = Registry().build("source", kind, **keywords)
        outbox.put(Opening())
        _capture(source, outbox, stop)
        outbox.put(Ended())
    except Exception as error:  # noqa: BLE001 - a source is entered here
        reason = error.reason if isinstance(error, PictureError) else None
        outbox.put(Ended(describe(error, *addresses), reason))
    stop.wait()
    kill_group(os.getpid())


def kill_group(leader: int) -> None:
    """End a capture process, with any program that its source started."""
    if sys.platform != "win32":  # where the daemon takes no cameras
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def _capture(source: Source, outbox: Outbox, stop: threading.Event) -> None:
    with closing(source.watch(stop)) as sightings:
        for frame in sightings:
            if stop.is_set():
                return
            if not isinstance(frame, Frame):
                raise PluginError(f"The source gave a {type(frame).__name__} and not a Frame.")
            pixels = frame.pixels
            if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((), (3,)) or pixels.ndim < 2:
                raise PluginError("The source gave a frame that is neither RGB nor grey uint8.")
            outbox.put(frame)


def _answer(link: socket.socket, outbox: Outbox) -> None:
    with suppress(OSError):
        while link.recv(1):
            item, came = outbox.take()
            if isinstance(item, Frame):
                seconds = came if item.seconds is None else item.seconds
                _send(link, Header(item.pixels.shape, seconds, item.triggered))
                link.sendall(np.ascontiguousarray(item.pixels).data)
            else:
                _send(link, item)


def _send(link: socket.socket, message: Opening | Header | Ended) -> None:
    data = pickle.dumps(message)
    link.sendall(len(data).to_bytes(HEADER_BYTES) + data)


def _end_with_daemon(stop: threading.Event) -> None:
    sys.stdin.buffer.read()
    stop.set()
    time.sleep(GRACE_SECONDS)
    kill_group(os.getpid())


def _silence_libraries(addresses: list[str]) -> None:
    """FFmpeg and OpenCV print whole URLs, so only Python's logging reaches the daemon's log."""
    handler = logging.StreamHandler(os.fdopen(os.dup(2), "w", errors="backslashreplace"))
    handler.setFormatter(SecretFreeFormatter(addresses))
    logging.basicConfig(handlers=[handler])
    os.dup2(1, 2)  # which the daemon has pointed at nothing
