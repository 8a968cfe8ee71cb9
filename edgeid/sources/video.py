"""A USB camera, an RTSP or MJPEG stream, or a video file, through OpenCV."""

import sys
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from threading import Event
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta

from edgeid.addresses import host_of
from edgeid.errors import EdgeIdError, PictureError
from edgeid.files.mounts import unless_blocked
from edgeid.imaging.arrays import Pixels
from edgeid.plugin.source import Frame, Location, Sighting, Source
from edgeid.record import path_text
from edgeid.sources.ffmpeg import leave_jpegs_packed, open_file, open_stream
from edgeid.sources.usb import device_path, is_device, open_device, why_silent

VIDEO_SUFFIXES = (".mp4", ".avi", ".mkv", ".mov", ".webm", ".m4v", ".mpg", ".ts", ".h264", ".mjpeg")
# These are estimates, which were tried on generated files and streams only.
MOST_BAD_FRAMES = 250  # in a row, before a file counts as ended
MOST_FPS, USUAL_FPS = 1000, 25  # a file that states a higher rate, or none, gets the usual one
WHOLE_SHARE, SPARE_SECONDS = 0.9, 1  # some formats only estimate their length, so allow for less
EARLY_STEPS = 0.3  # by which a frame may come before it is due
LEAST_STEPS = 0.5  # from a late frame until the next is due
# With a colour flag beside them, these only reduce.
_REDUCED = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}

# The kinds of option that the camera sources share.
Side = Annotated[int, Meta(ge=16, le=16_384)]
FrameRate = Annotated[float, Meta(ge=0.01, le=240)]
Microseconds = Annotated[int, Meta(ge=1, le=10_000_000)]


class Video(Source):
    """Reads a live camera at its own pace, and a file as fast as its frames are taken."""

    gives_frames = True

    @staticmethod
    def takes(at: str, path: Path) -> bool:
        if at.isdecimal():  # a folder such as `2027` is no camera's number
            return len(at) <= 2 or not unless_blocked(path.is_dir)
        if "://" in at or is_device(str(path)):
            return True
        if path.suffix.lower() in VIDEO_SUFFIXES:  # a file that may be yet to come
            return not unless_blocked(path.is_dir)
        return bool(unless_blocked(path.is_file))

    @staticmethod
    def locate(at: str, path: Path) -> Location:
        if "://" in at:
            return Location(at, host_of(at) or "camera")
        at, name = (at, f"camera{at}") if at.isdecimal() else (str(path), path_text(path.name))
        has_file = sys.platform == "linux" and is_device(at)
        return Location(at, name, device=device_path(at) if has_file else None)

    def __init__(
        self,
        at: str,
        width: Side | None = None,
        height: Side | None = None,
        fps: FrameRate = 10.0,
        exposure_microseconds: Microseconds | None = None,
        white_balance_kelvin: Annotated[int, Meta(ge=1000, le=20_000)] | None = None,
        focus: Annotated[int, Meta(ge=0)] | None = None,
    ) -> None:
        if (width is None) != (height is None):
            raise ValueError("give both width and height, or neither")
        self._at, self._fps = at, fps
        self._size = (width, height) if width and height else None
        self.pulse_seconds = 1 / fps
        controls = {
            "exposure_microseconds": exposure_microseconds,
            "white_balance_kelvin": white_balance_kelvin,
            "focus": focus,
        }
        self._controls = {name: value for name, value in controls.items() if value is not None}
        if self._controls and not is_device(at):
            raise ValueError(f"only a USB camera has {' and '.join(self._controls)}")

    def watch(self, stop: Event) -> Generator[Sighting, None, None]:
        cv2.setNumThreads(0)  # its pool spins, which costs more than converting a frame
        if is_device(self._at):
            video, read = open_device(self._at, self._size, self._fps, self._controls), self._live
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

    def _live(self, video: cv2.VideoCapture) -> Iterator[Frame]:
        # Each JPEG stands alone, so only those that are wanted need decoding, and libjpeg does
        # that in half of FFmpeg's time.
        packed = not is_device(self._at) and leave_jpegs_packed(video)
        flags = self._jpeg_flags(video) if packed else None
        pace, count = Pace(self._fps), 0
        while video.grab():  # every frame, or they would queue up
            count += 1
            if pace.is_due(time.monotonic()) and (pixels := self._pixels(video, flags)) is not None:
                yield Frame(pixels)
        if is_device(self._at):
            raise EdgeIdError(why_silent(self._at))
        if count == 1:
            raise EdgeIdError("The address gives one picture; use that of the camera's stream.")
        raise EdgeIdError("The stream has ended.")

    def _recorded(self, video: cv2.VideoCapture) -> Iterator[Frame]:
        pace, rate = Pace(self._fps), video.get(cv2.CAP_PROP_FPS)
        step = 1 / (rate if 0 < rate <= MOST_FPS else USUAL_FPS)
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
        if max(seconds + step, count * step) < WHOLE_SHARE * promised * step - SPARE_SECONDS:
            raise PictureError(
                "truncated",
                f"The video breaks off after {seconds:.0f} of its {promised * step:.0f} s; "
                "copy it again.",
            )

    def _share(self, width: float, height: float) -> float:
        """Return how far a frame must be scaled down to fit."""
        return min(self._size[0] / width, self._size[1] / height, 1) if self._size else 1

    def _jpeg_flags(self, video: cv2.VideoCapture) -> int:
        sides = video.get(cv2.CAP_PROP_FRAME_WIDTH), video.get(cv2.CAP_PROP_FRAME_HEIGHT)
        share = self._share(*sides) if min(sides) > 0 else 1
        reduced = next((flag for times, flag in _REDUCED.items() if times * share <= 1), 0)
        return cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION | reduced

    def _pixels(self, video: cv2.VideoCapture, jpeg_flags: int | None = None) -> Pixels | None:
        retrieved, data = video.retrieve()
        if not retrieved or data is None:
            return None
        if jpeg_flags:
            pixels = cv2.imdecode(data, jpeg_flags)
        else:
            pixels = cv2.cvtColor(data, cv2.COLOR_BGR2RGB, dst=data)
        if pixels is None:  # a damaged frame; the next is a moment away
            return None
        height, width = pixels.shape[:2]
        if (share := self._share(width, height)) < 1:
            size = max(round(width * share), 1), max(round(height * share), 1)
            pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        return np.asarray(pixels)


class Pace:
    """Thins frames out to a rate, and drops none from a camera that is merely uneven."""

    def __init__(self, fps: float) -> None:
        self._step, self._due = 1 / fps, -np.inf

    def is_due(self, seconds: float) -> bool:
        if seconds < self._due - EARLY_STEPS * self._step:
            return False
        self._due = max(self._due + self._step, seconds + LEAST_STEPS * self._step)
        return True
