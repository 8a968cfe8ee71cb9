"""Both ends of a capture process, which holds one source so that a hung driver can be killed.

The child sends each frame as it comes. In the daemon, one thread receives and shows them all, and
leaves the newest in a `FrameBuffer` for the feed's thread, which may be busy identifying.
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
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from edgeid.addresses import SecretFreeFormatter
from edgeid.daemon.sources import SourceContext
from edgeid.errors import CameraError, PictureError, PluginError, describe
from edgeid.imaging.arrays import Pixels
from edgeid.plugin.source import Frame, Sighting
from edgeid.workers.start import IGNORED_SIGNALS, Child, Launcher, Parent, kill_group, reuse_frames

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
    seconds: float | None
    triggered: bool


class Ended(NamedTuple):
    """From the child: the source has no more to give."""

    fault: str | None = None
    reason: str | None = None  # set if a recording is itself at fault, so that no retry can help


Captured = Frame | Opening | Ended


class FrameBuffer:
    """Holds a live camera's newest frame only, and makes a recording wait for its reader."""

    def __init__(self) -> None:
        self._items: deque[Captured] = deque()
        self._changed = threading.Condition()
        self._closed = False

    def put(self, item: Captured, *, live: bool = False) -> None:
        with self._changed:
            last = self._items[-1] if self._items else None
            if live and isinstance(last, Frame) and not last.triggered:
                self._items.pop()
            most = 1 if isinstance(item, Frame) and not live else MOST_TRIGGERED
            self._changed.wait_for(lambda: self._closed or len(self._items) < most)
            self._items.append(item)
            self._changed.notify_all()

    def take(self, seconds: float) -> Captured | None:
        """Return the oldest item, or None when the time is up."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._items, seconds):
                return None
            self._changed.notify_all()
            return self._items.popleft()

    def close(self) -> None:
        """Let no writer wait any more."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()


def capture(
    context: SourceContext, launcher: Launcher, show: Callable[[Pixels], None]
) -> Generator[Frame, None, None]:
    """Yield frames, each with `seconds`, until the source ends or the daemon stops.

    `show` gets every frame as it comes, on another thread. Raises `PictureError` for a bad
    recording, and `CameraError` for what may yet pass.
    """
    order = Open(context.config.type, context.source_keywords, context.daemon_config.addresses())
    child, buffer = launcher.start(f"{__name__}:main"), FrameBuffer()
    with closing(child), socket.socket(fileno=os.dup(child.link.fileno())) as stream:
        receiver = context.spawn(
            f"{context.name} frames", lambda: _receive(child, stream, order, buffer, show)
        )
        try:
            yield from _frames(buffer, context)
        finally:
            buffer.close()
            # The first asks the child to end. The second frees the receiver if it does not.
            for direction in (socket.SHUT_WR, socket.SHUT_RD):
                with suppress(OSError):
                    stream.shutdown(direction)
                receiver.join(GRACE_SECONDS)


def _frames(buffer: FrameBuffer, context: SourceContext) -> Generator[Frame, None, None]:
    pulse, limit, waited = context.source.pulse_seconds, math.inf, 0.0
    patience = math.inf if pulse is None else context.config.camera.silent_seconds + pulse
    while not context.stop.is_set():
        match buffer.take(TICK_SECONDS):
            case None:
                if (waited := waited + TICK_SECONDS) > limit:
                    raise CameraError(f"No frame has come for {limit:.0f} s.")
            case Opening():
                limit, waited = patience + OPENING_SECONDS + context.source.opening_seconds, 0.0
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
                seconds = time.monotonic() if message.seconds is None else message.seconds
                buffer.put(Frame(pixels, seconds, message.triggered), live=message.seconds is None)
            else:
                buffer.put(message)
            message = child.link.recv()
    except TimeoutError as error:
        buffer.put(Ended(f"Its capture process is stuck: {error}."))
    except (EOFError, OSError, pickle.UnpicklingError):
        buffer.put(Ended("Its capture process ended and gave no cause."))


def main(parent: Parent) -> None:
    """Be a capture process, until the source ends or the daemon shuts the link."""
    link, stop = parent.link, threading.Event()
    order: Open = link.recv()
    _isolate(order.addresses)
    reuse_frames()
    stream = socket.socket(fileno=os.dup(link.fileno()))
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
    threading.Thread(target=_end_when_shut, args=(stream, stop), daemon=True).start()
    try:
        source = parent.registry.build("source", order.type, **order.keywords)
        link.send(Opening())
        with closing(source.watch(stop)) as sightings:
            for frame in takewhile(lambda _: not stop.is_set(), map(_checked, sightings)):
                link.send(Header(frame.pixels.shape, frame.seconds, frame.triggered))
                stream.sendall(np.ascontiguousarray(frame.pixels).data)
        link.send(Ended())
    except Exception as error:  # noqa: BLE001 - a source is entered here
        reason = error.reason if isinstance(error, PictureError) else None
        link.send(Ended(describe(error, *order.addresses), reason))
    finally:
        kill_group(os.getpid())


def _isolate(addresses: list[str]) -> None:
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


def _checked(frame: Sighting) -> Frame:
    if not isinstance(frame, Frame):
        raise PluginError(f"The source gave a {type(frame).__name__} and not a Frame.")
    pixels = frame.pixels
    if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((), (3,)) or pixels.ndim < 2:
        raise PluginError("The source gave a frame that is neither RGB nor grey uint8.")
    return frame


def _end_when_shut(stream: socket.socket, stop: threading.Event) -> None:
    with suppress(OSError):
        stream.recv(1)
    stop.set()
    time.sleep(GRACE_SECONDS)
    kill_group(os.getpid())
