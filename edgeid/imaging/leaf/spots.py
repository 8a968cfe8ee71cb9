"""Ranks the things that lie on the paper by how likely each is to be the leaf."""

from typing import NamedTuple

import numpy as np

from edgeid.imaging.arrays import Floats, Ints, Pixels
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf.paper import BEYOND, PAPER, THING, Ground
from edgeid.imaging.leaf.runs import find_runs, paint

_MOST_SPOTS = 200
_LEAST_PAPER = 0.05  # of the ground; with less, the picture shows a texture
_LEAST_PEAK = 2  # a thing's strongest step, in steps that are still smooth
_STRONGEST = 60  # grey levels; a stronger step counts no more
# Squared distances from the middle, where the edge is at 1.
_FRINGE, _RULER_PLACE, _CLUTTER_PLACE = 0.6, 0.12, 0.3
# A ruler's variance along itself is this many times that across it, and this share at most of
# it points at the middle.
_RULER_SHAPE, _RULER_OUTWARD = 12, 0.4
_ALONG_EDGE, _MOST_ALONG_EDGE = 1, 4  # the pixels at the edge, squared, over the area
_REMOTE_COST = 8  # how fast a score falls towards the edge
_CLUTTER_SCORE, _RULER_SCORE = 0.05, 0.2  # the shares of their scores that these keep

# The columns of a thing's sums: its edges' strength, their first and second moments, its pixels
# at the paper's edge, its strongest step, and its squared distances from the middle.
_MASS, _X, _Y, _XX, _XY, _YY, _CONTACT, _PEAK, _REMOTE = range(9)


class Spot(NamedTuple):
    """A thing's place in the thumbnail. `right` and `bottom` are just outside it."""

    label: int
    left: int
    top: int
    right: int
    bottom: int
    area: int
    clutter: bool  # it lies as a ruler or a colour chart would
    fringe: bool  # far out and touching the edge: a leaf only if there is nothing better


def find_spots(ground: Ground) -> tuple[Ints, list[Spot]]:
    """Return a label for each pixel, and the spots with the likeliest leaf first."""
    labels, ranked = _rank(ground.kinds, ground.steps, ground.tolerance)
    return labels, [Spot(*row) for row in ranked.tolist()]


@kernel
def _things(kinds: Pixels) -> tuple[Pixels, Pixels]:
    """Return the things without the paper's own border, and the pixels next to that border."""
    height, width = kinds.shape
    things, edge = np.empty_like(kinds), np.empty_like(kinds)
    beyond = False
    for y in range(height):
        row, out, rim = kinds[y], things[y], edge[y]
        for x in range(width):
            out[x] = row[x] == THING
            beyond |= row[x] == BEYOND
            rim[x] = y == 0 or y == height - 1
        rim[0] = rim[width - 1] = 1
    if beyond:
        for y in range(1, height - 1):
            for x in range(1, width - 1):
                if kinds[y, x] == BEYOND and THING in (
                    kinds[y - 1, x], kinds[y + 1, x], kinds[y, x - 1], kinds[y, x + 1]
                ):  # fmt: skip
                    things[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3] = 0
                    edge[max(y - 3, 0) : y + 4, max(x - 3, 0) : x + 4] = 1
    return things, edge


@kernel
def _rank(kinds: Pixels, steps: Pixels, tolerance: int) -> tuple[Ints, Ints]:
    height, width = kinds.shape
    things, edge = _things(kinds)
    runs, count = find_runs(things, 1)
    labels = np.zeros((height, width), np.int32)
    paint(labels, runs, np.arange(count))
    spots, sums = _measure(runs, count, edge, steps, tolerance)
    ground = paper = 0
    for kind in kinds.ravel():
        ground += kind != BEYOND
        paper += kind == PAPER
    reach = np.sqrt(ground / (height * width)) / 2
    scores = np.zeros(count)
    for label in range(1, count):
        if paper > _LEAST_PAPER * ground and sums[label, _PEAK] > _LEAST_PEAK * tolerance:
            sums[label, _REMOTE] /= spots[label, 5] * reach * reach
            spots[label, 7] = sums[label, _CONTACT] > 0 and sums[label, _REMOTE] > _FRINGE
            scores[label], spots[label, 6] = _score(
                sums[label], spots[label, 5], reach * width, reach * height
            )
    ranked = np.empty((min(int(np.count_nonzero(scores)), _MOST_SPOTS), 8), np.int64)
    for place in range(len(ranked)):
        best = scores.argmax()
        scores[best] = 0
        for column in range(8):
            ranked[place, column] = spots[best, column]
    return labels, ranked


