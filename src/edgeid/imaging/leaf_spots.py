"""Ranks the things that lie on the paper by how likely each is to be the leaf."""

from typing import NamedTuple

import cv2
import numpy as np

from edgeid.imaging.arrays import Floats, Ints, Pixels
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf_paper import BEYOND, PAPER, THING, Ground

_MOST_SPOTS = 200


class Spot(NamedTuple):
    """A thing's place in the thumbnail. `right` and `bottom` are just outside it."""

    label: int
    left: int
    top: int
    right: int
    bottom: int
    area: int
    clutter: bool  # a ruler, a colour chart, or something else that belongs to the edge
    fringe: bool  # far out and touching the edge: a leaf only if there is nothing better


def find_spots(ground: Ground) -> tuple[Ints, list[Spot]]:
    """Return a label for each pixel, and the spots with the likeliest leaf first."""
    things, edge = _things(ground.kinds)
    count, labels = cv2.connectedComponents(things, connectivity=8)
    labels = np.asarray(labels, np.int32)
    ranked = _rank(labels, count, edge, ground.kinds, ground.steps, ground.tolerance)
    return labels, [Spot(*row) for row in ranked[:_MOST_SPOTS].tolist()]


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
def _rank(
    labels: Ints,
    count: int,
    edge: Pixels,
    kinds: Pixels,
    steps: Pixels,
    tolerance: int,
) -> Ints:
    height, width = labels.shape
    spots = np.zeros((count, 8), np.int64)
    spots[:, 1], spots[:, 2] = width, height
    sums = np.zeros((count, 9))
    for y in range(height):
        for x in range(width):
            label = labels[y, x]
            if not label:
                continue
            spot, total = spots[label], sums[label]
            spot[0], spot[1], spot[2] = label, min(spot[1], x), min(spot[2], y)
            spot[3], spot[4], spot[5] = max(spot[3], x + 1), y + 1, spot[5] + 1
            # Strong edges place a thing; a faint crease that joins it does not.
            weight = max(min(float(steps[y, x]) - tolerance, 60.0), 0.0)
            across, down = x + 0.5 - width / 2, y + 0.5 - height / 2
            total[0] += weight
            total[1] += weight * across
            total[2] += weight * down
            total[3] += weight * across * across
            total[4] += weight * across * down
            total[5] += weight * down * down
            total[6] += edge[y, x]
            total[7] = max(total[7], steps[y, x])
            total[8] += (across / width) ** 2 + (down / height) ** 2
    ground = paper = 0
    for kind in kinds.ravel():
        ground += kind != BEYOND
        paper += kind == PAPER
    reach = np.sqrt(ground / (height * width)) / 2
    scores = np.zeros(count)
    for label in range(1, count):
        if paper > 0.05 * ground and sums[label, 7] > 2 * tolerance:
            sums[label, 8] /= spots[label, 5] * reach * reach
            spots[label, 7] = sums[label, 6] > 0 and sums[label, 8] > 0.6
            scores[label], spots[label, 6] = _score(
                sums[label], spots[label, 5], reach * width, reach * height
            )
    ranked = np.empty((np.count_nonzero(scores), 8), np.int64)
    for place in range(len(ranked)):
        best = scores.argmax()
        scores[best] = 0
        for column in range(8):
            ranked[place, column] = spots[best, column]
    return ranked


@kernel
def _score(sums: Floats, area: int, half_width: float, half_height: float) -> tuple[float, bool]:
    mass = sums[0]
    x, y = sums[1] / mass, sums[2] / mass
    xx, xy, yy = sums[3] / mass - x * x, sums[4] / mass - x * y, sums[5] / mass - y * y
    gap = np.sqrt((xx - yy) * (xx - yy) + 4 * xy * xy)
    long, short = (xx + yy + gap) / 2, (xx + yy - gap) / 2 + 0.1
    off_centre = (x / half_width) ** 2 + (y / half_height) ** 2
    # A ruler is long and straight, and lies along the edge rather than pointing at the middle.
    outward = (xx * x * x + 2 * xy * x * y + yy * y * y) / max(x * x + y * y, 1e-9)
    ruler = long > 16 * short and outward < 0.4 * long and off_centre > 0.3
    hugging = sums[6] * sums[6] / area
    clutter = ruler or (hugging > 1 and off_centre > 0.3)
    remote = sums[8]  # the mean squared distance from the middle, where the edge is at 1
    score = np.sqrt(mass) / (1 + 8 * remote**4) / (1 + min(hugging, 4) * remote)
    return score * (0.02 if clutter else 1.0), clutter
