"""Tells a sheet of paper, or a photo inside the corners that turning added, from a leaf."""

import numpy as np

from edgeid.imaging.arrays import Flags, Floats, Ints
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf.polygon import evenly_spaced

_POINTS = 64
_ON_SIDES = 0.85  # of a sheet's free border lies along the sides of one rectangle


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
    slack = 0.07 * np.sqrt(spanned) if area < 0.98 * spanned else 0.0
    return _share_on_sides(points, free, max(slack, 1.5)) > _ON_SIDES


@kernel
def is_square_cut(outline: Floats) -> bool:
    points = np.ascontiguousarray(outline[::4])
    parallel, square = _headings(points, np.ones(len(points), np.bool_), 2)
    return abs(square) > 0.75 and abs(parallel) < 0.4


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
    square = _headings(points, free, 3)[1]
    if abs(square) < 0.4:
        return 0.0
    turn = np.sqrt(np.sqrt(square.conjugate() / abs(square)))
    along, across = np.empty(_POINTS), np.empty(_POINTS)
    for index in range(_POINTS):
        turned = complex(points[index, 0], points[index, 1]) * turn
        along[index], across[index] = turned.real, turned.imag
    left, right, top, bottom = along.min(), along.max(), across.min(), across.max()
    if min(right - left, bottom - top) < 0.3 * max(right - left, bottom - top):
        return 0.0  # a strap-shaped leaf
    near = count = 0
    for index in range(_POINTS):
        x, y = along[index], across[index]
        near += free[index] and min(x - left, right - x, y - top, bottom - y) < slack
        count += free[index]
    return near / count
