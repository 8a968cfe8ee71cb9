"""Measures a blade to a fraction of a pixel.

The outline that identifying uses may lie a little inside or outside the edge, because the contrast
that it follows is not in proportion to how much of a pixel the leaf covers. The pixels' own values
are, so the edge is read again from them.
"""

import numpy as np

from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf.polygon import bounds, polygon_area, principal_axis, side_lengths
from edgeid.imaging.leaf.view import Blade, moved

# These were chosen on drawn shapes, saved as JPEG.
_PLACES, _PLACES_AT_END = 24, 6  # where the edge is read: all round, and at each end and side
_LEAST_STEP = 30  # levels between leaf and ground; a JPEG's ringing makes less
_MOST_MOVED = 0.2  # of the area
_BULGE = 2.5  # pixels by which a JPEG's colours may push an outline out
_REACH = 3  # pixels to either side, within which an edge passes from ground to leaf
_SIDEWAYS = 0.8  # a cosine; a stalk farther from the long axis belongs to a leaf wider than long


def blade_meets_frame(blade: Blade) -> bool:
    """Say whether the outline passes through any of the picture's outermost pixels."""
    (left, top, right, bottom), (height, width, _) = bounds(blade.outline), blade.pixels.shape
    room = width - 1 - right - blade.left, height - 1 - bottom - blade.top
    return min(left + blade.left, top + blade.top, *room) < 0


@kernel
def map_meets_frame(contrast: Pixels, level: float, pixels: Pixels, left: int, top: int) -> bool:
    """Say whether anything in a leaf's map lies on the frame, as a stalk that leaves it does."""
    height, width, _ = pixels.shape
    for y in (-top, height - 1 - top):
        if 0 <= y < contrast.shape[0] and contrast[y].max() > level:
            return True
    for x in (-left, width - 1 - left):
        if 0 <= x < contrast.shape[1] and contrast[:, x].max() > level:
            return True
    return False


@kernel
def blade_sizes(
    outline: Floats, stalked: bool, pixels: Pixels, left: int, top: int
) -> tuple[float, float, float, float]:
    """Return area, length, width and perimeter. The outline's origin is at `left` and `top`."""
    points = moved(outline, 1.0, float(left), float(top))
    profile = np.empty((2 * _REACH + 1, pixels.shape[2]))
    x, y, cosine, sine = principal_axis(points)
    across, down = (points[0, 0] + points[-1, 0]) / 2 - x, (points[0, 1] + points[-1, 1]) / 2 - y
    reach = np.sqrt(across * across + down * down)
    if stalked and abs(across * cosine + down * sine) < _SIDEWAYS * reach:
        cosine, sine = across / reach, down / reach
    length = width = 0.0
    for sign in (-1, 1):
        length += _farthest(points, sign * cosine, sign * sine, pixels, profile)
        width += _farthest(points, -sign * sine, sign * cosine, pixels, profile)
    outward, perimeter = _usual_distance(points, pixels, profile), float(side_lengths(points).sum())
    area = polygon_area(points)
    if abs(outward) * perimeter > _MOST_MOVED * area:  # too thin for its two edges to be read apart
        outward = 0.0
    return area + outward * perimeter, length, width, perimeter + 2 * np.pi * outward


@kernel
def _farthest(points: Floats, across: float, down: float, pixels: Pixels, profile: Floats) -> float:
    """Return how far the edge reaches in a direction."""
    reaches = np.empty(len(points))
    for index in range(len(points)):
        reaches[index] = points[index, 0] * across + points[index, 1] * down
    last = int(reaches.argmax())
    near = np.flatnonzero(reaches > reaches[last] - _BULGE)
    farthest = -np.inf
    for place in range(_PLACES_AT_END + 1):
        index = int(near[place * len(near) // _PLACES_AT_END]) if place < _PLACES_AT_END else last
        distance = _distance(pixels, points[index, 0], points[index, 1], across, down, profile)
        if not np.isnan(distance):
            farthest = max(farthest, reaches[index] + distance)
        elif index == last:
            farthest = max(farthest, reaches[index])
    return farthest


@kernel
def _usual_distance(points: Floats, pixels: Pixels, profile: Floats) -> float:
    """Return how far outside the outline the edge lies on average, or 0 if that cannot be read."""
    total, count = 0.0, 0
    for place in range(_PLACES):
        index = place * len(points) // _PLACES
        across = points[index, 1] - points[index - 4, 1]
        down = points[index - 4, 0] - points[index, 0]
        unit = 1 / max(np.sqrt(across * across + down * down), 1e-6)
        x, y = points[index - 2, 0], points[index - 2, 1]
        distance = _distance(pixels, x, y, across * unit, down * unit, profile)
        if not np.isnan(distance):
            total, count = total + distance, count + 1
    return total / count if 2 * count > _PLACES else 0.0


@kernel
def _distance(
    pixels: Pixels, x: float, y: float, across: float, down: float, profile: Floats
) -> float:
    """Return how far from a point the edge lies, in a direction out of the leaf.

    It is NaN where there is no single edge, as across a needle. `profile` is room to work in.
    """
    for middle in (0, -_REACH):  # a spur of noise may have taken the point past the edge
        _read(pixels, x + middle * across, y + middle * down, across, down, profile)
        covered = whole = 0.0
        for channel in range(profile.shape[1]):
            leaf, ground = profile[0, channel], profile[-1, channel]
            whole += (leaf - ground) * (leaf - ground)
            for step in range(1, 2 * _REACH):
                covered += (profile[step, channel] - ground) * (leaf - ground)
        distance = covered / whole + 0.5 - _REACH
        if whole > _LEAST_STEP**2 and abs(distance) < _REACH - 0.5:
            return middle + distance
    return np.nan


@kernel
def _read(pixels: Pixels, x: float, y: float, across: float, down: float, profile: Floats) -> None:
    """Interpolate each channel at steps of one pixel, along a line whose middle is at x and y."""
    height, width, channels = pixels.shape
    for step in range(len(profile)):
        u = min(max(x + (step - _REACH) * across, 0.0), width - 1.001)
        v = min(max(y + (step - _REACH) * down, 0.0), height - 1.001)
        left, top, one = np.uint64(u), np.uint64(v), np.uint64(1)
        right, low = u - float(left), v - float(top)
        for at in range(channels):
            upper = (1 - right) * pixels[top, left, at] + right * pixels[top, left + one, at]
            lower = (1 - right) * pixels[top + one, left, at]
            lower += right * pixels[top + one, left + one, at]
            profile[step, at] = upper + low * (lower - upper)
