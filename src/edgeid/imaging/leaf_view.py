"""A leaf's blade in a standard pose: lying along the x axis, with its broader end on the left."""

import math
from typing import NamedTuple

import numpy as np

from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf_polygon import bounds, evenly_spaced, principal_axis
from edgeid.imaging.resize import halve
from edgeid.imaging.view import View

OUTLINE_POINTS = 512

_MARGIN = 3  # pixels around the blade, so that an extractor's window fits
_NARROWEST = 0.125  # a needle is given a view at least this share of its length across
_PALE = 185  # a leaf paler than this lies on black, and any other on white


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

    def __init__(self, blade: Blade, pose: Pose, pixel_count: float) -> None:
        box = pose.length * max(pose.breadth, _NARROWEST * pose.length)
        self._zoom = math.sqrt(pixel_count / box)
        super().__init__(
            int(pose.length * self._zoom) + 1 + 2 * _MARGIN,
            int(pose.breadth * self._zoom) + 1 + 2 * _MARGIN,
        )
        self._blade, self._pose = blade, pose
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
        mask = _filled(self.outline, self.width, self.height)
        _open_gaps(mask, blade.contrast, int(0.6 * blade.level), x, y, across, down)
        pixels, x, y = blade.pixels, x + blade.left, y + blade.top
        if self._zoom < 0.6:  # reduce first, against aliasing
            left, top = max(blade.left, 0), max(blade.top, 0)
            height, width = blade.contrast.shape
            pixels = np.ascontiguousarray(pixels[top : top + height, left : left + width])
            x, y = x - left, y - top
            while across * across + down * down > 1 / 0.36 and min(pixels.shape[:2]) >= 4:
                pixels = np.atleast_3d(halve(pixels if pixels.shape[2] == 3 else pixels[:, :, 0]))
                x, y, across, down = (x - 0.5) / 2, (y - 0.5) / 2, across / 2, down / 2
        return (*_sampled(pixels, mask, x, y, across, down), mask)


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


@kernel
def _filled(outline: Floats, width: int, height: int) -> Pixels:
    """Return 255 at the pixels whose centres lie inside the outline."""
    mask = np.zeros((height, width), np.uint8)
    for index in range(len(outline)):
        x0, y0, x1, y1 = (
            outline[index - 1, 0],
            outline[index - 1, 1],
            outline[index, 0],
            outline[index, 1],
        )
        for y in range(int(min(y0, y1)) + 1, int(max(y0, y1)) + 1):
            mask[y, int(x0 + (x1 - x0) * (y - y0) / (y1 - y0)) + 1] ^= 255
    for row in mask:
        inside = np.uint8(0)
        for x in range(width):
            inside ^= row[x]
            row[x] = inside
    return mask


@kernel
def _open_gaps(
    mask: Pixels, contrast: Pixels, least: int, x0: float, y0: float, across: float, down: float
) -> None:
    """Clear the mask where paper shows through a hole, or between leaflets."""
    height, width = contrast.shape
    for y in range(len(mask)):
        row, left, top = mask[y], x0 - down * y + 0.5, y0 + across * y + 0.5
        for x in range(len(row)):
            if row[x]:
                column = np.uint32(min(max(int(left + across * x), 0), width - 1))
                line = np.uint32(min(max(int(top + down * x), 0), height - 1))
                if contrast[line, column] < least:
                    row[x] = 0


@kernel
def _sampled(
    pixels: Pixels, mask: Pixels, x0: float, y0: float, across: float, down: float
) -> tuple[Pixels, Pixels]:
    """Return RGB and grey, interpolated in fixed point inside the mask and plain around it."""
    height, width, channels = pixels.shape
    source = pixels.ravel()
    rgb, gray = np.empty((*mask.shape, 3), np.uint8), np.empty_like(mask)
    step_x, step_y = int(across * 65536), int(down * 65536)
    last_x, last_y = ((width - 1) << 16) - 1, ((height - 1) << 16) - 1
    right, below = np.uint64(channels), np.uint64(width * channels)
    total = count = 0
    for y in range(len(mask)):
        left, top = int((x0 - down * y) * 65536), int((y0 + across * y) * 65536)
        inside, colours, grays = mask[y], rgb[y].ravel(), gray[y]
        for x in range(len(inside)):
            if not inside[x]:
                continue
            u, v = min(max(left + step_x * x, 0), last_x), min(max(top + step_y * x, 0), last_y)
            at = np.uint64(((v >> 16) * width + (u >> 16)) * channels)
            u, v = u >> 8 & 255, v >> 8 & 255
            red = green = blue = _mix(source, at, right, below, u, v)
            if channels == 3:
                green = _mix(source, at + np.uint64(1), right, below, u, v)
                blue = _mix(source, at + np.uint64(2), right, below, u, v)
            colours[3 * x], colours[3 * x + 1], colours[3 * x + 2] = red, green, blue
            grays[x] = light = (77 * red + 150 * green + 29 * blue + 128) >> 8
            total += light
            count += 1
    plain = np.uint8(0 if total > _PALE * count else 255)
    inside, colours, grays = mask.ravel(), rgb.ravel(), gray.ravel()
    for x in range(len(inside)):
        keep, fill = inside[x], plain & ~inside[x]
        grays[x] = grays[x] & keep | fill
        for channel in range(3):
            colours[3 * x + channel] = colours[3 * x + channel] & keep | fill
    return rgb, gray


@kernel
def _mix(source: Pixels, at: np.uint64, right: np.uint64, below: np.uint64, u: int, v: int) -> int:
    upper = np.int64(source[at]) * (256 - u) + np.int64(source[at + right]) * u
    lower = np.int64(source[at + below]) * (256 - u) + np.int64(source[at + below + right]) * u
    return int((upper * (256 - v) + lower * v + 32768) >> 16)
