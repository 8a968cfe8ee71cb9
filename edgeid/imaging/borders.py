"""Finds what surrounds a picture's content: frames, bars, margins, strips and an eyepiece's circle.

The thresholds were chosen on training pictures with drawn borders, as `benchmarks.borders` makes.
"""

from typing import NamedTuple

import numpy as np

from edgeid.imaging.arrays import Box, Flags, Floats, Ints, Pixels, cut_out
from edgeid.imaging.histogram import quantile
from edgeid.imaging.kernel import gap, kernel

_LEAST_SIDE = 8  # pixels

# How far a border's pixels may stray from its colour: a share of how far the content lies from
# that colour, since JPEG's ringing grows with the step, and within bounds in grey levels.
_STRAY_SHARE, _LEAST_STRAY, _MOST_STRAY = 0.3, 6, 24
_PLAIN = 0.9  # the share of a border's line that has its colour
_STEP = 1.5  # most of the line behind a border is this many times farther off than it may stray
_LEAST_STEP = 16  # grey levels
_LETTERING = 0.12  # of the shorter side: the height of text that a border may hold
_SAMPLES = 24  # of a line, for its median
_NESTED = 4  # borders within borders, such as a line inside a margin

_DARK, _LIGHT, _CORNER_STRAY = 48, 224, 12  # grey levels of what lies around a circle
_LEAST_RADIUS = 0.3  # of the shorter side
_ROUND = 0.015  # of the radius: how far a point on the rim may lie from the circle
_LEAST_MISS = 0.8  # pixels; a point may always lie this far
_ROUNDS, _KEPT = 4, 1.2  # of fitting; each keeps the points within this many mean misses
_ON_RIM = 0.7  # the share of the points that must lie so near
_LEAST_POINTS = 0.15  # on the rim, for each row
_SOFTEST = 0.2  # of the radius: the widest blur of a rim
_CLEAR = 0.92  # a blurred rim ends at a ring that is this bright beside one a little farther in


class Circle(NamedTuple):
    """The clear part of an eyepiece's view, in pixels."""

    x: float
    y: float
    radius: float


def find_borders(pixels: Pixels) -> tuple[Box, Circle | None]:
    """Return the box within any borders, and any circle, of `[height, width, channels]`."""
    box = 0, 0, pixels.shape[1], pixels.shape[0]
    if min(box[2:]) < 2 * _LEAST_SIDE:
        return box, None
    for _ in range(_NESTED):
        plain, straight = _border_widths(cut_out(pixels, box))
        # Beside a circle, the plain lines end in no straight step.
        around, box = _shrunk(box, plain), _shrunk(box, straight)
        if not any(straight):
            break
    if circle := _find_circle(cut_out(pixels, around)):
        return around, Circle(circle.x + around[0], circle.y + around[1], circle.radius)
    return box, None


def _shrunk(box: Box, widths: Box) -> Box:
    return box[0] + widths[0], box[1] + widths[1], box[2] - widths[2], box[3] - widths[3]


def _find_circle(pixels: Pixels) -> Circle | None:
    """Return the circle outside which the picture is plain, if there is one."""
    points, ground = _ends_of_corners(pixels)
    if len(points) < _LEAST_POINTS * len(pixels):
        return None
    x, y, radius, near = _fit_circle(points)
    height, width = pixels.shape[:2]
    central = abs(x - width / 2) < width / 4 and abs(y - height / 2) < height / 4
    if central and radius > _LEAST_RADIUS * min(height, width) and near.mean() >= _ON_RIM:
        return _without_blur(pixels, Circle(x, y, radius), points[near], ground)
    return None


def _without_blur(pixels: Pixels, circle: Circle, rim: Floats, ground: Ints) -> Circle:
    """Shrink the circle to where the content has come out of the rim's shade."""
    centre, shares = np.array(circle[:2]), np.linspace(1, 1 - _SOFTEST, 21)
    x, y = np.rint(centre + shares[:, None, None] * (rim - centre)).astype(int).transpose(2, 0, 1)
    rings = np.abs(pixels[y, x] - ground).max(axis=2).mean(axis=1)
    clear = shares[np.argmax(np.r_[rings[:-2] >= _CLEAR * rings[2:], True])]
    return circle._replace(radius=circle.radius * (clear - (1 - clear) / 4) - 0.5)


