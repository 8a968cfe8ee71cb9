"""Passes a camera's frames on, and marks the first after each press of a button."""

import dataclasses
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Event
from typing import Any

from gpiozero import BadPinFactory, InputDevice

from edgeid import EdgeIdError
from edgeid.plugin import build
from edgeid.plugin.source import Frame, Sighting, Source

POLL_SECONDS = 0.005


class ButtonCamera(Source):
    """`at` is the camera, and any option that is not the button's is the camera's."""

    gives_frames = True

    def __init__(
        self,
        at: str,
        pin: int,
        pull_up: bool = True,
        debounce_seconds: float = 0.02,
        camera_type: str | None = None,
        **camera_options: Any,
    ) -> None:
        if not 0 <= pin <= 27:
            raise ValueError("pin is the GPIO number, 0 to 27, and not the place on the header")
        if not 0 <= debounce_seconds <= 5:
            raise ValueError("debounce_seconds must be from 0 to 5")
        if not (at or camera_type):
            raise ValueError('give its camera as `at`: "rpicam", a number or an address')
        self._pin, self._pull_up = pin, pull_up
        self._readings = 1 + round(debounce_seconds / POLL_SECONDS)
        camera_type = camera_type or ("rpicam" if at == "rpicam" else "video")
        self._camera: Source = build("source", camera_type, camera_options, at=at)
        if not self._camera.gives_frames:
            raise ValueError(f"its camera_type must give frames, and {camera_type!r} gives files")
        self.pulse_seconds = self._camera.pulse_seconds

    def watch(self, stop: Event) -> Generator[Sighting, None, None]:
        with self._presses() as was_pressed, closing(self._camera.watch(stop)) as frames:
            for frame in frames:
                assert isinstance(frame, Frame)
                yield dataclasses.replace(frame, triggered=True) if was_pressed() else frame

    @contextmanager
    def _presses(self) -> Iterator[Callable[[], bool]]:
        """Give a function that says whether a press has come since it was last called.

        The pin is polled. lgpio passes edges through a pipe with a fixed name, from which any
        other process that uses it in the same folder, such as a relay's, would take some.
        """
        try:
            button = InputDevice(self._pin, pull_up=self._pull_up)
        except BadPinFactory as error:
            raise EdgeIdError(
                "No GPIO pins can be opened; on a Raspberry Pi, install lgpio, join the group "
                "`gpio`, and start in a folder that can be written to."
            ) from error
        pressed, ended = Event(), Event()

        def poll(debouncer: Debouncer) -> None:
            while not ended.wait(POLL_SECONDS):
                if debouncer.is_press(button.is_active):
                    pressed.set()

        def was_pressed() -> bool:
            if polling.done():
                polling.result()  # a pin that cannot be read is the source's fault
            if was := pressed.is_set():
                pressed.clear()
            return was

        with button, ThreadPoolExecutor(1) as pool:
            polling = pool.submit(poll, Debouncer(button.is_active, self._readings))
            try:
                yield was_pressed
            finally:
                ended.set()


class Debouncer:
    """Believes a level once it is read so often in a row. A button held at first is no press."""

    def __init__(self, down: bool, readings: int) -> None:
        self._down, self._readings, self._contrary = down, readings, 0

    def is_press(self, down: bool) -> bool:
        self._contrary = self._contrary + 1 if down != self._down else 0
        if self._contrary < self._readings:
            return False
        self._down, self._contrary = down, 0
        return down