@kernel
def _measure(
    runs: Ints, count: int, edge: Pixels, steps: Pixels, tolerance: int
) -> tuple[Ints, Floats]:
    """Return the rows that become `Spot`s, and each one's sums at the places named above."""
    height, width = steps.shape
    spots, sums = np.zeros((count, 8), np.int64), np.zeros((count, 9))
    for run in range(len(runs)):
        y, start, end, label = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        spot, total = spots[label], sums[label]
        if not spot[0]:
            spot[0], spot[1], spot[2] = label, start, y
        spot[1], spot[3], spot[4] = min(spot[1], start), max(spot[3], end), y + 1
        spot[5] += end - start
        mass = moment = square = spread = contact = peak = 0
        row, rim = steps[y, start:end], edge[y, start:end]
        for x in range(len(row)):
            # Strong edges place a thing; a faint crease that joins it does not.
            weight = max(min(row[x] - tolerance, _STRONGEST), 0)
            doubled = 2 * (start + x) + 1 - width
            mass += weight
            moment += weight * doubled
            square += weight * doubled * doubled
            spread, contact, peak = spread + doubled * doubled, contact + rim[x], max(peak, row[x])
        down = y + 0.5 - height / 2
        total[_MASS] += mass
        total[_X] += moment / 2
        total[_Y] += mass * down
        total[_XX] += square / 4
        total[_XY] += moment / 2 * down
        total[_YY] += mass * down * down
        total[_CONTACT] += contact
        total[_PEAK] = max(total[_PEAK], peak)
        total[_REMOTE] += spread / (4 * width * width) + len(row) * (down / height) ** 2
    return spots, sums


@kernel
def _score(sums: Floats, area: int, half_width: float, half_height: float) -> tuple[float, bool]:
    """Return how likely a thing is to be the leaf, and whether it lies as clutter would."""
    mass = sums[_MASS]
    x, y = sums[_X] / mass, sums[_Y] / mass
    xx, xy, yy = sums[_XX] / mass - x * x, sums[_XY] / mass - x * y, sums[_YY] / mass - y * y
    gap = np.sqrt((xx - yy) * (xx - yy) + 4 * xy * xy)
    long, short = (xx + yy + gap) / 2, (xx + yy - gap) / 2 + 0.1
    off_centre = (x / half_width) ** 2 + (y / half_height) ** 2
    # A ruler is long and straight, and lies along the edge rather than pointing at the middle.
    outward = (xx * x * x + 2 * xy * x * y + yy * y * y) / max(x * x + y * y, 1e-9)
    slim = long > _RULER_SHAPE * short
    ruler = slim and outward < _RULER_OUTWARD * long and off_centre > _RULER_PLACE
    along_edge = sums[_CONTACT] * sums[_CONTACT] / area
    clutter = (ruler or along_edge > _ALONG_EDGE) and off_centre > _CLUTTER_PLACE
    remote = sums[_REMOTE]  # the mean squared distance from the middle, where the edge is at 1
    score = np.sqrt(mass) / (1 + _REMOTE_COST * remote**4)
    score /= 1 + min(along_edge, _MOST_ALONG_EDGE) * remote
    return score * (_CLUTTER_SCORE if clutter else _RULER_SCORE if ruler else 1.0), clutter
