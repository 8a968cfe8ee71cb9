"""Finds the paper in a thumbnail: the smooth ground that leaves lie on, however it is lit.

Colour plays no part, so shading and soft shadows stay paper. What is neither paper nor beyond the
paper (padding, a table, the corners of a turned photo) is a thing that lies on it.
"""

from typing import NamedTuple

import numpy as np

from edgeid.imaging.arrays import Floats, Ints, Pixels
from edgeid.imaging.kernel import gap, kernel
from edgeid.imaging.leaf.runs import find_runs, paint
from edgeid.imaging.leaf.sheet import is_sheet, row_spans

PAPER, THING, BEYOND = 0, 1, 2

_LEAST_STEP = 6  # in grey levels; less than this between neighbours is never an edge
_ALONG_RIM = 4.5  # rim squared over area: 8 for a corner, 2.5 for half a disc
_SHEET_SHARE = 0.15  # of the frame, at least
_RIM = 4  # pixels that a sheet's border makes rough
_STEP_PER_GRAIN = 2.5  # rough paper allows larger steps
_LEAST_RIM = 4  # pixels
_LENIENCE = 3  # the region with the longest rim needs only a third of `_ALONG_RIM`
_INNER_SHARE, _LITTLE_PAPER = 1 / 3, 0.08  # of the frame: paper within a thin border, and outside
_INNER_OVER_PAPER = 3  # a smooth region this much larger than all the paper on a sheet is paper too
_OTHER_TONE = 16  # grey levels by which flat padding differs from the paper
_MIDDLE_WEIGHT = 4  # added for each pixel in the middle of the frame, where the paper should be


class Ground(NamedTuple):
    """What each pixel of a thumbnail shows, and how rough the paper is."""

    kinds: Pixels  # PAPER, THING or BEYOND for each pixel
    steps: Pixels  # the largest difference from a neighbour, in any channel
    grain: int  # a third of the steps are no larger
    tolerance: int  # the largest step that is still smooth
    on_sheet: bool  # the paper was looked for within a sheet


def find_ground(thumbnail: Pixels, sheets: bool) -> Ground:
    """`thumbnail` is `[height, width, channels]`. Without `sheets`, paper must reach the frame."""
    return Ground(*_ground(thumbnail, sheets))


@kernel
def _ground(thumbnail: Pixels, sheets: bool) -> tuple[Pixels, Pixels, int, int, bool]:
    steps = _steps(thumbnail)
    height, width = steps.shape
    frame = np.zeros((height, 2), np.int64)
    frame[:, 1] = width
    kinds, grain, runs, inner, area = _sort(thumbnail, steps, frame, 0)
    spans = _sheet(kinds, runs, inner, area)
    inside_border = area > _INNER_SHARE * kinds.size
    if not len(spans) and inside_border and (kinds == PAPER).sum() < _LITTLE_PAPER * kinds.size:
        spans = frame
    on_sheet = sheets and len(spans) > 0
    if on_sheet:
        kinds, grain, _, _, _ = _sort(thumbnail, steps, spans, _RIM)
    return kinds, steps, grain, _tolerance(grain), on_sheet


@kernel
def _sheet(kinds: Pixels, runs: Ints, inner: int, inner_area: float) -> Ints:
    """Return the spans of a sheet: the largest thing, or the largest smooth part of a thing."""
    height, width = kinds.shape
    things, total = np.empty_like(kinds), 0
    source, target = kinds.ravel(), things.ravel()
    for index in range(len(source)):
        target[index] = source[index] == THING
        total += target[index]
    if total > _SHEET_SHARE * kinds.size:
        thing_runs, count = find_runs(things, 0)
        areas = np.zeros(count)
        for run in range(len(thing_runs)):
            areas[thing_runs[run, 3]] += thing_runs[run, 2] - thing_runs[run, 1]
        largest = int(areas.argmax())
        for own, region, area in ((thing_runs, largest, areas[largest]), (runs, inner, inner_area)):
            if area > _SHEET_SHARE * kinds.size:
                spans = row_spans(own, region, height)
                if spans[height // 2, 0] < width // 2 < spans[height // 2, 1] and is_sheet(
                    spans, area, width
                ):
                    return spans
    return np.zeros((0, 2), np.int64)


