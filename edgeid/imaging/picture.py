"""A picture whose pixels are decoded when first asked for, and no larger than needed."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edgeid.errors import PictureError
from edgeid.imaging.arrays import Pixels
from edgeid.imaging.resize import halve

Region = tuple[float, float, float, float]  # left, top, width and height, as shares of the picture

# Given the halvings wanted, returns pixels and how many of those halvings it has already made.
Loader = Callable[[int], tuple[Pixels, int]]


class Picture:
    """A picture's size and its pixels on demand.

    `width` and `height` are those of the upright picture at full size.
    """

    free_halvings = 0  # how many its decoder can make without ever holding the full size

    def __init__(self, width: int, height: int, load: Loader, dpi: float | None = None) -> None:
        self.width, self.height, self.dpi = width, height, dpi
        # Once it is decoded: the factor by which 16-bit samples were taken to be of fewer bits.
        self.brightening: Callable[[], float] = lambda: 1.0
        self._load = load
        self._halved: dict[int, Pixels] = {}

    @classmethod
    def from_array(cls, array: NDArray[Any], dpi: float | None = None) -> "Picture":
        if array.ndim == 3 and array.shape[2] == 1:
            array = array[:, :, 0]
        colour = array.ndim == 3 and array.shape[2] == 3
        if array.dtype != np.uint8 or not (colour or array.ndim == 2) or not array.size:
            raise PictureError(
                "bad_array",
                "An array must be uint8, shaped (height, width) or (height, width, 3), "
                f"but this one is {array.dtype}, shaped {array.shape}.",
            )

        def load(halvings: int) -> tuple[Pixels, int]:
            if colour and array.strides[2] < 0:
                # OpenCV's users pass `frame[..., ::-1]`, which NumPy would copy byte by byte.
                reduced = cls.from_array(array[..., ::-1]).halved(halvings)
                return np.asarray(cv2.cvtColor(reduced, cv2.COLOR_BGR2RGB)), halvings
            return array, 0

        return cls(array.shape[1], array.shape[0], load, dpi)

    def pixels(self, at_least: float | None = None) -> Pixels:
        """Return the picture halved as often as leaves `at_least` pixels, or else whole.

        The array is contiguous, and RGB `[h, w, 3]` or grey `[h, w]`. Do not write to it.
        """
        return self.halved(0 if at_least is None else self.halvings(at_least))

    @property
    def decoded_pixels(self) -> int:
        """The pixel count of the largest copy decoded so far."""
        halvings = min(self._halved, default=0)
        return (self.width >> halvings) * (self.height >> halvings)

    def held_pixels(self, at_least: float) -> int:
        """Return how many pixels the decoder holds at once for `pixels(at_least)`."""
        return self.width * self.height >> 2 * min(self.halvings(at_least), self.free_halvings)

    def halvings(self, at_least: float) -> int:
        """Return how often `pixels(at_least)` is halved."""
        count, at_least = 0, max(at_least, 1)
        while (self.width >> count + 1) * (self.height >> count + 1) >= at_least:
            count += 1
        return count

    def box(self, region: Region) -> tuple[int, int, int, int]:
        """Return a region as left, top, width and height in pixels, inside the picture."""
        left = min(max(round(region[0] * self.width), 0), self.width - 1)
        top = min(max(round(region[1] * self.height), 0), self.height - 1)
        width = min(max(round(region[2] * self.width), 1), self.width - left)
        height = min(max(round(region[3] * self.height), 1), self.height - top)
        return left, top, width, height

    def cropped(self, region: Region) -> "Picture":
        left, top, width, height = self.box(region)

        def load(halvings: int) -> tuple[Pixels, int]:
            corner = self.halved(halvings)[top >> halvings :, left >> halvings :]
            return corner[: height >> halvings, : width >> halvings], halvings

        part = Picture(width, height, load, self.dpi)
        part.brightening = self.brightening
        return part

    def changed(self, change: Callable[[Pixels], Pixels]) -> "Picture":
        """Return a picture whose pixels pass through `change`, at whatever size is asked for."""

        def load(halvings: int) -> tuple[Pixels, int]:
            return change(self.halved(halvings)), halvings

        return Picture(self.width, self.height, load, self.dpi)

    def halved(self, halvings: int) -> Pixels:
        """Return the pixels after this many halvings, as `pixels` gives them."""
        if halvings not in self._halved:
            if not self._halved or min(self._halved) > halvings:
                pixels, made = self._load(halvings)
                # numba compiles again for each layout, and for arrays that are read-only.
                if not pixels.flags.carray:
                    pixels = np.array(pixels, order="C")
                self._halved[made] = pixels
            if halvings not in self._halved:
                self._halved[halvings] = halve(self.halved(halvings - 1))
        return self._halved[halvings]
