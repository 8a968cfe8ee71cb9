"""A view is the subject at one scale. A subject is the whole frame, or the leaf in it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import cv2
import numpy as np

from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.resize import resize

Derived = TypeVar("Derived")

SQUARE_MARGIN = 1.06  # chosen by eye, so that the tips of a leaf lie clear of the edge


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