@kernel
def _steps(thumbnail: Pixels) -> Pixels:
    height, width, channels = thumbnail.shape
    rows = thumbnail.reshape(height, width * channels)
    steps = np.empty((height, width), np.uint8)
    largest = np.empty(width * channels, np.uint8)
    across = np.zeros((width + 1) * channels, np.uint8)
    before, after = across[:-channels], across[channels:]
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
    return steps


@kernel
def _tolerance(grain: int) -> int:
    return _LEAST_STEP + int(_STEP_PER_GRAIN * grain)


@kernel
def _smooth(steps: Pixels, spans: Ints) -> tuple[Pixels, int]:
    """Return the smooth pixels within the spans, and the grain there."""
    tally = np.zeros(256, np.int32)
    for y in range(len(steps)):
        for x in range(spans[y, 0] + (y & 3), spans[y, 1], 4):
            tally[steps[y, x]] += 1
    grain, seen, third = 0, tally[0], tally.sum() // 3
    while seen < third:
        grain += 1
        seen += tally[grain]
    smooth, tolerance = np.zeros_like(steps), _tolerance(grain)
    for y in range(len(steps)):
        row, out = steps[y, spans[y, 0] : spans[y, 1]], smooth[y, spans[y, 0] :]
        for x in range(len(row)):
            out[x] = row[x] <= tolerance
    return smooth, grain


@kernel
def _sort(
    thumbnail: Pixels, steps: Pixels, spans: Ints, slack: int
) -> tuple[Pixels, int, Ints, int, float]:
    """Sort the smooth regions within the spans: those that lie along their rim are ground.

    Return the kinds, the grain, the regions' runs, and the largest other region with its area.
    """
    smooth, grain = _smooth(steps, spans)
    runs, count = find_runs(smooth, 0)
    area, rim, roughness, tone, weight = _region_sums(thumbnail, steps, runs, count, spans, slack)
    kind_of = np.full(count, THING, np.uint8)
    main, inner, outermost = 0, 0, rim.argmax()
    for region in range(1, count):
        least = _ALONG_RIM / _LENIENCE if region == outermost else _ALONG_RIM
        if rim[region] >= _LEAST_RIM and rim[region] * rim[region] > least * area[region]:
            kind_of[region] = PAPER
            main = region if weight[region] > weight[main] else main
        elif area[region] > area[inner]:
            inner = region
    # Charts and rulers can keep the paper from a sheet's rim.
    if slack and area[inner] > _INNER_OVER_PAPER * (area * (kind_of == PAPER)).sum():
        kind_of[inner], main = PAPER, inner
    for region in range(1, count):
        flat = roughness[region] < area[region]
        unlike = abs(tone[region] / area[region] - tone[main] / max(area[main], 1)) > _OTHER_TONE
        if kind_of[region] == PAPER and flat and unlike:
            kind_of[region] = BEYOND
    kinds = np.full(steps.shape, THING, np.uint8)
    paint(kinds, runs, kind_of)
    for y in range(len(kinds) if slack else 0):
        kinds[y, : spans[y, 0]] = BEYOND
        kinds[y, spans[y, 1] :] = BEYOND
    return kinds, grain, runs, inner, area[inner]


@kernel
def _region_sums(
    thumbnail: Pixels, steps: Pixels, runs: Ints, count: int, spans: Ints, slack: int
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Return each region's area, its pixels on the rim, its summed steps and tones, and its weight.

    The weight is the area, with the middle of the frame counted several times.
    """
    height, width, channels = thumbnail.shape
    sums = np.zeros((5, count))
    area, rim, roughness, tone, weight = sums[0], sums[1], sums[2], sums[3], sums[4]
    for run in range(len(runs)):
        y, start, end, region = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        rough = 0
        for step in steps[y, start:end]:
            rough += step
        area[region] += end - start
        roughness[region] += rough
        tone[region] += (end - start) * thumbnail[y, (start + end) // 2, channels // 2]
        middle = max(min(end, 3 * width // 4) - max(start, width // 4), 0)
        weight[region] += end - start + _MIDDLE_WEIGHT * middle * (height <= 4 * y < 3 * height)
        deep, above, below = 0, y - slack - 1, y + slack + 1
        if above >= 0 and below < height:
            left = max(start, spans[y, 0] + slack + 1, spans[above, 0], spans[below, 0])
            deep = max(
                min(end, spans[y, 1] - slack - 1, spans[above, 1], spans[below, 1]) - left, 0
            )
        rim[region] += end - start - deep
    return area, rim, roughness, tone, weight
