"""Takes the stalk off an outline: the longest part that is thin and does not taper."""

import numpy as np

from edgeid.imaging.arrays import Floats, Ints
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf_polygon import evenly_spaced, polygon_area, side_lengths

_POINTS = 512
_STUB = 1.2
_THIN = 0.45  # of the leaf's thickness, which is twice its area over its perimeter


@kernel
def without_stalk(outline: Floats) -> tuple[Floats, float]:
    """Return the blade's outline, and the length of the stalk that was taken off."""
    lengths = side_lengths(outline)
    perimeter, area = lengths.sum(), polygon_area(outline)
    step = perimeter / _POINTS
    points = evenly_spaced(outline, _POINTS)
    thickness = 2 * area / perimeter
    widest = _THIN * thickness + 0.5 * step
    widths, places = np.empty(_POINTS), np.empty((_POINTS, 2), np.int64)
    best, first, last = 0.0, 0, 0
    for tip in range(_POINTS):
        if _gap(points, tip - 4, tip + 4) > min(widest + step, 6.6 * step):
            continue
        count = _walk(points, tip, widest, widths, places)
        if count < 4:
            continue
        # The blade begins where the stalk, which may be swollen at its foot, has doubled in width.
        usual = widths[count // 2]
        while widths[count - 1] > 1.8 * usual + 0.3 * step:
            count -= 1
        back, on = places[count - 1, 0], places[count - 1, 1]
        length = (on - back) * step / 2
        width = _enclosed(points, back, on) / length
        tapers = widths[3 * count // 4] > 1.6 * widths[count // 4] + 0.1 * step
        # The stouter a part is, the longer it must be not to be taken for a lobe.
        slender = length > (_STUB + 10 * width / thickness) * width and width < 0.6 * thickness
        if slender and not tapers and length / usual > best:
            best, first, last = length / usual, on, back + _POINTS
    if not best or last - first < _POINTS // 4:
        return outline, 0.0
    blade = _between(outline, lengths, first * step, last * step)
    if len(blade) < 8 or polygon_area(blade) < 0.6 * area:
        return outline, 0.0
    return blade, (_POINTS - last + first) * step / 2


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
def _walk(points: Floats, tip: int, widest: float, widths: Floats, places: Ints) -> int:
    """Go down both sides from a tip, keeping abreast, until they part. Return the steps taken."""
    back, on, count = tip - 1, tip + 1, 0
    before, after = (tip - 2) & (_POINTS - 1), (tip + 2) & (_POINTS - 1)
    turn = (points[tip, 0] - points[before, 0]) * (points[after, 1] - points[tip, 1])
    turn -= (points[tip, 1] - points[before, 1]) * (points[after, 0] - points[tip, 0])
    if turn < 0:  # the bottom of a slit
        return 0
    while on - back < _POINTS - 2:
        both = _gap(points, back - 1, on + 1)
        one, other = _gap(points, back - 2, on + 1), _gap(points, back - 1, on + 2)
        width = min(both, one, other)
        if width > widest:
            break
        back -= 2 if width == one else 1
        on += 2 if width == other and width != one else 1
        widths[count], places[count, 0], places[count, 1] = width, back, on
        count += 1
    return count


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
