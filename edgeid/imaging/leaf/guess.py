"""Guesses where the leaf lies in a thumbnail, whatever it lies on.

Each of several maps shows one way in which a leaf may differ from its ground. Each map is cut at a
few levels, and the regions that this gives are all scored by one rule.
"""

from typing import NamedTuple

import numpy as np

from edgeid.imaging.arrays import Codes, Floats, Ints, Pixels
from edgeid.imaging.histogram import quantile
from edgeid.imaging.kernel import gap, kernel
from edgeid.imaging.leaf.colours import (
    BINS,
    NEUTRAL,
    blurred,
    colour_bins,
    colour_shares,
    likeness,
    tone_planes,
    without_ridges,
)
from edgeid.imaging.leaf.runs import find_runs, paint

# These were chosen by eye, on photos of leaves on tables, floors and cloth.
_CUTS = (0.2, 0.35, 0.5, 0.7)  # of the way from a map's value at the frame to its highest
_LEAST_RANGE = 6  # a map that varies less shows only noise
_RIM = 12  # the ground is sampled in the outer twelfth of the frame
_SAMPLE_WEIGHT = 8  # a sample of ground or leaf is small, so each of its pixels counts this often
_FAINT_EDGE, _GRAINS = 8, 1.2  # an edge of so many tones, plus so many times the grain, counts half
_LEAST_GREEN = 20  # yellow less three times red; dry leaves and wood stay below
_LEAST_AREA = 8  # pixels
_SMALL = 0.004  # of the frame; a region of this size is as likely a pore or a stain
_MOST_LEAVES = 40


class _Cues(NamedTuple):
    """What is known of each pixel of the thumbnail, and how many pixels each colour has."""

    planes: Pixels
    bins: Codes
    edges: Pixels  # in the thumbnail's colours
    steps: Pixels  # in the larger picture, where a soft shadow makes none
    rough: Pixels
    totals: Ints


@kernel
def guess_leaves(thumbnail: Pixels, steps: Pixels, least_other: float) -> tuple[Pixels, Floats]:
    """Return a label for each pixel, and from 0 to 1 how much like a leaf each label's region is.

    Label 1 is the likeliest leaf. The others stand out in the same way, and have `least_other` of
    its area or more. Column 0 scores a region as the only leaf, and column 1 as one of several.
    """
    height, width, _ = thumbnail.shape
    planes = tone_planes(thumbnail, (0, 0, width, height))
    bins, totals = colour_bins(planes), np.zeros(BINS, np.int32)
    for code in bins.ravel():
        totals[code] += 1
    cues = _Cues(planes, bins, _edges(planes), steps, without_ridges(steps), totals)
    mask = _best_cut(cues)
    runs, count = find_runs(mask, 0)
    areas, weights = _sizes(runs, count, width, height)
    best = int(weights.argmax())
    least = least_other * areas[best]
    label_of, scores = np.zeros(count, np.uint8), np.zeros((_MOST_LEAVES + 1, 2))
    for label in range(1, _MOST_LEAVES + 1):
        if not areas[best] or areas[best] < least:
            break
        label_of[best], areas[best] = label, 0
        scores[label, 0], scores[label, 1] = _scores(runs, best, mask, cues, 0.0)
        best = int(areas.argmax())
    labels = np.zeros_like(mask)
    paint(labels, runs, label_of)
    return labels, scores


@kernel
def _best_cut(cues: _Cues) -> Pixels:
    """Return the cut through a map whose most central region scores best."""
    height, width = cues.bins.shape
    mask, found = np.empty((height, width), np.uint8), np.zeros((height, width), np.uint8)
    best, maps = 0.0, _maps(cues)
    for kind in range(len(maps)):
        values = blurred(maps[kind])
        low, high = _range(values)
        if high - low < _LEAST_RANGE:
            continue
        for cut in _CUTS:
            level, source, target = np.uint8(low + cut * (high - low)), values.ravel(), mask.ravel()
            for at in range(len(source)):
                target[at] = source[at] > level
            runs, count = find_runs(mask, 0)
            central = int(_sizes(runs, count, width, height)[1].argmax())
            score = _scores(runs, central, mask, cues, best)[0]
            if score > best:
                best, found, mask = score, mask, found
    return found


