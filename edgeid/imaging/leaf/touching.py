"""Tells things that touch, such as two leaves or a leaf and a ruler, from a lobed or compound leaf.

Where two things touch, their outline has a neck that is much narrower than any within either. The
lobes or leaflets of one leaf have several necks that are alike.

A neck's narrowness is its width over the square root of the smaller side's area. The thresholds
were chosen on real training leaves, alone and laid together as `benchmarks.measures` does.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from edgeid.imaging.arrays import Floats
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf.polygon import evenly_spaced, polygon_area, principal_axis, side_lengths
from edgeid.imaging.leaf.stalk import without_stalk

_POINTS, _REACH = 128, 3  # along an outline, and to either side of a point for its turn
_NOTCH = 0.4  # the tangent of the inward turn at both ends of a neck, unless it is very narrow
_LEAST_SIDE = 0.08  # of the area
_VERY_NARROW, _NARROW, _WIDE, _NO_NECK = 0.3, 0.4, 1.1, 2.0
# A neck's narrowness over that of the narrowest within its sides. Below these, a leaf is not
# measured whatever its shape, is parted if its shape agrees, and is looked at more closely.
_SURELY, _CLEARLY, _PERHAPS = 0.2, 0.35, 0.65
_APART = 0.8  # necks nearer than this, in roots of a part's area, are where leaflets join
_BROAD, _BROAD_PIXELS = 0.1, 6  # a needle fills less of the circle around it, or is narrower
_ON_SIDES, _STRAY = 0.8, 0.1  # of a ruler's outline lies on its box, within this share of it
_ACROSS, _ALONG = 0.35, 0.94  # cosines, for 20 degrees either way
_LEAFLET = 0.28  # of the area; a smaller side may be the one free leaflet of a palmate leaf
_SOLID = 0.88  # of its hull, which a blade without lobes fills
_NOTCHED = 0.07  # how much less of its hull the whole must fill, for each unit of narrowness
# Shares of the area by which the whole must be less symmetric than its sides.
_LOPSIDED, _LOPSIDED_LOBED = 0.04, 0.02  # at a wide neck, and at a narrow one
_RADIUS, _RINGS, _RAYS = 24, 16, 96  # of the drawing in which symmetry is read


class Neck(NamedTuple):
    """The narrowest place of an outline, and the outlines of its two sides."""

    narrowness: float
    middle: Floats
    direction: Floats
    larger: Floats
    smaller: Floats


def parted(outline: Floats) -> list[Floats]:
    """Return the leaves that clearly touch in an outline, largest first. One leaf gives none."""
    parts = _parts(outline)
    leaves = [part for part in parts if len(parts) > 1 and not _is_rectangle(part)]
    return sorted(leaves, key=polygon_area, reverse=True)


def may_be_several(outline: Floats) -> bool:
    """Say whether an outline seems to hold things that overlap too far to be parted."""
    if not (neck := _neck(outline, _WIDE)):
        return False
    if _is_rectangle(neck.smaller) or _is_rectangle(neck.larger):
        return True
    own = _narrowness(neck.larger)
    if neck.narrowness > _PERHAPS * own or _is_within_a_leaf(neck):
        return False
    if neck.narrowness < _SURELY * min(own, _narrowness(neck.smaller), 1):
        return True
    sides = _bare(neck.larger), _bare(neck.smaller)
    if _are_lobes(neck, *sides):
        return False
    solid = min(map(_solidity, sides))
    if solid > _SOLID and solid - _solidity(outline) > _NOTCHED * neck.narrowness:
        return True
    return _lopsidedness(outline, sides) > _LOPSIDED


def _parts(outline: Floats) -> list[Floats]:
    if not (neck := _neck(outline, _NARROW)):
        return [outline]
    ruler = _is_rectangle(neck.larger) or _is_rectangle(neck.smaller)
    if not ruler and _is_within_a_leaf(neck):
        return [outline]
    parts = _parts(neck.larger) + _parts(neck.smaller)
    if not ruler and neck.narrowness > _CLEARLY * min(map(_narrowness, parts)):
        return [outline]
    parts = [_bare(part) for part in parts]
    if ruler or min(map(_solidity, parts)) > _SOLID:
        return parts
    # A lobed part may be the rest of a leaf, from which only one leaflet or lobe stands free.
    leaflet = polygon_area(neck.smaller) < _LEAFLET * polygon_area(outline)
    return [outline] if leaflet or _lopsidedness(outline, parts) < _LOPSIDED_LOBED else parts


def _neck(outline: Floats, widest: float) -> Neck | None:
    narrowness, start, end = _narrowest(outline)
    if narrowness >= widest:
        return None
    first, last = np.searchsorted(side_lengths(outline).cumsum(), (start, end))
    sides = outline[first : last + 1], np.concatenate([outline[last:], outline[: first + 1]])
    smaller, larger = sorted(sides, key=polygon_area)
    if polygon_area(smaller) < _BROAD_PIXELS**2:  # too few pixels to have a shape
        return None
    one, other = outline[first], outline[last]
    return Neck(narrowness, (one + other) / 2, other - one, larger, smaller)


def _narrowness(outline: Floats) -> float:
    return _narrowest(outline)[0]


@kernel
def _narrowest(outline: Floats) -> tuple[float, float, float]:
    """Return the narrowest neck's narrowness, and how far along the outline its two ends lie."""
    points = evenly_spaced(outline, _POINTS)
    x, y = points[:, 0] - points[0, 0], points[:, 1] - points[0, 1]
    swept = np.zeros(_POINTS, np.float32)  # the area from the first point up to each
    widest = np.full(_POINTS, _VERY_NARROW**2, np.float32)
    for at in range(_POINTS):
        before, after = at - _REACH, at + _REACH - _POINTS
        ax, ay, bx, by = x[at] - x[before], y[at] - y[before], x[after] - x[at], y[after] - y[at]
        if ay * bx - ax * by > max(_NOTCH * (ax * bx + ay * by), 0):
            widest[at] = _NO_NECK**2
        swept[at] = swept[at - 1] + (x[at - 1] * y[at] - x[at] * y[at - 1]) / 2
    whole, least = swept[-1], np.float32(_LEAST_SIDE * swept[-1])
    best, first, last = np.float32(_NO_NECK**2), 0, 0
    squares = np.empty(_POINTS, np.float32)
    for one in range(_POINTS):
        for other in range(_POINTS):  # all of them, and without a branch, so that it vectorises
            closing = np.float32(0.5) * (x[other] * y[one] - x[one] * y[other])
            area = swept[other] - swept[one] + closing
            area, across, down = min(area, whole - area), x[one] - x[other], y[one] - y[other]
            squared = (across * across + down * down) / area
            allowed = (other > one) & (area > least) & (squared < min(widest[one], widest[other]))
            squares[other] = squared if allowed else np.float32(_NO_NECK**2)
        narrower = 0
        for other in range(_POINTS):
            narrower += squares[other] < best
        if narrower:
            best, first, last = squares.min(), one, int(squares.argmin())
    step = side_lengths(outline).sum() / _POINTS
    return float(np.sqrt(best)), first * step, last * step


