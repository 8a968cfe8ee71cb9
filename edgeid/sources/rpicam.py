"""A Raspberry Pi's ribbon camera, through the program `rpicam-vid`."""

import io
import shutil
import subprocess
import threading
from collections import deque
from collections.abc import Generator
from pathlib import Path
from threading import Event
from typing import Annotated, cast

import simplejpeg
from msgspec import Meta

from edgeid.errors import EdgeIdError
from edgeid.imaging.formats.jpeg_segments import take_whole
from edgeid.plugin.source import Frame, Sighting, Source
from edgeid.sources.video import FrameRate, Microseconds, Side

PROGRAM = "rpicam-vid"
MOST_FRAME_BYTES = 64 << 20

Gain = Annotated[float, Meta(gt=0, le=64)]


class Rpicam(Source):
    """Reads the JPEG frames that `rpicam-vid` prints."""

    gives_frames = True

    @staticmethod
    def takes(at: str, path: Path) -> bool:
        return at == "rpicam"

    def __init__(
        self,
        camera: Annotated[int, Meta(ge=0)] = 0,
        width: Side = 1280,
        height: Side = 720,
        fps: FrameRate = 10.0,
        exposure_microseconds: Microseconds | None = None,
        gain: Gain | None = None,
        white_balance_gains: tuple[Gain, Gain] | None = None,
        focus_dioptres: Annotated[float, Meta(ge=0, le=100)] | None = None,
    ) -> None:
        self.pulse_seconds = 1 / fps
        values = {
            "--timeout": 0,  # else it stops after five seconds
            "--codec": "mjpeg",
            "--quality": 93,  # its default of 50 wipes out grain
            "--camera": camera,
            "--width": width,
            "--height": height,
            "--framerate": fps,
            "--shutter": exposure_microseconds,
            "--gain": gain,
            "--awbgains": white_balance_gains and "{},{}".format(*white_balance_gains),
            "--autofocus-mode": None if focus_dioptres is None else "manual",
            "--lens-position": focus_dioptres,
            "--output": "-",
        }
        given = [str(word) for pair in values.items() if pair[1] is not None for word in pair]
        self._arguments = ["--nopreview", "--flush", *given]

    def watch(self, stop: Event) -> Generator[Sighting, None, None]:
        if not (program := shutil.which(PROGRAM)):
            raise EdgeIdError(f"{PROGRAM} is not installed; run `sudo apt install rpicam-apps`.")
        pipe = subprocess.PIPE
        with subprocess.Popen(
            [program, *self._arguments], stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
        ) as process:
            # It prints a line for each frame, and would stop once nobody reads them.
            said: deque[bytes] = deque(maxlen=20)
            listener = threading.Thread(target=said.extend, args=(process.stderr,), daemon=True)
            listener.start()
            try:
                for data in pictures(cast(io.BufferedReader, process.stdout)):
                    if stop.is_set():
                        return
                    try:
                        pixels = simplejpeg.decode_jpeg(data, "RGB")
                    except ValueError:  # the next frame is a moment away
                        continue
                    yield Frame(pixels)
            finally:
                process.terminate()
                listener.join()
        lines = [line.decode(errors="replace").strip() for line in said]
        cause = next((line for line in reversed(lines) if "ERROR" in line), "")
        cause = cause.rpartition("ERROR")[2].strip(":* ") or f"exit status {process.returncode}"
        raise EdgeIdError(f"{PROGRAM} has stopped: {cause}")


def pictures(stream: io.BufferedReader) -> Generator[bytes, None, None]:
    """Split JPEGs that come one after another. What is cut short, or lies between, is dropped."""
    pending = bytearray()
    while chunk := stream.read1(1 << 20):
        pending += chunk
        if b"\xff\xd9" in pending[-len(chunk) - 1 :]:  # without an end marker, none is whole
            yield from take_whole(pending)
        if len(pending) > MOST_FRAME_BYTES:
            raise EdgeIdError(f"{PROGRAM} gives something other than JPEG frames.")
