"""A leaf's blade: its measures, and views of it along the x axis with its base on the left."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.histogram import quantile
from edgeid.imaging.kernel import gap, kernel
from edgeid.imaging.leaf.polygon import bounds, evenly_spaced, principal_axis
from edgeid.imaging.leaf.warp import packed, warped
from edgeid.imaging.view import View

OUTLINE_POINTS = 512

_MARGIN = 3  # pixels around the blade, so that an extractor's window fits
_NARROWEST = 0.125  # a needle is given a view at least this share of its length across
_MOST_REDUCED = 0.6  # by interpolating
_GAP = 0.6  # of the contrast at the outline; below it, the paper shows through
_OFF_CENTRE = 0.1  # of the length; a stalk that joins farther from the middle marks the base

_PLACES = 96  # along the outline, at which its sharpness is read
_NEAR, _FAR = 0.01, 4  # across it: a share of the leaf's size, and then this many times that
_AT_FRAME = 0.1  # pixels
_FAINT, _CLEAR_STEPS = 0.2, 0.75  # a gap has under a fifth of the upper quartile's step; by eye
_CLOSE = 1.5  # pixels to either side
_SAMPLES = 600  # of a map, for the blade's brightness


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
    """A blade's outline in the standard pose, and where that lies in the blade's own pixels."""

    outline: Floats  # evenly spaced and turned, with its box's middle at the origin
    length: float
    breadth: float
    x: float  # that middle, in the blade's pixels
    y: float
    cosine: float
    sine: float


class LeafView(View):
    """A blade in the standard pose. Its box has about `pixel_count` pixels, whatever its size."""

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
    """Return the fields of a `Pose`. The outline of a `stalked` leaf ends where its stalk was."""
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
    if stalked and abs(base) > _OFF_CENTRE * (right - left):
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


@kernel
def edge_measures(
    outline: Floats,
    stalk: float,
    contrast: Pixels,
    level: float,
    pixels: Pixels,
    left: int,
    top: int,
) -> tuple[float, float, float, float, float]:
    """Return brightness, contrast, sharpness and the share cut off, as in `Measures`, and the gaps.

    Sharpness is the share of the step from paper to leaf that is made within 1% of the leaf's
    size from the outline, so it does not depend on the picture's size. The gaps are the share
    of the outline across which there is hardly a step.
    """
    height, width, _ = pixels.shape
    x0, y0, x1, y1 = bounds(outline)
    near = max(_NEAR * max(x1 - x0, y1 - y0), 1.0)
    fine = coarse = count = cut = 0.0
    steps, whole_steps = np.zeros(256, np.int32), np.zeros(256, np.int32)  # tallies, off the frame
    for index in range(0, len(outline), 1 + len(outline) // _PLACES):
        x, y = outline[index - 2, 0] + left, outline[index - 2, 1] + top
        across = outline[index, 1] - outline[index - 4, 1]
        down = outline[index - 4, 0] - outline[index, 0]
        reach = near / max(np.sqrt(across * across + down * down), 1e-6)
        across, down = across * reach, down * reach
        step = _step(pixels, x, y, across, down)
        fine += step
        whole = max(step, _step(pixels, x, y, _FAR * across, _FAR * down))
        coarse += whole
        if min(x, y, width - 1 - x, height - 1 - y) < _AT_FRAME:
            cut += 1
        else:  # both begin only just inside, so as not to pass over a needle or a thin false rim
            close = _step(pixels, x, y, _CLOSE * across / near, _CLOSE * down / near)
            outward = _step(pixels, x + 0.75 * across, y + 0.75 * down, 1.25 * across, 1.25 * down)
            steps[int(max(close, outward))] += 1
            whole_steps[int(max(whole, outward))] += 1
        count += 1
    brightness = _brightness(contrast, level, pixels, left, top)
    gaps = steps[: math.ceil(_FAINT * quantile(whole_steps, _CLEAR_STEPS))].sum()
    return brightness, coarse / count, fine / max(coarse, 1.0), cut / count, gaps / count


@kernel
def _step(pixels: Pixels, x: float, y: float, across: float, down: float) -> float:
    """Return the largest difference in any channel between the two sides of a point."""
    height, width, channels = pixels.shape
    x0, y0 = _nearest_pixel(x - across, width), _nearest_pixel(y - down, height)
    x1, y1 = _nearest_pixel(x + across, width), _nearest_pixel(y + down, height)
    step = 0.0
    for channel in range(channels):
        step = max(step, float(gap(pixels[y0, x0, channel], pixels[y1, x1, channel])))
    return step


@kernel
def _nearest_pixel(place: float, size: int) -> int:
    return min(max(int(place + 0.5), 0), size - 1)


@kernel
def _brightness(contrast: Pixels, level: float, pixels: Pixels, left: int, top: int) -> float:
    channels = pixels.shape[2]
    stride = 1 + int(np.sqrt(contrast.size / _SAMPLES))
    total = count = 0.0
    for y in range(1, len(contrast), stride):
        for x in range(1 + y // stride % stride, contrast.shape[1], stride):
            if contrast[y, x] > level:
                pixel = pixels[y + top, x + left]
                total += 0.299 * pixel[0] + 0.587 * pixel[channels // 2] + 0.114 * pixel[-1]
                count += 1
    return total / max(count, 1.0)