def _bare(side: Floats) -> Floats:
    """Return a side without its own stalk, and without any that it was joined by."""
    return without_stalk(without_stalk(side)[0])[0]


def _is_within_a_leaf(neck: Neck) -> bool:
    """Say whether a neck is a needle's, or lies close to another, as where leaflets meet."""
    sides, near = (neck.larger, neck.smaller), _APART * math.sqrt(polygon_area(neck.smaller))
    others = filter(None, (_neck(side, _NARROW) for side in sides))
    joint = any(math.dist(other.middle, neck.middle) < near for other in others)
    return joint or all(map(_is_needle, sides))


def _is_needle(outline: Floats) -> bool:
    radius = cv2.minEnclosingCircle(outline)[1]
    return polygon_area(outline) < max(_BROAD * math.pi * radius**2, _BROAD_PIXELS * 2 * radius)


@kernel
def _is_rectangle(outline: Floats) -> bool:
    """Say whether an outline has straight sides and square ends, but for a bump at its joint."""
    points = evenly_spaced(outline, _POINTS)
    x, y, cosine, sine = principal_axis(points)
    along = np.abs((points[:, 0] - x) * cosine + (points[:, 1] - y) * sine)
    across = np.abs((points[:, 1] - y) * cosine - (points[:, 0] - x) * sine)
    length = along.max()
    breadth = polygon_area(points) / (4 * length)  # both from the middle
    misses = np.abs(np.maximum(along - length, across - breadth))
    return bool(breadth > _BROAD_PIXELS / 2 and np.mean(misses < _STRAY * breadth) > _ON_SIDES)


def _are_lobes(neck: Neck, *sides: Floats) -> bool:
    """Say whether one side stands upright on the other, as the middle one of three lobes does."""
    cosines = [abs(np.dot(neck.direction, principal_axis(side)[2:])) for side in sides]
    width = math.hypot(*neck.direction)
    return bool(min(cosines) < _ACROSS * width and max(cosines) > _ALONG * width)


def _solidity(outline: Floats) -> float:
    return polygon_area(outline) / cv2.contourArea(cv2.convexHull(outline))


def _lopsidedness(outline: Floats, parts: Sequence[Floats]) -> float:
    """Return how much less symmetric an outline is than its parts."""
    usual = np.average([*map(_asymmetry, parts)], weights=[*map(polygon_area, parts)])
    return _asymmetry(outline) - float(usual)


def _asymmetry(outline: Floats) -> float:
    """Return the share of a shape that its best mirror image does not cover."""
    centred = outline - principal_axis(outline)[:2]
    points = centred * (_RADIUS / np.hypot(*centred.T).max()) + _RADIUS
    drawing = np.zeros((2 * _RADIUS + 1, 2 * _RADIUS + 1), np.uint8)
    cv2.fillPoly(drawing, [np.rint(16 * points).astype(np.int32)], (255,), cv2.LINE_AA, 4)
    flags = cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    polar = cv2.warpPolar(drawing, (_RINGS, _RAYS), (_RADIUS, _RADIUS), _RADIUS, flags)
    rings = polar * np.sqrt(np.arange(_RINGS) + 0.5)  # an outer ring has more area
    # A ring's convolution with itself is its overlap with its mirror image about each axis.
    overlaps = np.fft.irfft(np.square(np.fft.rfft(rings, axis=0)).sum(axis=1))
    return float(1 - overlaps.max() / np.square(rings).sum())
