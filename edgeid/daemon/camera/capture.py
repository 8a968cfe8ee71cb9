"""Starts a capture process, takes its frames, and kills it when it falls silent."""

import math
import pickle
import socket
import subprocess
import sys
import time
from collections.abc import Generator
from contextlib import suppress

import numpy as np

from edgeid.daemon.camera.child import (
    GRACE_SECONDS,
    HEADER_BYTES,
    Ended,
    Header,
    Opening,
    kill_group,
)
from edgeid.daemon.camera.preview import CameraError
from edgeid.daemon.sources import Station
from edgeid.errors import PictureError
from edgeid.plugin.source import Frame

LOADING_SECONDS = 120.0  # for Python and its libraries, from a cold SD card
OPENING_SECONDS = 5.0  # more for the first frame than for later ones
# -P: a file in the working folder, which may be a watched one, is never imported.
_COMMAND = [sys.executable, "-P", "-c", "from edgeid.daemon.camera.child import main; main()"]


def capture(station: Station, silent_seconds: float) -> Generator[Frame, None, None]:
    """Yield frames, each with `seconds`, until the source ends or the daemon stops.

    Raises `PictureError` for a bad recording, and `CameraError` for what may yet pass.
    """
    pulse = station.source.pulse_seconds
    patience = math.inf if pulse is None else silent_seconds + pulse
    link, theirs = socket.socketpair()
    with link:
        with theirs:
            addresses = station.daemon_config.addresses()
            order = (theirs.fileno(), station.config.type, station.source_keywords, addresses)
            process = subprocess.Popen(
                _COMMAND,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        try:
            assert process.stdin
            process.stdin.write(pickle.dumps(order))
            yield from _frames(link, station, patience)
        except InterruptedError:
            return
        except ConnectionError as error:
            raise CameraError("Its capture process ended without a word.") from error
        finally:
            _end(process)


def _frames(link: socket.socket, station: Station, patience: float) -> Generator[Frame, None, None]:
    limit = LOADING_SECONDS

    def fill(buffer: memoryview) -> None:
        deadline = time.monotonic() + limit
        while buffer:
            if station.stop.is_set():
                raise InterruptedError
            try:
                count = link.recv_into(buffer)
            except TimeoutError:
                if time.monotonic() > deadline:
                    raise CameraError(f"No frame has come for {limit:.0f} s.") from None
                continue
            if not count:
                raise ConnectionError
            buffer = buffer[count:]

    def read(count: int) -> bytearray:
        fill(memoryview(data := bytearray(count)))
        return data

    link.settimeout(0.25)
    while True:
        link.sendall(b"?")  # asking for each frame is what keeps old ones from queueing up
        match pickle.loads(read(int.from_bytes(read(HEADER_BYTES)))):
            case Opening():
                limit = patience + OPENING_SECONDS
            case Header(shape, seconds, triggered):
                pixels = np.empty(shape, np.uint8)
                fill(pixels.data.cast("B"))
                limit = patience
                yield Frame(pixels, seconds, triggered)
            case Ended(None, _):
                return
            case Ended(str(fault), reason):
                raise PictureError(reason, fault) if reason else CameraError(fault)


def _end(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    process.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)
    kill_group(process.pid)
    with suppress(subprocess.TimeoutExpired):  # a driver can hold even a killed process
        process.wait(GRACE_SECONDS)