@kernel
def _maps(cues: _Cues) -> Pixels:
    """Return six maps: green, not red, dark, unlike the rim, that and smooth, like the middle."""
    height, width = cues.bins.shape
    depth = max(min(height, width) // _RIM, 1)
    inner, rim = np.zeros_like(cues.rough), np.full_like(cues.rough, _SAMPLE_WEIGHT)
    inner[depth:-depth, depth:-depth], rim[depth:-depth, depth:-depth] = 1, 0
    middle, outer = np.zeros_like(cues.rough), np.ones_like(cues.rough)
    middle[2 * height // 5 : 3 * height // 5, 2 * width // 5 : 3 * width // 5] = _SAMPLE_WEIGHT
    outer[height // 5 : -height // 5, width // 4 : -width // 4] = 0
    unlike_rim = colour_shares(cues.bins, inner, rim).ravel()
    like_middle = likeness(cues.bins, cues.rough, middle, outer).ravel()
    tones, rough = cues.planes.reshape(3, -1), cues.rough.ravel()
    light, red, yellow = tones[0], tones[1], tones[2]
    maps = np.empty((6, height * width), np.uint8)
    for at in range(len(light)):
        maps[0, at] = (3 * (255 - red[at]) + 2 * yellow[at]) // 5
        maps[1, at], maps[2, at], maps[3, at] = 255 - red[at], 255 - light[at], unlike_rim[at]
        maps[4, at], maps[5, at] = (unlike_rim[at] + 2 * (255 - rough[at])) // 3, like_middle[at]
    return maps.reshape(6, height, width)


@kernel
def _range(values: Pixels) -> tuple[int, int]:
    """Return the usual value along the frame, and nearly the highest one away from it."""
    height, width = values.shape
    rim, middle = np.zeros(256, np.int32), np.zeros(256, np.int32)
    for y in range(height):
        rim[values[y, 1]] += 1
        rim[values[y, width - 2]] += 1
    for x in range(width):
        rim[values[1, x]] += 1
        rim[values[height - 2, x]] += 1
    for y in range(height // 5, height - height // 5):
        for value in values[y, width // 5 : width - width // 5]:
            middle[value] += 1
    return quantile(rim, 0.5), quantile(middle, 0.99)


@kernel
def _edges(planes: Pixels) -> Pixels:
    """Return how clearly each pixel lies on an edge, from 0 to 255, beside the ground's grain."""
    _, height, width = planes.shape
    edges = np.zeros((height, width), np.uint8)
    out = edges.ravel()[width:-width]
    squares = np.zeros(len(out), np.float32)
    for plane in range(3):
        above = planes[plane].ravel()
        before, after, below = above[width - 1 :], above[width + 1 :], above[2 * width :]
        for at in range(len(out)):
            across = np.float32(gap(before[at], after[at]))
            down = np.float32(gap(above[at], below[at]))
            squares[at] += across * across + down * down
    tally = np.zeros(256, np.int32)
    for at in range(0, len(out), 7):
        tally[min(int(np.sqrt(squares[at])), 255)] += 1
    half = np.float32((_FAINT_EDGE + _GRAINS * quantile(tally, 0.5)) ** 2)
    for at in range(len(out)):
        out[at] = np.int32(np.float32(255) * squares[at] / (squares[at] + half))
    return edges


@kernel
def _sizes(runs: Ints, count: int, width: int, height: int) -> tuple[Floats, Floats]:
    """Return each region's area, and that area with the pixels near the frame counted far less."""
    areas, weights = np.zeros(count), np.zeros(count)
    for run in range(len(runs)):
        y, start, end, region = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        across, down, length = (start + end) / width - 1, (2 * y + 1) / height - 1, end - start
        remote = across * across + down * down + (length / width) ** 2 / 3
        areas[region] += length
        weights[region] += length / (1 + 30 * remote * remote)
    return areas, weights


@kernel
def _scores(
    runs: Ints, region: int, mask: Pixels, cues: _Cues, least: float
) -> tuple[float, float]:
    """Return how much a region is like the only leaf, and how much like one of several.

    Each factor is from 0 to 1. Their powers are rounded from a fit on leaves laid on wood, bark and
    ruled paper, against those grounds alone. That of `green` was set by eye, for leaves on plates.
    A region is given up, with 0, once its cheaper factors put the first score below `least`.
    """
    own, count = np.empty((len(runs) + 1, 3), np.int64), 0
    for run in range(len(runs)):
        own[count, 0], own[count, 1], own[count, 2] = runs[run, 0], runs[run, 1], runs[run, 2]
        count += runs[run, 3] == region
    own = own[:count]
    area, remote, spread, oval = _shape(own, mask.shape)
    large, off_centre = area / (area + _SMALL * mask.size), (1 + 4 * remote * remote) ** 4
    if area < _LEAST_AREA or oval**3 * large**4 < least * off_centre:
        return 0.0, 0.0
    border, contact, edge, sharp = _border(own, mask, cues)
    whole = border / (border + 2 * contact)
    tidy = min(11 * spread / max(border, 1), 1.0)  # an oval's border is about 11 times its spread
    score = edge**2 * sharp**3 * oval**3 * whole**8 * large**4
    if score * tidy < least * off_centre:
        return 0.0, 0.0
    unique, green, smooth = _surface(own, cues)
    score = score * smooth**2 * tidy * (0.4 + 0.6 * green)
    return score * (0.2 + 0.8 * unique) / off_centre, score


@kernel
def _shape(runs: Ints, size: tuple[int, int]) -> tuple[float, float, float, float]:
    """Return the area, the squared distance from the middle, the spread, and the ovalness.

    The frame lies at a distance of 1. Ovalness is the area over that of the matching ellipse.
    """
    area = sum_x = sum_y = xx = xy = yy = 0.0
    for run in range(len(runs)):
        y, length = runs[run, 0] + 0.5, runs[run, 2] - runs[run, 1]
        x = runs[run, 1] + length / 2
        area, sum_x, sum_y = area + length, sum_x + length * x, sum_y + length * y
        xx += length * (x * x + length * length / 12)
        xy, yy = xy + length * x * y, yy + length * (y * y + 1 / 12)
    x, y = sum_x / area, sum_y / area
    xx, xy, yy = xx / area - x * x, xy / area - x * y, yy / area - y * y
    remote = (2 * x / size[1] - 1) ** 2 + (2 * y / size[0] - 1) ** 2
    return area, remote, np.sqrt(xx + yy), min(area / (4 * np.pi * np.sqrt(xx * yy - xy * xy)), 1.0)


@kernel
def _border(runs: Ints, mask: Pixels, cues: _Cues) -> tuple[int, int, float, float]:
    """Return the border's length inside the frame and along it, and its mean edge and step."""
    height, width = mask.shape
    edges, steps = cues.edges, cues.steps
    border = contact = edge = sharp = 0
    for run in range(len(runs)):
        y, start, end = runs[run, 0], runs[run, 1], runs[run, 2]
        for x, beside in ((start, start - 1), (end - 1, end)):
            if 0 <= beside < width:
                border, edge = border + 1, edge + max(edges[y, x], edges[y, beside])
                sharp += max(steps[y, x], steps[y, beside])
            else:
                contact += 1
        for beside in (y - 1, y + 1):
            if not 0 <= beside < height:
                contact += end - start
                continue
            inside = mask[beside, start:end]
            for at in range(len(inside)):
                if not inside[at]:
                    x = start + at
                    border, edge = border + 1, edge + max(edges[y, x], edges[beside, x])
                    sharp += max(steps[y, x], steps[beside, x])
    return border, contact, edge / 255 / max(border, 1), sharp / 255 / max(border, 1)


@kernel
def _surface(runs: Ints, cues: _Cues) -> tuple[float, float, float]:
    """Return how much of its colours a region has to itself, its green share and its smoothness."""
    counts, planes, totals = np.zeros(BINS, np.int32), cues.planes, cues.totals
    area = green = grain = 0
    unique = 0.0
    for run in range(len(runs)):
        y, start, end = runs[run, 0], runs[run, 1], runs[run, 2]
        codes, rough = cues.bins[y, start:end], cues.rough[y, start:end]
        reds, yellows = planes[1, y, start:end], planes[2, y, start:end]
        area += end - start
        for x in range(len(codes)):
            unique += (2 * counts[codes[x]] + 1) / totals[codes[x]]  # sums to count squared / total
            counts[codes[x]] += 1
            red, yellow = np.int64(reds[x]) - NEUTRAL, np.int64(yellows[x]) - NEUTRAL
            green += bool((yellow - 3 * red > _LEAST_GREEN) & (2 * yellow > red))
            grain += rough[x]
    return unique / area, green / area, 1 - grain / 255 / area
