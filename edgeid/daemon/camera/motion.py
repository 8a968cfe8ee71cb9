"""Tells movement from noise and changing light, on thumbnails, and keeps the frames at rest.

The thresholds here were tuned on generated films, and not on footage from a real camera.
"""

from collections import deque
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edgeid.daemon.config import CameraConfig
from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.formats.jpeg import as_jpeg
from edgeid.imaging.picture import Picture, Region

THUMBNAIL_PIXELS = 3000
SHARPNESS_PIXELS = 150_000  # of the copy in which frames are ranked
MOST_AT_REST = 8  # frames held in memory, which is the most that `fuse_frames` may be
MOST_BYTES = 64 << 20  # of those, beyond the ones that are fused
EARLY = 0.85  # this share of a wait is enough, since frames come a little early or late
MOST_GAIN = 1.4  # light that changes faster is movement, or black would pass for any plain view
# In grey levels of a thumbnail, where most of a sensor's noise has been averaged away.
LEAST_NOISE, MOST_NOISE = 0.75, 2.5
NOISE_FRAMES = 40  # the noise is the lower quartile of so many frames' differences
WHOLE_NOISES = 2  # the whole view has moved if it differs by so many times the noise
CELL_NOISES, LEAST_STEP = 6, 12.0  # a cell has, if it passes both
LEAST_CELLS = 3  # that must have moved
BLACK = 8  # a view with a lower mean grey level shows nothing


def cropped(pixels: Pixels, region: Region | None) -> Pixels:
    return Picture.from_array(pixels).cropped(region).pixels() if region else pixels


class Shot:
    """One frame, with what is worked out from it."""

    def __init__(self, pixels: Pixels, seconds: float) -> None:
        self.pixels, self.seconds = pixels, seconds
        self._picture = Picture.from_array(pixels)
        small = self._picture.pixels(THUMBNAIL_PIXELS)
        self.thumbnail: Floats = np.atleast_3d(small).astype(np.float32)

    def gray(self, at_least: int) -> Pixels:
        pixels = self._picture.pixels(at_least)
        return pixels if pixels.ndim == 2 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))

    @cached_property
    def jpeg(self) -> bytes:
        """The frame as it is kept, which is encoded once for all the leaves in it."""
        return as_jpeg(self.pixels)

    @cached_property
    def ground(self) -> Floats:
        """The colour of the view's rim, which a leaf does not reach."""
        return np.asarray(np.median(rim(self.thumbnail), axis=0))

    @cached_property
    def sharpness(self) -> float:
        """A measure that can only rank frames of the same view."""
        return float(cv2.norm(cv2.Laplacian(self.gray(SHARPNESS_PIXELS), cv2.CV_16S), cv2.NORM_L2))


class Motion:
    """Compares each frame with the one from `still_seconds` ago, and learns the noise."""

    def __init__(self, config: CameraConfig) -> None:
        self._still_seconds, self._tolerance = config.still_seconds, config.tolerance
        self._needed = config.fuse_frames
        self._spreads: deque[float] = deque(maxlen=NOISE_FRAMES)
        self._noise = LEAST_NOISE
        self._past: deque[tuple[float, Floats]] = deque()
        self.at_rest: deque[Shot] = deque(maxlen=MOST_AT_REST)  # the newest frame, and its like

    def reset(self) -> None:
        self._past.clear()
        self.at_rest.clear()

    def see(self, shot: Shot) -> bool:
        """Take the next frame, and return whether the view has been still for long enough."""
        long_ago = shot.seconds - EARLY * self._still_seconds
        while len(self._past) > 1 and self._past[1][0] <= long_ago:
            self._past.popleft()
        if self._past and self.differ(self._past[0][1], shot.thumbnail, learn=True):
            self.reset()
        self._past.append((shot.seconds, shot.thumbnail))
        self.at_rest.append(shot)
        if len(self.at_rest) > max(self._needed, MOST_BYTES // shot.pixels.nbytes):
            self.at_rest.popleft()
        return self._past[0][0] <= long_ago

    def differ(self, old: Floats, new: Floats, *, learn: bool = False) -> bool:
        """Say whether a small part changed much, or the whole a little, other than by light."""
        if old.shape != new.shape:
            return True
        steps = unexplained(old, new)
        spread = float(cv2.norm(steps, cv2.NORM_L2)) / steps.size**0.5
        if learn and spread:  # a repeated frame says nothing about noise
            self._spreads.append(spread)
            quiet = sorted(self._spreads)[len(self._spreads) // 4]
            self._noise = min(max(quiet, LEAST_NOISE), MOST_NOISE)
        if spread > WHOLE_NOISES * self._noise * self._tolerance:
            return True
        step = max(LEAST_STEP, CELL_NOISES * self._noise) * self._tolerance
        return bool(np.count_nonzero(steps > step) >= LEAST_CELLS * steps.shape[2])


def rim(cells: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([cells[0], cells[-1], cells[:, 0], cells[:, -1]])


def unexplained(old: Floats, new: Floats, most_gain: float = MOST_GAIN) -> Floats:
    """Return how far each value is from what a change of light or exposure would have made it."""
    channels = old.shape[2]
    gains = (np.array(cv2.mean(new)[:channels]) + 1) / (np.array(cv2.mean(old)[:channels]) + 1)
    relit = cv2.transform(old, np.diag(gains.clip(1 / most_gain, most_gain))).reshape(old.shape)
    steps: Floats = np.abs(new - np.minimum(relit, 255))
    return steps


def sharpest(shots: deque[Shot] | list[Shot], count: int) -> list[Shot]:
    return sorted(shots, key=lambda shot: (shot.sharpness, shot.seconds), reverse=True)[:count]
