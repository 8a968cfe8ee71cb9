"""Both ends of a capture process, which holds one source so that a hung driver can be killed.

In the child, the main thread runs the source, and a second sends a frame whenever the daemon asks.
In the daemon, one thread keeps asking and shows each frame, while the feed's thread identifies.
A `FrameBuffer` lies between the threads at each end, so no old frames queue up.
"""

import logging
import math
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from edgeid.addresses import SecretFreeFormatter
from edgeid.daemon.sources import Station
from edgeid.errors import CameraError, PictureError, PluginError, describe
from edgeid.imaging.arrays import Pixels
from edgeid.plugin.source import Frame, Source
from edgeid.workers.memory import reuse_frames
from edgeid.workers.start import IGNORED_SIGNALS, Child, Launcher, Parent, kill_group

OPENING_SECONDS = 5.0  # how much longer the first frame may take than later ones
GRACE_SECONDS = 1.0  # for a source to free its device, before it is killed
TICK_SECONDS = 0.25  # how often a waiting feed looks whether the daemon stops
MOST_TRIGGERED = 16  # frames that wait, since none of them may be dropped
SEND_BUFFER_BYTES = 4 << 20  # holds a 1280x720 frame, where the system allows so much


class Open(NamedTuple):
    """To the child: build this source. It is sent over the link, as it may hold a password."""

    type: str
    keywords: dict[str, Any]
    addresses: list[str]  # whose secrets no message may show


class Opening(NamedTuple):
    """From the child: the libraries are loaded, so from here on any silence is the camera's."""


class Header(NamedTuple):
    """From the child: a frame, whose pixels follow."""

    shape: tuple[int, ...]
    seconds: float
    triggered: bool
    live: bool


class Ended(NamedTuple):
    """From the child: the source has no more to give."""

    fault: str | None = None
    reason: str | None = None  # set if a recording is itself at fault, so that no retry can help


Captured = Frame | Opening | Ended


class FrameBuffer:
    """Holds a live camera's newest frame only, and makes a recording wait for its reader."""

    def __init__(self) -> None:
        self._items: deque[tuple[Captured, bool]] = deque()
        self._changed = threading.Condition()
        self._closed = False

    def put(self, item: Captured, *, live: bool = False) -> None:
        with self._changed:
            if live and self._items:
                last, _ = self._items[-1]
                if isinstance(last, Frame) and not last.triggered:
                    self._items.pop()
            most = 1 if isinstance(item, Frame) and not live else MOST_TRIGGERED
            self._changed.wait_for(lambda: self._closed or len(self._items) < most)
            self._items.append((item, live))
            self._changed.notify_all()

    def take(self, seconds: float | None = None) -> tuple[Captured | None, bool]:
        """Return the oldest item and whether it is a live frame, or None when the time is up."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._items, seconds):
                return None, False
            self._changed.notify_all()
            return self._items.popleft()

    def close(self) -> None:
        """Let no writer wait any more."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()


def capture(
    station: Station, launcher: Launcher, show: Callable[[Pixels], None]
) -> Generator[Frame, None, None]:
    """Yield frames, each with `seconds`, until the source ends or the daemon stops.

    `show` gets every frame as it comes, on another thread. Raises `PictureError` for a bad
    recording, and `CameraError` for what may yet pass.
    """
    order = Open(station.config.type, station.source_keywords, station.daemon_config.addresses())
    child, buffer = launcher.start(f"{__name__}:main"), FrameBuffer()
    with closing(child), socket.socket(fileno=os.dup(child.link.fileno())) as stream:
        receiver = station.spawn(
            f"{station.name} frames", lambda: _receive(child, stream, order, buffer, show)
        )
        try:
            yield from _frames(buffer, station)
        finally:
            buffer.close()
            with suppress(OSError):
                stream.shutdown(socket.SHUT_WR)  # which asks the child to end
            receiver.join(GRACE_SECONDS)
            child.kill()
            with suppress(OSError):
                stream.shutdown(socket.SHUT_RD)
            receiver.join()


def _frames(buffer: FrameBuffer, station: Station) -> Generator[Frame, None, None]:
    pulse, limit, waited = station.source.pulse_seconds, math.inf, 0.0
    patience = math.inf if pulse is None else station.config.camera.silent_seconds + pulse
    while not station.stop.is_set():
        match buffer.take(TICK_SECONDS)[0]:
            case None:
                if (waited := waited + TICK_SECONDS) > limit:
                    raise CameraError(f"No frame has come for {limit:.0f} s.")
            case Opening():
                limit, waited = patience + OPENING_SECONDS, 0.0
            case Frame() as frame:
                limit, waited = patience, 0.0
                yield frame
            case Ended(None, _):
                return
            case Ended(str(fault), reason):
                raise PictureError(reason, fault) if reason else CameraError(fault)


