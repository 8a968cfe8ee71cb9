"""A Raspberry Pi's ribbon camera, through the program `rpicam-vid`."""

import io
import re
import shutil
import subprocess
import threading
import time
from collections import deque
from collections.abc import Generator
from pathlib import Path
from threading import Event
from typing import Annotated, NamedTuple, cast

import simplejpeg
from msgspec import Meta

from edgeid.errors import EdgeIdError
from edgeid.imaging.formats.jpeg_segments import take_whole
from edgeid.plugin.source import Frame, Sighting, Source
from edgeid.sources.video import FrameRate, Microseconds, Pace, Side

PROGRAM = "rpicam-vid"
MOST_FRAME_BYTES = 64 << 20
LISTING_SECONDS = 15.0  # for the program to list the sensor's modes; a generous guess
# libcamera drops its first frames while exposure settles: 7 with the usual tuning, and here some
# to spare. So the sensor runs at a rate that gets through them soon, and its frames are thinned.
DROPPED_FRAMES, LEAST_SENSOR_FPS = 10, 5.0
EXPOSED_SHARE = 0.98  # of a frame's time at most, since a sensor needs a few lines between frames
TIMED_OUT = b"Device timeout detected"  # after which the program tries again, for ever

# As in: 'SRGGB10_CSI2P' : 1536x864 [120.13 fps - (768, 432)/3072x1728 crop]
_MODE = re.compile(
    r"(?:'[A-Z]+(?P<bits>\d+)\w*' : )?(?P<width>\d+)x(?P<height>\d+) "
    r"\[(?P<fps>[\d.]+) fps - \(\d+, \d+\)/(?P<across>\d+)x(?P<down>\d+) crop"
)
_COMPLAINT = re.compile(r"ERROR.*?(?:\.cpp:\d+|:)[* ]*(.*?)[* ]*$")

SensorGain = Annotated[float, Meta(gt=0, le=64)]
ModeText = Annotated[str, Meta(pattern=r"^(auto|\d+[:x]\d+(:\d+(:[PU])?)?)$")]


class Mode(NamedTuple):
    """One way of reading the sensor."""

    width: int
    height: int
    bits: int
    fps: float
    seen: int  # how many of the sensor's pixels it covers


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
        gain: SensorGain | None = None,
        white_balance_gains: tuple[SensorGain, SensorGain] | None = None,
        focus_dioptres: Annotated[float, Meta(ge=0, le=100)] | None = None,
        mode: ModeText | None = None,
    ) -> None:
        sensor_fps = max(fps, LEAST_SENSOR_FPS)
        if exposure_microseconds:  # which would be cut short to fit into a frame
            sensor_fps = min(sensor_fps, round(EXPOSED_SHARE * 1e6 / exposure_microseconds, 3))
        self.pulse_seconds = 1 / min(fps, sensor_fps)
        self.opening_seconds = LISTING_SECONDS + DROPPED_FRAMES / sensor_fps
        self._camera, self._size, self._mode = camera, (width, height), mode
        self._fps, self._sensor_fps = fps, sensor_fps
        values = {
            "--timeout": 0,  # else it stops after five seconds
            "--codec": "mjpeg",
            "--quality": 93,  # its default of 50 wipes out grain
            "--camera": camera,
            "--width": width,
            "--height": height,
            "--framerate": sensor_fps,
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
        command = [program, *self._arguments]
        if (mode := self._mode or self._widest_mode(program)) != "auto":
            command += ["--mode", mode.replace("x", ":")]
        pipe, pace = subprocess.PIPE, Pace(self._fps)
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
        ) as process:
            said: deque[bytes] = deque(maxlen=20)
            listener = threading.Thread(target=_listen, args=(process, said), daemon=True)
            listener.start()
            try:
                for data in pictures(cast(io.BufferedReader, process.stdout)):
                    if stop.is_set():
                        return
                    if self._fps < self._sensor_fps and not pace.is_due(time.monotonic()):
                        continue
                    try:
                        pixels = simplejpeg.decode_jpeg(data, "RGB")
                    except ValueError:  # the next frame is a moment away
                        continue
                    yield Frame(pixels)
            finally:
                process.terminate()
                listener.join()
        raise EdgeIdError(_cause([*said], process.returncode))

    def _widest_mode(self, program: str) -> str:
        """Return a mode that sees the whole sensor, so that no size changes the magnification.

        The program's own choice is the mode nearest in size, which is often a crop of the middle.
        """
        try:
            listing = subprocess.run(
                [program, "--list-cameras"], capture_output=True, timeout=LISTING_SECONDS
            )
        except subprocess.TimeoutExpired as error:
            raise EdgeIdError(f"{PROGRAM} does not list the cameras; check the cable.") from error
        text = (listing.stdout + listing.stderr).decode(errors="replace")
        if not (modes := _modes(text, self._camera)):
            return "auto"  # and if there is no such camera, the program says so

        def rank(mode: Mode) -> tuple[object, ...]:
            detail = min(mode.width / self._size[0], mode.height / self._size[1], 1)
            return mode.seen, min(mode.fps, self._sensor_fps), detail, -mode.width, mode.bits

        best = max(modes, key=rank)
        return f"{best.width}:{best.height}:{best.bits}"


def _modes(listing: str, camera: int) -> list[Mode]:
    own = re.search(rf"(?ms)^{camera} : .*?(?=^\d+ : |\Z)", listing)
    modes, bits = [], 0
    for found in _MODE.finditer(own[0] if own else ""):
        bits = int(found["bits"] or bits)  # only the first mode of each depth states it
        seen = int(found["across"]) * int(found["down"])
        modes.append(
            Mode(int(found["width"]), int(found["height"]), bits, float(found["fps"]), seen)
        )
    return modes


def _listen(process: subprocess.Popen[bytes], said: deque[bytes]) -> None:
    """It prints a line for each frame, and would stop once nobody reads them."""
    for line in process.stderr or ():
        said.append(line)
        if TIMED_OUT in line:
            process.terminate()


def _cause(said: list[bytes], exit_status: int) -> str:
    """Say why the program has ended, in its own words."""
    lines = (re.sub(r"\x1b\[[\d;]*m", "", line.decode(errors="replace")).strip() for line in said)
    complaints = list(dict.fromkeys(found[1] for found in map(_COMPLAINT.search, lines) if found))
    if any(TIMED_OUT in line for line in said):
        advice = " ".join(words for words in complaints if words.endswith("."))
        return f"The camera's sensor has timed out. {advice or 'Check its ribbon cable.'}"
    return (
        f"{PROGRAM} has stopped: {complaints[-1] if complaints else f'exit status {exit_status}'}"
    )


def pictures(stream: io.BufferedReader) -> Generator[bytes, None, None]:
    """Split JPEGs that come one after another. What is cut short, or lies between, is dropped."""
    pending = bytearray()
    while chunk := stream.read1(1 << 20):
        pending += chunk
        if b"\xff\xd9" in pending[-len(chunk) - 1 :]:  # without an end marker, none is whole
            yield from take_whole(pending)
        if len(pending) > MOST_FRAME_BYTES:
            raise EdgeIdError(f"{PROGRAM} gives something other than JPEG frames.")
