"""A USB camera, an RTSP or MJPEG stream, or a video file, through OpenCV."""

import logging
import os
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from threading import Event
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta

from edgeid.errors import EdgeIdError, PictureError
from edgeid.imaging.arrays import Pixels
from edgeid.plugin.source import Frame, Sighting, Source
from edgeid.sources.camera_options import Microseconds, Rate, Side
from edgeid.sources.ffmpeg import open_file, open_stream

USB_SIZE = (1280, 720)
V4L2_MANUAL_EXPOSURE = 1
MOST_BAD_FRAMES = 250  # in a row, before a file counts as ended

log = logging.getLogger(__name__)


class Video(Source):
    gives_frames = True

    def __init__(
        self,
        at: str,
        width: Side | None = None,
        height: Side | None = None,
        fps: Rate = 10.0,
        exposure_microseconds: Microseconds | None = None,
        white_balance_kelvin: Annotated[int, Meta(ge=1000, le=20_000)] | None = None,
        focus: Annotated[int, Meta(ge=0)] | None = None,
    ) -> None:
        self._at, self._width, self._height, self._fps = at, width, height, fps
        self._is_device = at.isdecimal() or at.startswith(("/dev/video", "/dev/v4l/"))
        self.pulse_seconds = 1 / fps
        # For each option: the automatic control to switch off, and the one to set.
        self._controls: dict[str, list[tuple[int, float]]] = {}
        if exposure_microseconds is not None:
            self._controls["exposure_microseconds"] = [
                (cv2.CAP_PROP_AUTO_EXPOSURE, V4L2_MANUAL_EXPOSURE),
                (cv2.CAP_PROP_EXPOSURE, max(round(exposure_microseconds / 100), 1)),
            ]
        if white_balance_kelvin is not None:
            self._controls["white_balance_kelvin"] = [
                (cv2.CAP_PROP_AUTO_WB, 0),
                (cv2.CAP_PROP_WB_TEMPERATURE, white_balance_kelvin),
            ]
        if focus is not None:
            self._controls["focus"] = [(cv2.CAP_PROP_AUTOFOCUS, 0), (cv2.CAP_PROP_FOCUS, focus)]
        if self._controls and not self._is_device:
            raise ValueError(f"only a USB camera has {' and '.join(self._controls)}")
        if (width is None) != (height is None):
            raise ValueError("give both width and height, or neither")

    def watch(self, stop: Event) -> Generator[Sighting, None, None]:
        cv2.setNumThreads(0)  # its pool spins, which costs more than converting a frame
        if self._is_device:
            video, read = self._open_device(), self._live
        elif "://" in self._at:
            video, read = open_stream(self._at), self._live
        else:
            video, read = open_file(Path(self._at)), self._recorded
        try:
            for frame in read(video):
                if stop.is_set():
                    return
                yield frame
        finally:
            video.release()

    def _open_device(self) -> cv2.VideoCapture:
        path = Path(f"/dev/video{int(self._at)}" if self._at.isdecimal() else self._at)
        if os.uname().sysname != "Linux":
            video = cv2.VideoCapture(int(self._at) if self._at.isdecimal() else self._at)
        elif not path.exists():
            raise EdgeIdError(f"There is no camera at {path}; plug it in, or check its number.")
        elif not os.access(path, os.R_OK | os.W_OK):
            raise EdgeIdError(f"{path} may not be opened; add this user to the group `video`.")
        else:
            video = cv2.VideoCapture(str(path), cv2.CAP_V4L2)
        if not video.isOpened():
            raise EdgeIdError(
                f"{path} cannot be opened; another program may have it. "
                "For a Raspberry Pi's ribbon camera, watch `rpicam`."
            )
        # Uncompressed frames of this size are more than USB 2 can carry.
        video.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        video.set(cv2.CAP_PROP_FRAME_WIDTH, self._width or USB_SIZE[0])
        video.set(cv2.CAP_PROP_FRAME_HEIGHT, self._height or USB_SIZE[1])
        video.set(cv2.CAP_PROP_FPS, max(self._fps, 1))
        for option, (automatic, wanted) in self._controls.items():
            video.set(*automatic)  # a camera may have only the manual control
            if not video.set(*wanted):
                log.warning("The camera at %s does not take the option %s.", path, option)
        return video

    def _live(self, video: cv2.VideoCapture) -> Iterator[Frame]:
        pace, count = Pace(self._fps), 0
        while video.grab():  # every frame, or they would queue up
            count += 1
            if pace.is_due(time.monotonic()) and (pixels := self._pixels(video)) is not None:
                yield Frame(pixels)
        if self._is_device:
            raise EdgeIdError("The camera gives no frames; it may be unplugged, or in use.")
        if count == 1:
            raise EdgeIdError("The address gives one picture; use that of the camera's stream.")
        raise EdgeIdError("The stream has ended.")

    def _recorded(self, video: cv2.VideoCapture) -> Iterator[Frame]:
        pace, rate = Pace(self._fps), video.get(cv2.CAP_PROP_FPS)
        step = 1 / rate if 0 < rate <= 1000 else 0.04
        promised, count, seconds, bad = video.get(cv2.CAP_PROP_FRAME_COUNT), 0, -step, 0
        while bad < MOST_BAD_FRAMES:
            if not video.grab():  # the end and a damaged frame look alike
                bad += 1
                continue
            stamp = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            count, bad, seconds = count + 1, 0, stamp if stamp > seconds else seconds + step
            if pace.is_due(seconds) and (pixels := self._pixels(video)) is not None:
                yield Frame(pixels, seconds)
        if not count:
            raise PictureError("damaged", "The video has no frame that can be read; save it again.")
        # Some formats only estimate their length, so a small shortfall means nothing.
        if max(seconds + step, count * step) < 0.9 * promised * step - 1:
            raise PictureError(
                "truncated",
                f"The video breaks off after {seconds:.0f} of its {promised * step:.0f} s; "
                "copy it again.",
            )

    def _pixels(self, video: cv2.VideoCapture) -> Pixels | None:
        decoded, pixels = video.retrieve()
        if not decoded:
            return None
        height, width = pixels.shape[:2]
        share = min((self._width or width) / width, (self._height or height) / height)
        if share < 1:
            size = max(round(width * share), 1), max(round(height * share), 1)
            pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels))


class Pace:
    """Thins frames out to a rate, and drops none from a camera that is merely uneven."""

    def __init__(self, fps: float) -> None:
        self._step, self._due = 1 / fps, -np.inf

    def is_due(self, seconds: float) -> bool:
        if seconds < self._due - 0.3 * self._step:
            return False
        self._due = max(self._due + self._step, seconds + 0.5 * self._step)
        return True
