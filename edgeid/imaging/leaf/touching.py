"""Tells things that touch, such as two leaves or a leaf and a ruler, from a lobed or compound leaf.

Where two things touch, their outline has a neck that is much narrower than any within either. The
lobes or leaflets of one leaf have several necks that are alike.

A neck's narrowness is its width over the square root of the smaller side's area. The thresholds
were chosen on real training leaves, alone and laid together as `benchmarks.measures` does.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from edgeid.imaging.arrays import Floats, Ints, Pixels
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf.polygon import evenly_spaced, polygon_area, principal_axis, side_lengths
from edgeid.imaging.leaf.stalk import without_stalk

_POINTS, _REACH = 128, 3  # along an outline, and to either side of a point for its turn
_BLOCK = 32  # points that a vectorised loop takes at once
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

Ends = tuple[int, int]  # the points of an outline between which its neck lies


class Shape:
    """An outline with its neck. Each neck is looked for once, however many checks ask for it."""

    def __init__(self, outline: Floats) -> None:
        self.outline = outline
        self.narrowness, self.area, self.is_rectangle, self.ends = _read(outline)

    @cached_property
    def sides(self) -> "tuple[Shape, Shape]":
        """The larger and the smaller side of the neck."""
        outline, (first, last) = self.outline, self.ends
        one = Shape(outline[first : last + 1])
        other = Shape(np.concatenate([outline[last:], outline[: first + 1]]))
        return (one, other) if one.area > other.area else (other, one)

    def has_neck(self, widest: float) -> bool:
        """Say whether the neck is so narrow, and both sides have enough pixels to have a shape."""
        return self.narrowness < widest and self.sides[1].area >= _BROAD_PIXELS**2

    @cached_property
    def is_within_a_leaf(self) -> bool:
        """Whether the neck is a needle's, or lies close to another, as where leaflets meet."""
        near = _APART * math.sqrt(self.sides[1].area)
        others = (side for side in self.sides if side.has_neck(_NARROW))
        joint = any(abs(other.middle() - self.middle()) < near for other in others)
        return joint or all(map(_is_needle, self.sides))

    def middle(self) -> complex:
        """Return the middle of the neck."""
        return sum(complex(*self.outline[end].tolist()) for end in self.ends) / 2


def parted(shape: Shape) -> list[Floats]:
    """Return the leaves that clearly touch in a shape, largest first. One leaf gives none."""
    parts = _parts(shape)
    leaves = [part.outline for part in parts if len(parts) > 1 and not part.is_rectangle]
    return sorted(leaves, key=polygon_area, reverse=True)


def may_be_several(shape: Shape) -> bool:
    """Say whether a shape seems to hold things that overlap too far to be parted."""
    if not shape.has_neck(_WIDE):
        return False
    larger, smaller = shape.sides
    if larger.is_rectangle or smaller.is_rectangle:
        return True
    if shape.narrowness > _PERHAPS * larger.narrowness or shape.is_within_a_leaf:
        return False
    if shape.narrowness < _SURELY * min(larger.narrowness, smaller.narrowness, 1):
        return True
    sides = _bare(larger.outline), _bare(smaller.outline)
    if _are_lobes(shape.outline, shape.ends, *sides):
        return False
    solid = _solidity(sides[1])  # a hull is costly, so the smaller side's comes first
    solid = min(solid, _solidity(sides[0])) if solid > _SOLID else solid
    if solid > _SOLID and solid - _solidity(shape.outline) > _NOTCHED * shape.narrowness:
        return True
    return _is_lopsided(shape.outline, sides, _LOPSIDED)


def _parts(shape: Shape) -> list[Shape]:
    if not shape.has_neck(_NARROW):
        return [shape]
    larger, smaller = shape.sides
    ruler = larger.is_rectangle or smaller.is_rectangle
    if not ruler and shape.is_within_a_leaf:
        return [shape]
    parts = _parts(larger) + _parts(smaller)
    if not ruler and shape.narrowness > _CLEARLY * min(part.narrowness for part in parts):
        return [shape]
    blades = [_bare(part.outline) for part in parts]
    # A lobed part may be the rest of a leaf, from which only one leaflet or lobe stands free.
    leaflet = smaller.area < _LEAFLET * shape.area
    clear = ruler or all(_solidity(blade) > _SOLID for blade in blades)
    if clear or (not leaflet and _is_lopsided(shape.outline, blades, _LOPSIDED_LOBED)):
        return [Shape(blade) for blade in blades]
    return [shape]


@kernel
def _read(outline: Floats) -> tuple[float, float, bool, Ends]:
    """Return a shape's narrowness and area, whether it is a rectangle, and its neck's two ends."""
    points, ends = evenly_spaced(outline, _POINTS), (0, 0)
    narrowness, first, last = _narrowest(points)
    if narrowness < _WIDE:  # nothing is ever cut at a wider neck
        along = side_lengths(outline).cumsum()
        step = along[-1] / _POINTS
        ends = int(np.searchsorted(along, first * step)), int(np.searchsorted(along, last * step))
    return narrowness, polygon_area(outline), _is_rectangle(points), ends