@kernel
def _border_widths(pixels: Pixels) -> tuple[Box, Box]:
    """Return how many lines are plain at each side, and the same if they end in a straight step."""
    height, width, _ = pixels.shape
    columns = pixels.transpose(1, 0, 2)
    sides = (columns[::1], pixels[::1], columns[::-1], pixels[::-1])  # each with its edge first
    depths, strays = np.zeros(4, np.int64), np.zeros(4, np.int64)
    colours = np.zeros((4, 3), np.int64)
    for side in range(4):
        depths[side], strays[side] = _plain_depth(sides[side], colours[side])
    if min(width - depths[0] - depths[2], height - depths[1] - depths[3]) < _LEAST_SIDE:
        return (0, 0, 0, 0), (0, 0, 0, 0)
    widths = np.zeros(4, np.int64)
    for side in range(4):
        # Paper around a leaf, or a shaded edge, is plain too, but ends in no straight step.
        behind = sides[side][
            min(depths[side] + 1 + min(height, width) // 200, len(sides[side]) - 1)
        ]
        start, end = depths[1 - side % 2], len(behind) - depths[3 - side % 2]
        step = max(_STEP * strays[side], _LEAST_STEP)
        if depths[side] and _median_distance(behind[start:end], colours[side]) > step:
            widths[side] = depths[side]
    plain = depths[0], depths[1], depths[2], depths[3]
    return plain, (widths[0], widths[1], widths[2], widths[3])


@kernel
def _plain_depth(lines: Pixels, colour: Ints) -> tuple[int, int]:
    """Fill in the edge's colour. Return how many lines have it, and how far they may stray."""
    count, length, channels = lines.shape
    middle, last = np.uint64(channels // 2), np.uint64(channels - 1)
    for channel in range(channels):
        colour[channel] = _median(lines[0, :: 1 + length // _SAMPLES, channel])
    stray = int(_STRAY_SHARE * _median_distance(lines[count // 2], colour))
    stray = min(max(stray, _LEAST_STRAY), _MOST_STRAY)
    red, green, blue = np.uint8(colour[0]), np.uint8(colour[middle]), np.uint8(colour[last])
    depth = 0
    for place in range(count):
        if place > depth + (_LETTERING * min(count, length) if depth else 0):
            break
        others, line = 0, lines[place]
        for at in range(length):
            off = gap(line[at, 0], red), gap(line[at, middle], green), gap(line[at, last], blue)
            others += max(off) > stray
        if others <= (1 - _PLAIN) * length:
            depth = place + 1
    return depth, stray


@kernel
def _ends_of_corners(pixels: Pixels) -> tuple[Floats, Ints]:
    """Return x, y at which the corners' plain colour ends in each row, and that colour."""
    height, width, channels = pixels.shape
    corners = (pixels[0, 0], pixels[0, -1], pixels[-1, -1], pixels[-1, 0])
    ground, most = np.zeros(channels, np.int64), 1
    for corner in corners:
        alike = 0
        for other in corners:
            alike += _distance(corner, other) <= _LEAST_STRAY
        if alike > most:
            most = alike
            for channel in range(channels):
                ground[channel] = corner[channel]
    points, count = np.empty((2 * height, 2)), 0
    black_or_white = ground.max() < _DARK or ground.min() > _LIGHT
    if most < 2 or not black_or_white:
        return points[:0], ground
    for y in range(height):
        for start, step in ((0, 1), (width - 1, -1)):
            x = start
            while 0 <= x < width and _distance(pixels[y, x], ground) <= _CORNER_STRAY:
                x += step
            if x != start and 0 <= x < width:
                points[count, 0], points[count, 1] = x, y
                count += 1
    return points[:count], ground


@kernel
def _fit_circle(points: Floats) -> tuple[float, float, float, Flags]:
    """Return x, y and radius by least squares, and which of the points lie on that circle.

    Each round leaves out the worse points of the last: dark patches at the rim, or text beyond it.
    """
    misses, allowed = np.zeros(len(points)), np.inf
    for _ in range(_ROUNDS):
        count = sum_x = sum_y = xx = xy = yy = xz = yz = sum_z = total = 0.0
        for at in range(len(points)):
            if misses[at] <= allowed:
                across, down = points[at, 0], points[at, 1]
                square = across * across + down * down
                count, sum_x, sum_y, sum_z = count + 1, sum_x + across, sum_y + down, sum_z + square
                xx, xy, yy = xx + across * across, xy + across * down, yy + down * down
                xz, yz = xz + across * square, yz + down * square
        mean_x, mean_y = sum_x / count, sum_y / count
        xx, xy, yy = xx - sum_x * mean_x, xy - sum_x * mean_y, yy - sum_y * mean_y
        xz, yz, divisor = xz - sum_z * mean_x, yz - sum_z * mean_y, 2 * (xx * yy - xy * xy)
        x, y = (xz * yy - yz * xy) / divisor, (yz * xx - xz * xy) / divisor
        radius = np.sqrt(sum_z / count + x * (x - 2 * mean_x) + y * (y - 2 * mean_y))
        for at in range(len(points)):
            misses[at] = abs(np.sqrt((points[at, 0] - x) ** 2 + (points[at, 1] - y) ** 2) - radius)
            total += misses[at]
        allowed = _KEPT * total / len(points)
    return x, y, radius, misses < max(_ROUND * radius, _LEAST_MISS)


@kernel
def _distance(pixel: Pixels, colour: Ints | Pixels) -> int:
    """Return the largest difference in any channel."""
    largest = 0
    for channel in range(len(pixel)):
        largest = max(largest, gap(pixel[channel], colour[channel]))
    return largest


@kernel
def _median_distance(line: Pixels, colour: Ints) -> int:
    samples = line[:: 1 + len(line) // _SAMPLES]
    distances = np.empty(len(samples), np.uint8)
    for at in range(len(samples)):
        distances[at] = _distance(samples[at], colour)
    return _median(distances[::1])


@kernel
def _median(levels: Pixels) -> int:
    tally = np.zeros(256, np.int32)
    for level in levels:
        tally[level] += 1
    return quantile(tally, 0.5)
