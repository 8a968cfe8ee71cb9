"""Opens streams and files with OpenCV's FFmpeg, and says why one will not open."""

import ctypes
import os
import re
import tempfile
from pathlib import Path

import cv2

from edgeid.errors import EdgeIdError, PictureError

# FFmpeg's messages can quote the address, password and all, so they are matched and never shown.
CAUSES = {
    "(error|failed:) 401": "refuses the user name or password",
    "(error|failed:) 403": "refuses this user",
    "(error|failed:) 404": "has no stream at that path",
    "(error|failed:) 503": "is busy; close its other viewers",
    "connection refused": "refuses the connection; check that it is on, and its port",
    "failed to resolve": "has a host name that cannot be found",
    "no route to host": "cannot be reached; check that it is on",
    "unreachable": "cannot be reached; check the network",
    "timed out": "does not answer",
}
# By default FFmpeg studies a stream for five seconds before it gives a frame.
STREAM_OPTIONS = "rtsp_flags;prefer_tcp|analyzeduration;500000|fpsprobesize;0"
TEXT_CODECS = {cv2.VideoWriter.fourcc(*name) for name in ("ansi", "bint", "xbin")}
# The daemon kills a capture that is silent, so FFmpeg need never give up first.
_WAIT = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 86_400_000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, 86_400_000]


def open_stream(address: str) -> cv2.VideoCapture:
    os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", STREAM_OPTIONS)
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "24")  # an HTTP status is only a warning
    scheme, _, rest = address.partition("://")
    video, messages = _open(f"{scheme.lower()}://{rest}")
    if not video.isOpened():
        cause = next((said for sign, said in CAUSES.items() if re.search(sign, messages)), None)
        raise EdgeIdError(f"The camera {cause or 'gives no video at that address'}.")
    if video.get(cv2.CAP_PROP_FRAME_COUNT) > 1 and scheme.lower().startswith("http"):
        video.release()  # else it would be judged anew each time that it ends
        raise EdgeIdError("The address is of a video file; download it, and watch the file.")
    return video


def leave_jpegs_packed(video: cv2.VideoCapture) -> bool:
    """If a stream is of JPEGs, have `retrieve` give their bytes. Say whether it now does."""
    is_mjpeg = int(video.get(cv2.CAP_PROP_FOURCC)) == cv2.VideoWriter.fourcc(*"MJPG")
    return is_mjpeg and video.set(cv2.CAP_PROP_FORMAT, -1)


def open_file(path: Path) -> cv2.VideoCapture:
    path.open("rb").close()  # a missing or forbidden file has a better message of its own
    video, _ = _open(f"file:{path}")
    if not video.isOpened() or int(video.get(cv2.CAP_PROP_FOURCC)) in TEXT_CODECS:
        raise PictureError(
            "not_a_video", "The file is not a video, or was cut off before its index was written."
        )
    return video


def _open(address: str) -> tuple[cv2.VideoCapture, str]:
    with tempfile.TemporaryFile() as messages:
        usual = {stream: os.dup(stream) for stream in (1, 2)}
        for stream in usual:
            os.dup2(messages.fileno(), stream)
        try:
            # Each decoding thread holds a frame back.
            threads = [cv2.CAP_PROP_N_THREADS, 2]
            video = cv2.VideoCapture(address, cv2.CAP_FFMPEG, [*_WAIT, *threads])
        finally:
            ctypes.CDLL(None).fflush(None)  # OpenCV passes them on with `printf`
            for stream, copy in usual.items():
                os.dup2(copy, stream)
                os.close(copy)
        messages.seek(0)
        return video, messages.read(1 << 16).decode(errors="replace").lower()
