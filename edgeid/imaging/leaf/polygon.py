"""Geometry of closed outlines: float32 `[n, 2]` x, y, clockwise on the screen."""

import numpy as np

from edgeid.imaging.arrays import Floats
from edgeid.imaging.kernel import kernel

_STRETCH, _LEVEL = 16, 0.02  # points, and the slope within which they count as level; set by eye


@kernel
def polygon_area(points: Floats) -> float:
    total = 0.0
    x0, y0 = float(points[-1, 0]), float(points[-1, 1])
    for index in range(len(points)):
        x1, y1 = float(points[index, 0]), float(points[index, 1])
        total += x0 * y1 - x1 * y0
        x0, y0 = x1, y1
    return total / 2


@kernel
def side_lengths(points: Floats) -> Floats:
    """Return the distance from each point to the next."""
    lengths = np.empty(len(points), np.float32)
    for index in range(len(points)):
        after = index + 1 if index + 1 < len(points) else 0
        across, down = points[after, 0] - points[index, 0], points[after, 1] - points[index, 1]
        lengths[index] = np.sqrt(across * across + down * down)
    return lengths


@kernel
def evenly_spaced(points: Floats, count: int) -> Floats:
    lengths = side_lengths(points)
    step = lengths.sum() / count
    spaced = np.empty((count, 2), np.float32)
    side, along = 0, 0.0
    for index in range(count):
        while along > lengths[side] and side < len(points) - 1:
            along -= lengths[side]
            side += 1
        after = side + 1 if side + 1 < len(points) else 0
        share = along / max(lengths[side], 1e-9)
        for axis in range(2):
            spaced[index, axis] = points[side, axis] + share * (
                points[after, axis] - points[side, axis]
            )
        along += step
    return spaced


@kernel
def smoothed(points: Floats) -> Floats:
    """Return each point averaged with its neighbours, which takes out the pixels' staircase."""
    out = np.empty_like(points)
    for index in range(len(points)):
        after = index + 1 if index + 1 < len(points) else 0
        for axis in range(2):
            around = points[index - 1, axis] + points[after, axis]
            out[index, axis] = np.float32(0.5) * points[index, axis] + np.float32(0.25) * around
    return out


@kernel
def principal_axis(points: Floats) -> tuple[float, float, float, float]:
    """Return the enclosed area's centre x and y, and the cosine and sine of its long axis."""
    area = sum_x = sum_y = xx = xy = yy = 0.0
    x0, y0 = float(points[-1, 0]), float(points[-1, 1])
    for index in range(len(points)):
        x1, y1 = float(points[index, 0]), float(points[index, 1])
        cross = x0 * y1 - x1 * y0
        area += cross
        sum_x += cross * (x0 + x1)
        sum_y += cross * (y0 + y1)
        xx += cross * (x0 * x0 + x0 * x1 + x1 * x1)
        yy += cross * (y0 * y0 + y0 * y1 + y1 * y1)
        xy += cross * (2 * x0 * y0 + x0 * y1 + x1 * y0 + 2 * x1 * y1)
        x0, y0 = x1, y1
    area = max(area, 1e-9)
    x, y = sum_x / (3 * area), sum_y / (3 * area)
    wide = (xx - yy) / (6 * area) - x * x + y * y
    slant = xy / (6 * area) - 2 * x * y
    # Half angles by square roots, which every CPU rounds alike.
    doubled = wide / max(np.sqrt(wide * wide + slant * slant), 1e-12)
    cosine, sine = np.sqrt(max(1 + doubled, 0.0) / 2), np.sqrt(max(1 - doubled, 0.0) / 2)
    return x, y, cosine, sine if slant >= 0 else -sine


@kernel
def bounds(points: Floats) -> tuple[float, float, float, float]:
    """Return left, top, right and bottom."""
    left = right = points[0, 0]
    top = bottom = points[0, 1]
    for index in range(len(points)):
        left, right = min(left, points[index, 0]), max(right, points[index, 0])
        top, bottom = min(top, points[index, 1]), max(bottom, points[index, 1])
    return float(left), float(top), float(right), float(bottom)


@kernel
def level_share(points: Floats) -> float:
    """Return the share of an outline that runs level or upright."""
    count = 0
    for index in range(_STRETCH, len(points)):
        across = abs(points[index, 0] - points[index - _STRETCH, 0])
        down = abs(points[index, 1] - points[index - _STRETCH, 1])
        count += min(across, down) < _LEVEL * max(across, down)
    return count / len(points)
