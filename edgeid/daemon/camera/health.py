"""Notices a camera that gives frames, but no news: one that is frozen, or sees only black."""

import math

import numpy as np

from edgeid.daemon.camera.preview import CameraError
from edgeid.daemon.status import Health
from edgeid.imaging.arrays import Pixels

BLACK = 8  # grey levels, on average
BLACK_SECONDS = 60.0


class SignalCheck:
    def __init__(self, frozen_seconds: float, view: Health) -> None:
        self._frozen_seconds, self._view = frozen_seconds, view
        self._rows: Pixels = np.empty(0, np.uint8)  # some of the last frame that differed
        self._changed = -math.inf
        self._black_since = math.inf
        self._frozen = False

    def is_alive(self, pixels: Pixels, seconds: float, opened: float) -> bool:
        """Take a frame. Raises `CameraError` whenever a frozen camera should be reopened."""
        rows = pixels[::16]
        self._check_light(rows, seconds)
        # A sensor's noise makes each frame differ, unless the camera repeats its last one.
        if not np.array_equal(rows, self._rows):
            self._rows, self._changed, self._frozen = rows, seconds, False
        elif 0 < self._frozen_seconds < seconds - max(self._changed, opened):
            self._changed = seconds
            if np.ptp(rows, axis=(0, 1)).max() > 16:  # pure black or white has no noise
                self._frozen = True
                raise CameraError(
                    f"It seems frozen: its picture has not changed for {self._frozen_seconds:g} s. "
                    "Switch it off and on; if it is meant to repeat, set frozen_seconds = 0."
                )
        return not self._frozen

    def _check_light(self, rows: Pixels, seconds: float) -> None:
        if rows[:, ::32].mean() >= BLACK:
            self._black_since = math.inf
            self._view.recover()
        elif seconds - self._black_since > BLACK_SECONDS:
            self._view.fail("The picture is black; uncover the lens, or switch on the light.")
        else:
            self._black_since = min(self._black_since, seconds)