@kernel
def _narrowest(points: Floats) -> tuple[float, int, int]:
    """Return the narrowest neck's narrowness, and the points at its two ends."""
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
        narrower, start = 0, np.uint64(one - one % _BLOCK)
        for other in range(start, np.uint64(_POINTS)):  # without a branch, so that it vectorises
            closing = np.float32(0.5) * (x[other] * y[one] - x[one] * y[other])
            area = swept[other] - swept[one] + closing
            area, across, down = min(area, whole - area), x[one] - x[other], y[one] - y[other]
            squared = (across * across + down * down) / area
            allowed = (other > one) & (area > least) & (squared < min(widest[one], widest[other]))
            squares[other] = squared if allowed else np.float32(_NO_NECK**2)
            narrower |= squares[other] < best
        for other in range(one, _POINTS if narrower else 0):
            if squares[other] < best:
                best, first, last = squares[other], one, other
    return float(np.sqrt(best)), first, last


def _bare(side: Floats) -> Floats:
    """Return a side without its own stalk, and without any that it was joined by."""
    blade, stalk = without_stalk(side)
    return without_stalk(blade)[0] if stalk else blade


def _is_needle(shape: Shape) -> bool:
    radius = cv2.minEnclosingCircle(shape.outline)[1]
    return shape.area < max(_BROAD * math.pi * radius**2, _BROAD_PIXELS * 2 * radius)


@kernel
def _is_rectangle(points: Floats) -> bool:
    """Say whether an outline has straight sides and square ends, but for a bump at its joint."""
    x, y, cosine, sine = principal_axis(points)
    length, on_sides = 0.0, 0
    for at in range(_POINTS):
        length = max(length, abs((points[at, 0] - x) * cosine + (points[at, 1] - y) * sine))
    breadth = polygon_area(points) / (4 * length)  # both from the middle
    for at in range(_POINTS):
        right, down = points[at, 0] - x, points[at, 1] - y
        along, across = abs(right * cosine + down * sine), abs(down * cosine - right * sine)
        on_sides += abs(max(along - length, across - breadth)) < _STRAY * breadth
    return breadth > _BROAD_PIXELS / 2 and on_sides > _ON_SIDES * _POINTS


@kernel
def _are_lobes(outline: Floats, ends: Ends, one: Floats, other: Floats) -> bool:
    """Say whether one side stands upright on the other, as the middle one of three lobes does."""
    across, down = outline[ends[1]] - outline[ends[0]]
    axes, width = (principal_axis(one), principal_axis(other)), math.hypot(across, down)
    cosines = [abs(across * cosine + down * sine) for _, _, cosine, sine in axes]
    return bool(min(cosines) < _ACROSS * width and max(cosines) > _ALONG * width)


def _solidity(outline: Floats) -> float:
    return polygon_area(outline) / cv2.contourArea(cv2.convexHull(outline))


def _is_lopsided(outline: Floats, parts: Sequence[Floats], margin: float) -> bool:
    """Say whether an outline is less symmetric than its parts, by more than a margin."""
    spare, areas = _asymmetry(outline) - margin, [*map(polygon_area, parts)]
    for part, area in zip(parts, areas, strict=True):
        if spare > 0:  # it only falls, so most leaves are spared their parts' drawings
            spare -= _asymmetry(part) * area / sum(areas)
    return spare > 0


def _asymmetry(outline: Floats) -> float:
    """Return the share of a shape that its best mirror image does not cover."""
    drawing = np.zeros((2 * _RADIUS + 1, 2 * _RADIUS + 1), np.uint8)
    cv2.fillPoly(drawing, [_in_drawing(outline)], (255,), cv2.LINE_AA, 4)
    flags = cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    polar = cv2.warpPolar(drawing, (_RINGS, _RAYS), (_RADIUS, _RADIUS), _RADIUS, flags)
    return 1 - _best_overlap(np.asarray(polar, np.uint8))


@kernel
def _in_drawing(outline: Floats) -> Ints:
    """Return an outline centred in the drawing and filling it, in sixteenths of a pixel."""
    centred = outline - np.array(principal_axis(outline)[:2])
    scale = _RADIUS / np.sqrt((centred[:, 0] ** 2 + centred[:, 1] ** 2).max())
    return np.asarray(np.rint(16 * (centred * scale + _RADIUS)), np.int32)


@kernel
def _best_overlap(polar: Pixels) -> float:
    """Return the largest share of `[rays, rings]` that its mirror image about any axis covers."""
    weights = np.arange(1, 2 * _RINGS, 2)  # an outer ring has more area
    weighted, mirrored = (polar * weights).astype(np.int16).ravel(), polar[::-1].ravel()
    twice, best = np.concatenate((mirrored, mirrored)), 0
    for axis in range(_RAYS):
        turned, overlap = twice[axis * _RINGS :], np.int32(0)  # a full drawing gives 1.6e9
        for at in range(_RAYS * _RINGS):
            overlap = np.int32(overlap + weighted[at] * turned[at])
        best = max(best, int(overlap))
    return float(best / (polar * weights * polar).sum())
