"""A leaf's blade in a standard pose: lying along the x axis, with its broader end on the left."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf.polygon import bounds, evenly_spaced, principal_axis
from edgeid.imaging.leaf.warp import packed, warped
from edgeid.imaging.view import View

OUTLINE_POINTS = 512

_MARGIN = 3  # pixels around the blade, so that an extractor's window fits
_NARROWEST = 0.125  # a needle is given a view at least this share of its length across
_MOST_REDUCED = 0.6  # by interpolating
_GAP = 0.6  # of the contrast at the outline; below it, the paper shows through


class Blade(NamedTuple):
    """A leaf as it was found. Lengths are in the pixels of `contrast`."""

    outline: Floats
    stalk: float  # the length that was taken off
    contrast: Pixels  # how unlike the paper each pixel is
    level: float  # the contrast at the outline
    pixels: Pixels  # the whole picture, [height, width, channels]
    left: int  # where `contrast` lies in `pixels`
    top: int


class Pose(NamedTuple):
    outline: Floats  # evenly spaced and turned, with its box's middle at the origin
    length: float
    breadth: float
    x: float  # that middle, in the blade's pixels
    y: float
    cosine: float
    sine: float


class LeafView(View):
    """The box around the blade has about `pixel_count` pixels, whatever the leaf's size."""

    def __init__(
        self, blade: Blade, pose: Pose, pixel_count: float, reduced: Callable[[int], Pixels]
    ) -> None:
        """`reduced` gives the blade's picture after some more halvings."""
        box = pose.length * max(pose.breadth, _NARROWEST * pose.length)
        self._zoom = math.sqrt(pixel_count / box)
        super().__init__(
            int(pose.length * self._zoom) + 1 + 2 * _MARGIN,
            int(pose.breadth * self._zoom) + 1 + 2 * _MARGIN | 1,  # a middle row to mirror about
        )
        self._blade, self._pose, self._reduced = blade, pose, reduced
        self.stalk = blade.stalk * self._zoom  # its length, in this view's pixels

    @property
    def rgb(self) -> Pixels:
        return self.derive(LeafView._drawn)[0]  # type: ignore[arg-type]

    @property
    def gray(self) -> Pixels:
        return self.derive(LeafView._drawn)[1]  # type: ignore[arg-type]

    @property
    def mask(self) -> Pixels:
        return self.derive(LeafView._drawn)[2]  # type: ignore[arg-type]

    @property
    def outline(self) -> Floats:
        return self.derive(LeafView._placed)  # type: ignore[arg-type]

    def _placed(self) -> Floats:
        return moved(self._pose.outline, self._zoom, (self.width - 1) / 2, (self.height - 1) / 2)

    def _drawn(self) -> tuple[Pixels, Pixels, Pixels]:
        blade, pose = self._blade, self._pose
        across, down = pose.cosine / self._zoom, pose.sine / self._zoom
        x = pose.x - across * (self.width - 1) / 2 + down * (self.height - 1) / 2
        y = pose.y - down * (self.width - 1) / 2 - across * (self.height - 1) / 2
        halvings = 0  # reduce first, against aliasing
        while (
            self._zoom * (1 << halvings) < _MOST_REDUCED
            and min(blade.pixels.shape[:2]) >> halvings >= 4
        ):
            halvings += 1
        pixels = self._reduced(halvings) if halvings else blade.pixels
        words, left, top = packed(pixels, blade.contrast, blade.left, blade.top, halvings)
        share = 0.5**halvings
        corner = (
            (x + blade.left + 0.5) * share - 0.5 - left,
            (y + blade.top + 0.5) * share - 0.5 - top,
        )
        size, step = (self.width, self.height), (across * share, down * share)
        return warped(words, self.outline, size, corner, step, int(_GAP * blade.level))


@kernel
def moved(points: Floats, zoom: float, x: float, y: float) -> Floats:
    out = np.empty_like(points)
    for index in range(len(points)):
        out[index, 0], out[index, 1] = points[index, 0] * zoom + x, points[index, 1] * zoom + y
    return out


@kernel
def find_pose(
    outline: Floats, stalked: bool
) -> tuple[Floats, float, float, float, float, float, float]:
    x, y, cosine, sine = principal_axis(outline)
    turned = np.empty_like(outline)
    for index in range(len(outline)):
        across, down = outline[index, 0] - x, outline[index, 1] - y
        turned[index, 0] = across * cosine + down * sine
        turned[index, 1] = down * cosine - across * sine
    left, top, right, bottom = bounds(turned)
    middle_x, middle_y = (left + right) / 2, (top + bottom) / 2
    x, y = x + middle_x * cosine - middle_y * sine, y + middle_x * sine + middle_y * cosine
    sign = 1.0 if middle_x >= 0 else -1.0
    base = (turned[0, 0] + turned[-1, 0]) / 2 - middle_x
    if stalked and abs(base) > 0.1 * (right - left):
        sign = 1.0 if base < 0 else -1.0
    # Starting at the far end makes the points the same however the leaf lay.
    start = 0
    for index in range(len(turned)):
        if sign * turned[index, 0] > sign * turned[start, 0]:
            start = index
    posed = np.empty_like(turned)
    for index in range(len(turned)):
        source = start + index - len(turned)
        posed[index, 0] = sign * (turned[source, 0] - middle_x)
        posed[index, 1] = sign * (turned[source, 1] - middle_y)
    spaced = evenly_spaced(posed, OUTLINE_POINTS)
    return spaced, right - left, bottom - top, x, y, sign * cosine, sign * sine
