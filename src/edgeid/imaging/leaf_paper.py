"""Finds the paper in a thumbnail: the smooth ground that leaves lie on, however it is lit.

Colour plays no part, so shading and soft shadows stay paper. What is neither paper nor beyond the
paper (padding, a table, the corners of a turned photo) is a thing that lies on it.
"""

from typing import NamedTuple

import cv2
import numpy as np

from edgeid.imaging.arrays import Floats, Ints, Pixels
from edgeid.imaging.kernel import gap, kernel
from edgeid.imaging.leaf_runs import find_runs, paint

PAPER, THING, BEYOND = 0, 1, 2

_LEAST_STEP = 6  # in grey levels; less than this between neighbours is never an edge
_HUGGING = 4.5  # rim squared over area: 8 for a corner, 2.5 for half a disc
_SHEET_SHARE = 0.12


class Ground(NamedTuple):
    kinds: Pixels  # PAPER, THING or BEYOND for each pixel
    steps: Pixels  # the largest difference from a neighbour, in any channel
    grain: int  # the median step
    tolerance: int  # the largest step that is still smooth


def find_ground(thumbnail: Pixels) -> Ground:
    """`thumbnail` is `[height, width, channels]`."""
    kinds, steps, grain, tolerance, inner = _ground(thumbnail)
    sheet = _sheet(inner) if inner.size else None
    if sheet is not None:
        kinds[:] = BEYOND
        cv2.fillConvexPoly(kinds, sheet, THING)
        kinds[inner > 0] = PAPER
    return Ground(kinds, steps, grain, tolerance)


def _sheet(region: Pixels) -> Ints | None:
    """Return the region's hull if its free sides meet at right angles, as no leaf's do."""
    contours, _ = cv2.findContours(
        region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    corners = np.asarray(cv2.approxPolyDP(contours[0], 1.5, closed=True), np.int32)
    if _is_square_cut(corners[:, 0], region.shape[1], region.shape[0]):
        return np.asarray(cv2.convexHull(contours[0]))
    return None


@kernel
def _is_square_cut(corners: Ints, width: int, height: int) -> bool:
    total, parallel, square = 0.0, 0j, 0j
    for index in range(len(corners)):
        (x0, y0), (x1, y1) = corners[index - 1], corners[index]
        if max(x0, x1) < 2 or max(y0, y1) < 2:
            continue
        if min(x0, x1) > width - 3 or min(y0, y1) > height - 3:
            continue
        side = complex(x1 - x0, y1 - y0)
        weight = side.real * side.real + side.imag * side.imag  # long sides count for most
        doubled = side * side / max(weight, 1.0)
        total += weight
        parallel += weight * doubled
        square += weight * doubled * doubled
    return abs(square) > 0.9 * total and abs(parallel) < 0.75 * total


@kernel
def _steps(thumbnail: Pixels) -> tuple[Pixels, Pixels, int, int]:
    height, width, channels = thumbnail.shape
    rows = thumbnail.reshape(height, width * channels)
    steps = np.empty((height, width), np.uint8)
    largest = np.empty(width * channels, np.uint8)
    across = np.zeros((width + 1) * channels, np.uint8)
    before, after = across[:-channels], across[channels:]
    tally = np.zeros(256, np.int32)
    for y in range(height):
        row, above, below = rows[y], rows[max(y - 1, 0)], rows[min(y + 1, height - 1)]
        right, out = row[channels:], steps[y]
        for x in range(len(right)):
            after[x] = gap(row[x], right[x])
        for x in range(len(row)):
            up, down = gap(row[x], above[x]), gap(row[x], below[x])
            largest[x] = max(max(up, down), max(before[x], after[x]))
        if channels == 1:
            for x in range(width):
                out[x] = largest[x]
        else:
            for x in range(width):
                out[x] = max(largest[3 * x], largest[3 * x + 1], largest[3 * x + 2])
        for x in range(y & 3, width, 4):
            tally[out[x]] += 1
    grain, seen, half = 0, tally[0], tally.sum() // 2
    while seen < half:
        grain += 1
        seen += tally[grain]
    tolerance = _LEAST_STEP + 2 * grain
    smooth = np.empty((height, width), np.uint8)
    flat_steps, flat_smooth = steps.ravel(), smooth.ravel()
    for index in range(len(flat_steps)):
        flat_smooth[index] = flat_steps[index] <= tolerance
    return steps, smooth, grain, tolerance


@kernel
def _ground(thumbnail: Pixels) -> tuple[Pixels, Pixels, int, int, Pixels]:
    """Return a `Ground`'s parts, and the mask of any large smooth region that is clear of the rim."""
    steps, smooth, grain, tolerance = _steps(thumbnail)
    runs, count = find_runs(smooth, 0)
    area, rim, roughness, tone = _region_sums(thumbnail, steps, runs, count)
    kind_of = np.full(count, THING, np.uint8)
    main = inner = 0
    for region in range(1, count):
        if rim[region] >= 4 and rim[region] * rim[region] > _HUGGING * area[region]:
            kind_of[region] = PAPER
            if area[region] > area[main]:
                main = region
        elif area[region] > max(_SHEET_SHARE * steps.size, area[inner]):
            inner = region
    for region in range(1, count):
        flat = roughness[region] < area[region]
        unlike = abs(tone[region] / area[region] - tone[main] / max(area[main], 1)) > 16
        if kind_of[region] == PAPER and flat and unlike:
            kind_of[region] = BEYOND
    kinds = np.full(steps.shape, THING, np.uint8)
    paint(kinds, runs, kind_of)
    inner_mask = np.zeros(steps.shape if inner else (0, 0), np.uint8)
    if inner:
        chosen = np.zeros(count, np.uint8)
        chosen[inner] = 1
        paint(inner_mask, runs, chosen)
    return kinds, steps, grain, tolerance, inner_mask


@kernel
def _region_sums(
    thumbnail: Pixels, steps: Pixels, runs: Ints, count: int
) -> tuple[Floats, Floats, Floats, Floats]:
    height, width, channels = thumbnail.shape
    area, rim, roughness, tone = np.zeros(count), np.zeros(count), np.zeros(count), np.zeros(count)
    for run in range(len(runs)):
        y, start, end, region = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        rough = 0
        for step in steps[y, start:end]:
            rough += step
        area[region] += end - start
        roughness[region] += rough
        tone[region] += (end - start) * thumbnail[y, (start + end) // 2, channels // 2]
        rim[region] += (end - start) * (y == 0 or y == height - 1) + (start == 0) + (end == width)
    return area, rim, roughness, tone
