"""Takes the stalk off an outline: the longest part that is thin and does not taper."""

import numpy as np

from edgeid.imaging.arrays import Floats
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf.polygon import evenly_spaced, polygon_area, side_lengths

_POINTS = 512
_STUB = 1.2  # a thin part this many times as long as it is wide is a stalk
_EVEN = 0.72  # mean width over the width at the neck: 1 for a stalk, 0.5 for a pointed tip
_FLARE = 1.5  # the blade begins where the stalk has grown this much wider than its neck
_SHORTEST = 0.1  # of the thickness too; anything shorter is a tooth
_THIN = 0.45  # of the leaf's thickness, which is twice its area over its perimeter
_WIDEST = 0.6  # likewise, for a stalk's mean width
_LOBE = 10  # the stouter a part is, the longer it must be not to be taken for a lobe
_LEAST_BLADE, _LEAST_POINTS = 0.6, 8  # what must be left: a share of the area, and points
_LEAST_OUTLINE = _POINTS // 4
# A tip is looked for over a few points, and over a share of the widest stalk.
_THIN_REACH, _STOUT_REACH, _STOUT_SHARE = 4, 6, 0.6
_TURNED_BACK = 1.6  # the gap across a tip, in reaches; a straight line has 2
_LEAST_WIDTH = 0.3  # of the step between points


@kernel
def without_stalk(outline: Floats) -> tuple[Floats, float]:
    """Return the blade's outline, and the length of the stalk that was taken off."""
    lengths = side_lengths(outline)
    perimeter, area = lengths.sum(), polygon_area(outline)
    step = perimeter / _POINTS
    points = evenly_spaced(outline, _POINTS)
    thickness = 2 * area / perimeter
    widest = _THIN * thickness + 0.5 * step
    best, first, last, longest = 0.0, 0, 0, 0.0
    for tip in _tips(points, step, widest):
        back, on, length, width = _walk(points, tip, widest, step)
        slender = length > (_STUB + _LOBE * width / thickness) * width
        sized = width < _WIDEST * thickness and length > _SHORTEST * thickness
        if slender and sized and length * length / width > best:
            best, first, last, longest = length * length / width, on, back + _POINTS, length
    if not best or last - first < _LEAST_OUTLINE:
        return outline, 0.0
    blade = _between(outline, lengths, first * step, last * step)
    if len(blade) < _LEAST_POINTS or polygon_area(blade) < _LEAST_BLADE * area:
        return outline, 0.0
    return blade, longest


@kernel
def _tips(points: Floats, step: float, widest: float) -> list[int]:
    """Return the points at which the outline turns back on itself, for a thin or a stout stalk."""
    tips, gaps = [], np.empty(_POINTS, np.float32)
    for reach in (_THIN_REACH, max(int(_STOUT_SHARE * widest / step), _STOUT_REACH)):
        for tip in range(_POINTS):
            gaps[tip] = _gap(points, tip - reach, tip + reach)
        limit = min(widest + step, _TURNED_BACK * reach * step)
        for tip in range(_POINTS):
            beside = min(gaps[tip - 1], gaps[tip + 1 - _POINTS])
            sharpest = gaps[tip] < limit and gaps[tip] <= beside
            if sharpest and _enclosed(points, tip - reach, tip + reach):  # a slit encloses nothing
                tips.append(tip)
    return tips


@kernel
def _enclosed(points: Floats, first: int, last: int) -> float:
    """Return the area between a run of points and the chord that closes it."""
    total, before = 0.0, last & (_POINTS - 1)
    for index in range(first, last + 1):
        at = index & (_POINTS - 1)
        total += float(points[before, 0]) * points[at, 1] - float(points[at, 0]) * points[before, 1]
        before = at
    return max(total / 2, 0.0)


@kernel
def _gap(points: Floats, first: int, second: int) -> float:
    one, other = first & (_POINTS - 1), second & (_POINTS - 1)
    across, down = points[one, 0] - points[other, 0], points[one, 1] - points[other, 1]
    return float(np.sqrt(across * across + down * down))


@kernel
def _walk(points: Floats, tip: int, widest: float, step: float) -> tuple[int, int, float, float]:
    """Go down both sides from a tip, keeping abreast, until they part.

    Return the two points at which a stalk would end, its length (0 if it tapers), and its width.
    """
    back, on, length, area, width = tip, tip, 0.0, 0.0, 0.0
    x, y = points[tip, 0], points[tip, 1]
    found, slimmest, neck = (tip, tip, 0.0), 0.0, 0.0
    while on - back < _POINTS - 4:
        both = _gap(points, back - 1, on + 1)
        one, other = _gap(points, back - 2, on + 1), _gap(points, back - 1, on + 2)
        before, width = width, min(both, one, other)
        if width > widest:
            break
        back -= 2 if width == one else 1
        on += 2 if width == other and width != one else 1
        left, right = back & (_POINTS - 1), on & (_POINTS - 1)
        next_x = np.float32(0.5) * (points[left, 0] + points[right, 0])
        next_y = np.float32(0.5) * (points[left, 1] + points[right, 1])
        ahead = np.sqrt((next_x - x) * (next_x - x) + (next_y - y) * (next_y - y))
        x, y, length, area = next_x, next_y, length + ahead, area + ahead * (width + before) / 2
        usual = max(width, area / (length + 1e-6)) + _LEAST_WIDTH * step
        if length > slimmest * usual and area > _EVEN * length * width:
            slimmest, neck = length / usual, usual
        if width < _FLARE * neck:
            found = back, on, length
    back, on, length = found
    width = _enclosed(points, back, on) / max(length, 1e-6)
    return back, on, length, max(width, _LEAST_WIDTH * step)


@kernel
def _between(outline: Floats, lengths: Floats, start: float, end: float) -> Floats:
    """Return the points between two distances along the outline, which may pass its beginning."""
    kept = np.empty_like(outline)
    count, along, index = 0, 0.0, 0
    while along <= end and count < len(outline):
        if along >= start:
            kept[count, 0], kept[count, 1] = outline[index, 0], outline[index, 1]
            count += 1
        along += lengths[index]
        index = index + 1 if index + 1 < len(outline) else 0
    return kept[:count]
