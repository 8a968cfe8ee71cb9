import time
from contextlib import closing
from threading import Event

import cv2
import numpy as np
import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory

from edgeid import EdgeIdError
from edgeid.plugin import build
from edgeid.plugin.testing import check_source
from edgeid_button.source import Debouncer


@pytest.fixture
def pin(monkeypatch):
    monkeypatch.setattr(Device, "pin_factory", MockFactory())
    return Device.pin_factory.pin(17)


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("film") / "film.avi")
    writer = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 48))
    for _ in range(600):
        writer.write(np.zeros((48, 64, 3), np.uint8))
    writer.release()
    return path


def marks(frames, count):
    """Say for each of the next frames whether it is triggered, at a camera's pace."""
    for _ in range(count):
        time.sleep(0.02)
        yield next(frames).triggered


def test_it_keeps_the_contract(pin, film):
    check_source(build("source", "button", {"pin": 17}, at=film))


@pytest.mark.parametrize("pull_up", [True, False])
def test_a_press_marks_one_frame_however_long_it_lasts(pin, film, pull_up):
    source = build("source", "button", {"pin": 17, "pull_up": pull_up}, at=film)
    with closing(source.watch(Event())) as frames:
        assert not any(marks(frames, 5))
        pin.drive_low() if pull_up else pin.drive_high()
        assert any(marks(frames, 500))
        assert not any(marks(frames, 10))


@pytest.mark.parametrize(
    ("levels", "presses"),
    [
        ("__#_#_####_#####_#_#____", 1),  # a contact that bounces both ways
        ("__##__#___", 0),  # interference
        ("######", 0),  # held, or stuck, from the start
        ("###___###___###", 2),
    ],
)
def test_only_a_level_that_lasts_is_a_press(levels, presses):
    debouncer = Debouncer(levels[0] == "#", 3)
    assert sum(debouncer.is_press(level == "#") for level in levels) == presses


def test_other_options_are_the_cameras(pin, film):
    source = build("source", "button", {"pin": 17, "width": 32, "height": 24, "fps": 2}, at=film)
    with closing(source.watch(Event())) as frames:
        assert (next(frames).pixels.shape, source.pulse_seconds) == ((24, 32, 3), 0.5)


def test_a_pin_that_fails_later_is_a_fault_and_not_silence(pin, film, monkeypatch):
    with closing(build("source", "button", {"pin": 17}, at=film).watch(Event())) as frames:
        next(frames)
        monkeypatch.setattr(type(pin), "_get_state", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            list(marks(frames, 500))


def test_without_pins_it_says_what_a_pi_needs(film, monkeypatch):
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "none")
    with pytest.raises(EdgeIdError, match="group `gpio`"):
        next(build("source", "button", {"pin": 17}, at=film).watch(Event()))


@pytest.mark.parametrize(
    ("options", "at", "complaint"),
    [
        ({"pin": 40}, "0", "GPIO number"),
        ({"pin": 17}, "", "give its camera"),
        ({"pin": 17, "widht": 640}, "rpicam", "'rpicam' has no option 'widht'"),
        ({"pin": 17, "camera_type": "folder"}, ".", "gives files"),
    ],
)
def test_a_wrong_option_is_refused(options, at, complaint):
    with pytest.raises(EdgeIdError, match=complaint):
        build("source", "button", options, at=at)
