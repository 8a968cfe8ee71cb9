"""Follows a level of a map between its pixels, which gives outlines finer than a pixel."""

import numpy as np

from edgeid.imaging.arrays import Floats, Ints, Pixels
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf.colours import without_ridges
from edgeid.imaging.leaf.polygon import polygon_area

_LEAST_PIECE = 0.03  # of the largest piece's area
_OWN_LEAF = 0.25  # likewise
_MOST_PIECES = 40
_LONGEST = 64  # times the map's width and height, for all its outlines together
# The widest gap that is bridged: pixels, and a share of the map for a leaflet or for a whole leaf.
_GAP_PIXELS, _LEAFLET_GAP, _LEAF_GAP = 3, 0.08, 0.01
_SIMPLE = 0.015  # area over the squared number of outline points
_COMPARED_POINTS = 400  # of an outline at most, roughly, when the nearest are looked for
_SEARCHED_ROWS = 48  # at most, for a point at which an outline starts

Piece = tuple[Floats, float]  # an outline, and its area as a share of the largest


def trace_leaves(contrast: Pixels, level: float) -> list[Floats]:
    """Return the outline of each leaf in a map, largest first: x, y, clockwise on the screen."""
    points, ends, areas = _trace(contrast, level)
    if len(areas) < 2:
        return [points] if len(areas) else []
    ranked = sorted(
        zip(areas.tolist(), ends.tolist(), ends[1:].tolist(), strict=False), reverse=True
    )
    pieces = [
        (points[start:end], area / ranked[0][0])
        for area, start, end in ranked[:_MOST_PIECES]
        if area >= _LEAST_PIECE * ranked[0][0]
    ]
    outlines = []
    while pieces and pieces[0][1] >= _OWN_LEAF:
        whole, pieces = _joined(pieces[0][0], pieces[1:], max(contrast.shape))
        outlines.append(whole)
    return outlines


def _joined(whole: Floats, rest: list[Piece], size: int) -> tuple[Floats, list[Piece]]:
    """Bridge the gaps where a thin stem between leaflets was lost. Return what is left over too."""
    while rest:
        apart = []
        for piece, share in rest:
            gap, here, there = _nearest(whole, piece)
            # Two large, simple blades are two leaves unless they all but touch.
            own = share >= _OWN_LEAF and _is_simple(piece) and _is_simple(whole)
            if gap > _GAP_PIXELS + (_LEAF_GAP if own else _LEAFLET_GAP) * size:
                apart.append((piece, share))
            else:
                parts = whole[: here + 1], piece[there:], piece[: there + 1], whole[here:]
                whole = np.concatenate(parts)
        if len(apart) == len(rest):
            break
        rest = apart
    return whole, rest


def _is_simple(outline: Floats) -> bool:
    """Say whether this is one broad blade, and not a needle or several leaflets."""
    return polygon_area(outline) > _SIMPLE * len(outline) ** 2


@kernel
def _nearest(first: Floats, second: Floats) -> tuple[float, int, int]:
    least, here, there = np.inf, 0, 0
    for i in range(0, len(first), 2 + len(first) // _COMPARED_POINTS):
        for j in range(0, len(second), 2 + len(second) // _COMPARED_POINTS):
            gap = (first[i, 0] - second[j, 0]) ** 2 + (first[i, 1] - second[j, 1]) ** 2
            if gap < least:
                least, here, there = gap, i, j
    return np.sqrt(least), here, there


@kernel
def _ridges_lifted(contrast: Pixels) -> Pixels:
    """Double the contrast of lines under 3 pixels wide, which are needles and never shadows."""
    values, lifted = contrast.ravel(), without_ridges(contrast).ravel()
    for at in range(len(values)):
        ridge = np.uint8(values[at] - lifted[at])
        lifted[at] = values[at] + min(ridge, np.uint8(255 - values[at]))
    return lifted


@kernel
def _trace(contrast: Pixels, level: float) -> tuple[Floats, Ints, Floats]:
    """Return the points of every outer outline, where each begins and ends, and their areas."""
    height, width = contrast.shape
    values, floor = _ridges_lifted(contrast), np.uint8(level)
    seen = np.zeros(len(values), np.bool_)
    points = np.empty((_LONGEST * (height + width), 2), np.float32)
    ends, areas = [0], [0.0]
    moves = (-width, 1, width, -1)  # up, right, down, left
    move_x, move_y = (0, 1, 0, -1), (-1, 0, 1, 0)
    for row in range(1, height - 1, 1 + height // _SEARCHED_ROWS):
        line = values[row * width : (row + 1) * width]
        for column in range(1, width - 1):
            start = row * width + column
            if line[column] <= floor or line[column - 1] > floor or seen[start]:
                continue
            # Walk with the leaf on the right hand, and the paper on the left.
            at, x, y, heading, count = start, column, row, 0, ends[-1]
            while count < len(points):
                side = (heading + 3) & 3
                inside, outside = np.float32(values[at]), np.float32(values[at + moves[side]])
                share = (inside - np.float32(level)) / (inside - outside)
                points[count, 0] = x + share * move_x[side]
                points[count, 1] = y + share * move_y[side]
                count += 1
                if heading == 0:
                    seen[at] = True
                if values[at + moves[heading] + moves[side]] > floor:
                    at += moves[heading] + moves[side]
                    x, y = x + move_x[heading] + move_x[side], y + move_y[heading] + move_y[side]
                    heading = side
                elif values[at + moves[heading]] > floor:
                    at, x, y = at + moves[heading], x + move_x[heading], y + move_y[heading]
                else:
                    heading = (heading + 1) & 3
                if at == start and heading == 0:
                    break
            else:  # noise, and no leaf
                return points[:0], np.zeros(1, np.int64), np.zeros(0)
            area = polygon_area(points[ends[-1] : count])
            if area > 0:  # a hole runs the other way round
                ends.append(count)
                areas.append(area)
    return points[: ends[-1]], np.array(ends), np.array(areas)[1:]
