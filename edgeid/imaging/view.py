"""A view is the subject at one scale. A subject is the whole frame, or the leaf in it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import cv2
import numpy as np

from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.kernel import gap, kernel
from edgeid.imaging.picture import Picture
from edgeid.imaging.resize import resize, scaled

Derived = TypeVar("Derived")

SQUARE_MARGIN = 1.06  # chosen by eye, so that the tips of a leaf lie clear of the edge

NEAR = 1.04  # pixel counts that differ by less count as the same


class View(ABC):
    """The subject at one scale.

    Every array is contiguous and made at most once, when first asked for. Do not write to it.
    """

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.pixel_count = width * height
        self._derived: dict[Callable[..., Any], Any] = {}

    @property
    @abstractmethod
    def rgb(self) -> Pixels:
        """`[height, width, 3]`. Around a leaf, it holds nothing of the background."""

    @property
    def gray(self) -> Pixels:
        """`[height, width]`."""
        return self.derive(_gray)

    @property
    def mask(self) -> Pixels | None:
        """`[height, width]`: 255 on a leaf's blade and 0 around it. None for a frame."""
        return None

    @property
    def outline(self) -> Floats | None:
        """`[n, 2]`: evenly spaced x, y around a leaf's blade, in pixels. None for a frame."""
        return None

    def square(self, side: int) -> Pixels:
        """Return RGB `[side, side, 3]` for a network: the leaf in the middle of a plain square."""
        rgb = self.rgb
        whole = int(max(self.width, self.height) * SQUARE_MARGIN)
        top, left = (whole - self.height) // 2, (whole - self.width) // 2
        square = np.full((whole, whole, 3), rgb[0, 0, 0])
        square[top : top + self.height, left : left + self.width] = rgb
        return resize(square, side, side)

    def derive(self, function: "Callable[[View], Derived]") -> Derived:
        """Return `function(view)`, computed once however many extractors ask."""
        if function not in self._derived:
            self._derived[function] = function(self)
        derived: Derived = self._derived[function]
        return derived


class Measures(NamedTuple):
    """What the picture checks compare with a model's training pictures."""

    pixels: float  # on the subject, at the file's full size
    brightness: float  # mean grey level, 0 to 255
    contrast: float  # in grey levels: a frame's deviation, or a leaf against its background
    sharpness: float  # falls with blur, and does not change with exposure
    cut_off: float = 0.0  # the share of a leaf's outline that lies along the frame
    rival: float = 0.0  # the area of a second leaf, as a share of this one's
    doubt: float = 0.0  # from 0 to 1, that a leaf's outline is really the leaf's


class Subject(ABC):
    """What is to be named in a picture. It makes each of its views once."""

    def __init__(self) -> None:
        self._views: dict[float, View] = {}

    def view(self, scale: float) -> View:
        """Return the subject with this share of the working size's pixels."""
        if scale not in self._views:
            self._views[scale] = self._make_view(scale)
        return self._views[scale]

    @abstractmethod
    def _make_view(self, scale: float) -> View: ...

    @abstractmethod
    def measure(self) -> Measures: ...


def _gray(view: View) -> Pixels:
    return np.asarray(cv2.cvtColor(view.rgb, cv2.COLOR_RGB2GRAY))


class ArrayView(View):
    """A view of RGB or grey pixels as they are. `picture` is what they were reduced from."""

    def __init__(self, pixels: Pixels, picture: Picture | None = None) -> None:
        super().__init__(pixels.shape[1], pixels.shape[0])
        self.pixels, self.picture = pixels, picture

    @property
    def rgb(self) -> Pixels:
        return self.pixels if self.pixels.ndim == 3 else self.derive(_gray_as_rgb)

    @property
    def gray(self) -> Pixels:
        return self.pixels if self.pixels.ndim == 2 else super().gray

    def square(self, side: int) -> Pixels:
        """Return the frame squeezed to a square, with all the detail that the picture has."""
        pixels = self.pixels
        if self.picture:
            aspect = max(self.width, self.height) / min(self.width, self.height)
            pixels = self.picture.pixels(side * side * aspect)
        return ArrayView(resize(pixels, side, side)).rgb


class WholeFrame(Subject):
    """A whole picture as the subject.

    `top_scale` is the largest view that will be asked for. The others are reduced from it.
    """

    def __init__(self, picture: Picture, working_pixels: int, top_scale: float = 1.0) -> None:
        super().__init__()
        self._full_pixels = picture.width * picture.height
        self._top_scale = top_scale
        wanted = max(working_pixels * top_scale, 1)
        pixels = picture.pixels(wanted / NEAR)
        # Interpolating by a percent would blur more than the wrong scale misleads.
        if not wanted / NEAR <= pixels.shape[0] * pixels.shape[1] <= wanted * NEAR:
            size = scaled(picture.width, picture.height, wanted / self._full_pixels)
            pixels = resize(pixels, *size)
        self._top = ArrayView(pixels, picture)

    def _make_view(self, scale: float) -> View:
        if scale == self._top_scale:
            return self._top
        larger = self.view(4 * scale) if 4 * scale < self._top_scale else self._top
        assert isinstance(larger, ArrayView)
        size = scaled(self._top.width, self._top.height, scale / self._top_scale)
        return ArrayView(resize(larger.pixels, *size), larger.picture)

    def measure(self) -> Measures:
        return Measures(self._full_pixels, *_tone_and_sharpness(self._top.gray))


def _gray_as_rgb(view: View) -> Pixels:
    return np.asarray(cv2.cvtColor(view.gray, cv2.COLOR_GRAY2RGB))


@kernel
def _tone_and_sharpness(gray: Pixels) -> tuple[float, float, float]:
    """Return the mean, the deviation, and a sharpness that is 1 for noise and 0 for a slope.

    It compares steps of 1 pixel with steps of 4, which on a slope are 4 times as large.
    """
    count = total = squares = fine = coarse = 0
    for y in range(0, len(gray) - 4, 4):
        row, below, far_below = gray[y], gray[y + 1], gray[y + 4]
        for x in range(len(row) - 4):
            value = row[x]
            total += value
            squares += value * value
            fine += gap(value, row[x + 1]) + gap(value, below[x])
            coarse += gap(value, row[x + 4]) + gap(value, far_below[x])
        count += max(len(row) - 4, 0)
    mean = total / max(count, 1)
    deviation = np.sqrt(max(squares / max(count, 1) - mean * mean, 0.0))
    return mean, deviation, max(4 * fine / max(coarse, 1) - 1, 0.0) / 3
