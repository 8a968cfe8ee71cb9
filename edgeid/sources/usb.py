"""Opens a USB camera with its settings, and says why one gives no frames."""

import getpass
import logging
import os
import sys
from collections.abc import Mapping
from pathlib import Path

import cv2

from edgeid.errors import EdgeIdError

SIZE = (1280, 720)
BY_ID = Path("/dev/v4l/by-id")
_EXPOSURE_STEP = 100  # microseconds, which is V4L2's unit
# For each option: the control to set, the automatic one, its value for manual, and its values for
# automatic. In V4L2's numbering, a webcam's automatic exposure is mostly 3, and sometimes 0.
_CONTROLS = {
    "exposure_microseconds": (cv2.CAP_PROP_EXPOSURE, cv2.CAP_PROP_AUTO_EXPOSURE, 1, (3, 0)),
    "white_balance_kelvin": (cv2.CAP_PROP_WB_TEMPERATURE, cv2.CAP_PROP_AUTO_WB, 0, (1,)),
    "focus": (cv2.CAP_PROP_FOCUS, cv2.CAP_PROP_AUTOFOCUS, 0, (1,)),
}

log = logging.getLogger(__name__)


def is_device(at: str) -> bool:
    return at.isdecimal() or at.startswith(("/dev/video", "/dev/v4l/"))


def open_device(
    at: str, size: tuple[int, int] | None, fps: float, controls: Mapping[str, int]
) -> cv2.VideoCapture:
    if sys.platform == "linux":
        _check(device_path(at))
        video = cv2.VideoCapture(str(device_path(at)), cv2.CAP_V4L2)
    else:
        video = cv2.VideoCapture(int(at) if at.isdecimal() else at)
    if not video.isOpened():
        raise EdgeIdError(
            f"Camera {at} cannot be opened; another program may have it. "
            "For a Raspberry Pi's ribbon camera, watch `rpicam`."
        )
    # Uncompressed frames of this size are more than USB 2 can carry.
    video.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    width, height = size or SIZE
    video.set(cv2.CAP_PROP_FRAME_WIDTH, width)
    video.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
    video.set(cv2.CAP_PROP_FPS, max(fps, 1))
    for option, (control, automatic, manual, automatic_values) in _CONTROLS.items():
        if (value := controls.get(option)) is None:
            # A camera keeps its controls from one use to the next, such as a removed option's.
            any(video.set(automatic, on) for on in automatic_values)
            continue
        video.set(automatic, manual)  # a camera may have only the manual control
        steps = max(round(value / _EXPOSURE_STEP), 1) if control == cv2.CAP_PROP_EXPOSURE else value
        if not video.set(control, steps):
            log.warning("Camera %s does not take the option %s.", at, option)
    return video


def why_silent(at: str) -> str:
    """A camera that is in use opens like any other, and only then gives nothing."""
    if sys.platform == "linux" and not device_path(at).exists():
        return "The camera was unplugged; plug it in again."
    return (
        "The camera gives no frames; another program may be using it, which `edgeid doctor` "
        "names. For a Raspberry Pi's ribbon camera, watch `rpicam`."
    )


def device_path(at: str) -> Path:
    return Path(f"/dev/video{int(at)}" if at.isdecimal() else at)


def _check(path: Path) -> None:
    if not path.exists():
        # A camera's other nodes give only metadata.
        others = ", ".join(sorted(map(str, BY_ID.glob("*-index0"))))
        fix = f"plug it in, or watch one that is here: {others}" if others else "plug it in"
        raise EdgeIdError(f"There is no camera at {path}; {fix}.")
    if sys.platform == "linux" and not os.access(path, os.R_OK | os.W_OK):
        status = path.stat()
        if status.st_gid and status.st_mode & 0o060 == 0o060:
            fix = f"add that user to the group {path.group()}, and start edgeid again"
        else:
            fix = "it should belong to the group video with mode 660, so plug it in again"
        raise EdgeIdError(f"The user {getpass.getuser()} may not open {path}; {fix}.")
