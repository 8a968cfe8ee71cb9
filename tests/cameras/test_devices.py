"""The camera sources against stand-ins that keep the real devices' own rules."""

import threading
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
from camera_servers import RpicamStandIn

from edgeid.errors import EdgeIdError
from edgeid.sources.rpicam import Rpicam
from edgeid.sources.usb import open_device


@pytest.fixture
def camera(tmp_path, monkeypatch):
    stand_in = RpicamStandIn(np.zeros((16, 16, 3), np.uint8), tmp_path)
    monkeypatch.setenv("PATH", stand_in.environment["PATH"])
    return stand_in


def passed(camera, /, **options):
    """Return what the program is started with, by option."""
    (camera.folder / "frame.jpg").unlink()  # so that it ends at its first frame
    with pytest.raises(EdgeIdError):
        next(Rpicam(**{"fps": 100} | options).watch(threading.Event()))
    return dict(pairwise(camera.calls()[-1]))


@pytest.mark.parametrize(
    ("options", "mode"),
    [
        ({}, "2304:1296:10"),
        ({"width": 640, "height": 360}, "2304:1296:10"),
        ({"width": 3840, "height": 2160, "fps": 14}, "4608:2592:10"),
        ({"camera": 1}, "2028:1520:12"),
        ({"mode": "1536x864"}, "1536:864"),
        ({"mode": "auto"}, None),
    ],
)
def test_every_size_sees_the_whole_sensor_unless_a_mode_is_given(camera, options, mode):
    assert passed(camera, **options).get("--mode") == mode


def test_a_long_exposure_lowers_the_rate_and_is_waited_for(camera):
    assert 1e6 / float(passed(camera, exposure_microseconds=50_000)["--framerate"]) > 50_000
    assert Rpicam(exposure_microseconds=5_000_000).opening_seconds > 7 * 5


def test_at_a_low_rate_the_first_frame_comes_in_time(camera):
    source, started = Rpicam(fps=0.1), time.monotonic()
    with closing(source.watch(threading.Event())) as frames:
        next(frames)
    assert time.monotonic() - started < source.opening_seconds < 7 / 0.1


def test_a_sensor_that_times_out_gives_its_advice(camera):
    (camera.folder / "loose").write_text(camera.TIMEOUT)
    with pytest.raises(EdgeIdError) as caught:
        next(Rpicam(fps=100).watch(threading.Event()))
    assert str(caught.value) == (
        "The camera's sensor has timed out. Please check that your camera sensor connector is "
        "attached securely. Alternatively, try another cable and/or sensor."
    )


@pytest.mark.parametrize("automatic_exposure", [0, 3])
def test_a_usb_control_is_automatic_again_once_its_option_is_removed(
    monkeypatch, automatic_exposure
):
    kept = {}  # by the device, from one opening to the next

    class Camera:
        def __init__(self, *_): ...

        def isOpened(self):  # noqa: N802 - OpenCV's name
            return True

        def set(self, key, value):
            if key == cv2.CAP_PROP_AUTO_EXPOSURE and value not in (1, automatic_exposure):
                return False
            kept[key] = value
            return True

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    monkeypatch.setattr(Path, "exists", lambda _: True)
    monkeypatch.setattr("os.access", lambda *_: True)
    fixed = {"exposure_microseconds": 8000, "white_balance_kelvin": 5000, "focus": 9}
    open_device("0", None, 10, fixed)
    open_device("0", None, 10, {"focus": 9})
    switches = (cv2.CAP_PROP_AUTO_EXPOSURE, cv2.CAP_PROP_AUTO_WB, cv2.CAP_PROP_AUTOFOCUS)
    assert [kept[key] for key in switches] == [automatic_exposure, 1, 0]
