"""Tells a sheet of paper, or a photo inside the corners that turning added, from a leaf."""

import numpy as np

from edgeid.imaging.arrays import Flags, Floats, Ints
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf.polygon import evenly_spaced

_POINTS = 64
_ON_SIDES = 0.85  # of a sheet's free border lies along the sides of one rectangle
_WHOLE = 0.98  # of the area within its border; a region with less has a hole
_SLANT, _LEAST_SLACK = 0.07, 1.5  # how far a border may stray: a share of its size, and pixels
_NARROWEST = 0.3  # breadth over length; a narrower rectangle is a strap-shaped leaf
# Lengths of the means that `_headings` returns.
_SQUARE_SHEET, _SQUARE_CUT, _PARALLEL = 0.4, 0.75, 0.4


@kernel
def row_spans(runs: Ints, region: int, height: int) -> Ints:
    """Return where a region starts and ends in each row; 0 and 0 where it is absent."""
    spans = np.zeros((height, 2), np.int64)
    for run in range(len(runs)):
        if runs[run, 3] == region:
            y = runs[run, 0]
            if not spans[y, 1]:
                spans[y, 0] = runs[run, 1]
            spans[y, 1] = runs[run, 2]
    return spans


@kernel
def is_sheet(spans: Ints, area: float, width: int) -> bool:
    """Say whether a region of this area is a rectangle, as far as the frame shows it."""
    height, top, rows, spanned = len(spans), -1, 0, 0
    for y in range(height):
        if spans[y, 1]:
            top, rows = y if top < 0 else top, rows + 1
            spanned += spans[y, 1] - spans[y, 0]
    border = np.empty((2 * rows, 2), np.float32)
    for row in range(rows):
        border[row, 0], border[-1 - row, 0] = spans[top + row, 1] - 1, spans[top + row, 0]
        border[row, 1] = border[-1 - row, 1] = top + row
    points = evenly_spaced(border, _POINTS)
    free = np.empty(_POINTS, np.bool_)
    for index in range(_POINTS):
        x, y = points[index, 0], points[index, 1]
        free[index] = min(x, y, width - 1 - x, height - 1 - y) > 1
    # Something lies on a region with a hole in it, so that one may be seen at a slant.
    slack = _SLANT * np.sqrt(spanned) if area < _WHOLE * spanned else 0.0
    return _share_on_sides(points, free, max(slack, _LEAST_SLACK)) > _ON_SIDES


@kernel
def is_square_cut(outline: Floats) -> bool:
    """Say whether an outline runs along two directions at right angles, as a label's does."""
    points = np.ascontiguousarray(outline[::4])
    parallel, square = _headings(points, np.ones(len(points), np.bool_), 2)
    return abs(square) > _SQUARE_CUT and abs(parallel) < _PARALLEL


@kernel
def _headings(points: Floats, counted: Flags, reach: int) -> tuple[complex, complex]:
    """Return the means of the chords' directions, as unit numbers squared and to the fourth power.

    The first is long if the chords are parallel, and the second if they are also at right angles.
    """
    parallel = square = 0j
    count = 0
    for index in range(len(points)):
        if counted[index] and counted[index - reach]:
            across = points[index, 0] - points[index - reach, 0]
            down = points[index, 1] - points[index - reach, 1]
            doubled = complex(across, down) * complex(across, down)
            doubled *= 1 / (across * across + down * down + 1e-9)
            parallel, square, count = parallel + doubled, square + doubled * doubled, count + 1
    return parallel / max(count, 1), square / max(count, 1)


@kernel
def _share_on_sides(points: Floats, free: Flags, slack: float) -> float:
    """Return the share of the free points that lie along the sides of one rectangle."""
    square = _headings(points, free, 3)[1]
    if abs(square) < _SQUARE_SHEET:
        return 0.0
    turn = np.sqrt(np.sqrt(square.conjugate() / abs(square)))
    along, across = np.empty(_POINTS), np.empty(_POINTS)
    for index in range(_POINTS):
        turned = complex(points[index, 0], points[index, 1]) * turn
        along[index], across[index] = turned.real, turned.imag
    left, right, top, bottom = along.min(), along.max(), across.min(), across.max()
    if min(right - left, bottom - top) < _NARROWEST * max(right - left, bottom - top):
        return 0.0
    near = count = 0
    for index in range(_POINTS):
        x, y = along[index], across[index]
        near += free[index] and min(x - left, right - x, y - top, bottom - y) < slack
        count += free[index]
    return near / count