def _receive(
    child: Child,
    stream: socket.socket,
    order: Open,
    buffer: FrameBuffer,
    show: Callable[[Pixels], None],
) -> None:
    """Pass on what the child sends, and return once it has ended."""
    try:
        child.link.send(order)
        stream.sendall(b"?")
        message = child.receive_while_starting()
        while True:
            if isinstance(message, Header):
                pixels = np.empty(message.shape, np.uint8)
                unfilled = pixels.data.cast("B")
                while unfilled:
                    if not (count := stream.recv_into(unfilled, 0, socket.MSG_WAITALL)):
                        raise EOFError
                    unfilled = unfilled[count:]
                show(pixels)
                buffer.put(Frame(pixels, message.seconds, message.triggered), live=message.live)
            else:
                buffer.put(message)
            with suppress(BrokenPipeError):  # the child was asked to end, and is waited for
                stream.sendall(b"?")
            message = child.link.recv()
    except TimeoutError as error:
        buffer.put(Ended(f"Its capture process is stuck: {error}."))
    except (EOFError, OSError, pickle.UnpicklingError):
        buffer.put(Ended("Its capture process ended without a word."))


def main(parent: Parent) -> None:
    """Be a capture process, until the daemon shuts the link."""
    order: Open = parent.link.recv()
    _stand_alone(order.addresses)
    reuse_frames()
    stop, buffer = threading.Event(), FrameBuffer()
    threading.Thread(target=_send, args=(parent, buffer, stop), daemon=True).start()
    try:
        source = parent.registry.build("source", order.type, **order.keywords)
        buffer.put(Opening())
        _run_source(source, buffer, stop)
        buffer.put(Ended())
    except Exception as error:  # noqa: BLE001 - a source is entered here
        reason = error.reason if isinstance(error, PictureError) else None
        buffer.put(Ended(describe(error, *order.addresses), reason))
    stop.wait()
    kill_group(os.getpid())


def _stand_alone(addresses: list[str]) -> None:
    """Lead a group, so that a program which the source starts is killed with this process.

    FFmpeg and OpenCV print whole addresses, so only Python's logging reaches the daemon's log.
    """
    if sys.platform != "win32":  # where the daemon takes no cameras
        os.setsid()
    for number in IGNORED_SIGNALS:  # or such a program would ignore them too
        signal.signal(number, signal.SIG_DFL)
    handler = logging.StreamHandler(os.fdopen(os.dup(2), "w", errors="backslashreplace"))
    handler.setFormatter(SecretFreeFormatter(addresses))
    logging.basicConfig(handlers=[handler], force=True)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for standard_stream in (0, 1, 2):
        os.dup2(nowhere, standard_stream)


def _run_source(source: Source, buffer: FrameBuffer, stop: threading.Event) -> None:
    with closing(source.watch(stop)) as sightings:
        for frame in sightings:
            if stop.is_set():
                return
            if not isinstance(frame, Frame):
                raise PluginError(f"The source gave a {type(frame).__name__} and not a Frame.")
            pixels, live = frame.pixels, frame.seconds is None
            if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((), (3,)) or pixels.ndim < 2:
                raise PluginError("The source gave a frame that is neither RGB nor grey uint8.")
            buffer.put(replace(frame, seconds=time.monotonic()) if live else frame, live=live)


def _send(parent: Parent, buffer: FrameBuffer, stop: threading.Event) -> None:
    stream = socket.socket(fileno=os.dup(parent.link.fileno()))
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
    with suppress(OSError):
        while stream.recv(1):
            item, live = buffer.take(TICK_SECONDS)
            while item is None and not parent.link.poll(0):  # only the link's end can come now
                item, live = buffer.take(TICK_SECONDS)
            if isinstance(item, Frame):
                assert item.seconds is not None
                parent.link.send(Header(item.pixels.shape, item.seconds, item.triggered, live))
                stream.sendall(np.ascontiguousarray(item.pixels).data)
            elif item is not None:
                parent.link.send(item)
            if isinstance(item, Ended):
                break
    stop.set()
    buffer.close()
    time.sleep(GRACE_SECONDS)
    kill_group(os.getpid())
