"""Finds what was burnt into a picture near its edges: scale bars, time stamps and captions.

Their ink is white, black, or a colour that the picture otherwise lacks. Unlike a highlight or a
stray twig, it begins along one row and ends along another. The thresholds were chosen on training
pictures with drawn marks, as `benchmarks.borders` makes.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from edgeid.imaging.arrays import Box, Ints, Pixels
from edgeid.imaging.kernel import gap, kernel

_REACH = 0.22  # of the picture: marks are looked for this near to an edge
_SAMPLES = 20  # along each side of the grid from which the usual colours are taken
# The share of the samples at each end that is not usual. On paper, that leaves out the leaf.
_RARE_IN_TEXTURE, _RARE_ON_PAPER = 0.005, 0.25
_SLACK_IN_TEXTURE, _SLACK_ON_PAPER = 8, 20  # levels beyond the usual ones
_BLACK, _WHITE = 16, 240
_STEP = 30  # grey levels between ink and what lies two rows away; colour counts double

# An edge scores 1 for each pixel along it, and loses this for each gap, as between letters.
_GAP_IN_TEXT, _GAP_IN_BAR = 0.3, 3.0
_SOLID = 0.9  # the score of a bar's or a box's edge, as a share of its length
_ALIGNED = 0.8  # the share of their upper and lower edges that lie above each other
_MOST_EDGES = 400  # more are a pattern, and pairing them would take long
_LEAST_SIDE = 32  # pixels
_STRIDE = 4  # an upright bar is looked for in every fourth row

# These are shares of the shorter side.
_LEAST_SCORE, _LEAST_UPRIGHT = 0.1, 0.15
_LEAST_TEXT, _LEAST_BOX = 0.22, 0.16  # lengths
_THICKEST_BAR, _THICKEST_TEXT, _THICKEST_BOX = 0.04, 0.1, 0.2
_LABEL = 0.09  # the room left for a label beside a bar


class _Edge(NamedTuple):
    """A stretch of one row along which ink begins or ends."""

    lower: int  # 1 if the ink lies above it, and 0 if below
    row: int
    start: int
    end: int
    solid: int  # 1 if it has hardly any gaps


def find_marks(pixels: Pixels, on_paper: bool) -> list[Box]:
    """Return a box around each mark. `pixels` is `[height, width, channels]`."""
    side = min(pixels.shape[:2])
    if side < _LEAST_SIDE:
        return []
    level, upright = _all_edges(pixels, on_paper)
    marks = list(_paired(level, side, len(pixels))) if 0 < len(level) < _MOST_EDGES else []
    if 0 < len(upright) < _MOST_EDGES:
        marks += [(y0, x0, y1, x1) for x0, y0, x1, y1 in _paired(upright, side, None)]
    return [(max(left, 0), max(top, 0), right, bottom) for left, top, right, bottom in marks]


def _paired(found: Ints, side: int, height: int | None) -> Iterator[Box]:
    """Yield the marks that lie between an upper and a lower edge. Without `height`, only bars."""
    edges = [_Edge(*row) for row in found.tolist()]
    if height:  # a box that touches the top or the bottom shows only one edge
        long = [edge for edge in edges if edge.solid and edge.end - edge.start > _LEAST_BOX * side]
        edges += [
            _Edge(1 - edge.lower, 0 if edge.lower else height - 1, *edge[2:]) for edge in long
        ]
    uppers, lowers = ([edge for edge in edges if edge.lower == lower] for lower in (0, 1))
    for upper, lower in product(uppers, lowers):
        left, right = min(upper.start, lower.start), max(upper.end, lower.end)
        shared = (min(upper.end, lower.end) - max(upper.start, lower.start)) / side
        thickness = (lower.row - upper.row + 1) / side
        solid = (upper.solid or lower.solid) and shared * side > _ALIGNED * (right - left)
        bar = solid and thickness < _THICKEST_BAR
        box = solid and shared > _LEAST_BOX and thickness < min(_THICKEST_BOX, shared)
        text = shared > _LEAST_TEXT and thickness < _THICKEST_TEXT
        if thickness > 0 and (bar or (height and (box or text))):
            room, ends = int(_LABEL * side) if bar else 2, int(_LEAST_SCORE * side / 2)
            yield left - ends, upper.row - room, right + ends, lower.row + 1 + room


@kernel
def _all_edges(pixels: Pixels, on_paper: bool) -> tuple[Ints, Ints]:
    """Return the level edges and the upright ones, each as a row of `_Edge`'s fields."""
    height, width, channels = pixels.shape
    usual, side = _usual_tones(pixels, on_paper), min(height, width)
    turned = np.empty((width, height // _STRIDE, channels), np.uint8)
    reach, source, target = int(_REACH * width) + 2, pixels.ravel(), turned.ravel()
    for x in range(width):
        for y in range(0 if reach <= x < width - reach else height // _STRIDE):
            start, to = (y * _STRIDE * width + x) * channels, (x * turned.shape[1] + y) * channels
            for channel in (0, channels // 2, channels - 1):
                target[np.uint32(to + channel)] = source[np.uint32(start + channel)]
    upright = _edges(turned, usual, _GAP_IN_BAR, _LEAST_UPRIGHT * side / _STRIDE)
    for edge in upright:
        edge[2], edge[3] = edge[2] * _STRIDE, edge[3] * _STRIDE
    return _edges(pixels, usual, _GAP_IN_TEXT, _LEAST_SCORE * side), upright


@kernel
def _tones(red: int, green: int, blue: int) -> tuple[np.uint8, np.uint8, np.uint8]:
    """Return lightness, redness and yellowness, each from 0 to 255."""
    r, g, b = np.int16(red), np.int16(green), np.int16(blue)
    lightness, redness, yellowness = r + 2 * g + b, r - g + 256, r + g - 2 * b + 512
    return np.uint8(lightness >> 2), np.uint8(redness >> 1), np.uint8(yellowness >> 2)


@kernel
def _usual_tones(pixels: Pixels, on_paper: bool) -> Ints:
    """Return `[3, 2]`: the least and the most of each tone, in a texture's middle or on paper."""
    height, width, channels = pixels.shape
    tally, count = np.zeros((3, 256), np.int32), 0
    for row in range(_SAMPLES):
        for column in range(_SAMPLES):
            down, across = (row + 0.5) / _SAMPLES, (column + 0.5) / _SAMPLES
            if not on_paper:
                down, across = 0.2 + 0.6 * down, 0.1 + 0.8 * across
            elif max(abs(down - 0.5), abs(across - 0.5)) < 0.4:
                continue
            y, x = int(down * height), int(across * width)
            tones = _tones(pixels[y, x, 0], pixels[y, x, channels // 2], pixels[y, x, -1])
            for tone in range(3):
                tally[tone, tones[tone]] += 1
            count += 1
    rare = count * (_RARE_ON_PAPER if on_paper else _RARE_IN_TEXTURE)
    slack = _SLACK_ON_PAPER if on_paper else _SLACK_IN_TEXTURE
    usual = np.empty((3, 2), np.uint8)
    for tone in range(3):
        for end, (level, step) in enumerate(((0, 1), (255, -1))):
            seen = tally[tone, level]
            while seen <= rare:
                level += step
                seen += tally[tone, level]
            usual[tone, end] = min(max(level - step * slack, 0), 255)
    if not on_paper:
        usual[0, 0], usual[0, 1] = max(usual[0, 0], _BLACK), min(usual[0, 1], _WHITE)
    return usual


@kernel
def _edges(pixels: Pixels, usual: Ints, gap_cost: float, least_score: float) -> Ints:
    """Return the edges of ink in the rows near the top and the bottom."""
    height, width, _ = pixels.shape
    reach = int(_REACH * height) + 2
    edges, count = np.empty((8 * reach, 5), np.int64), 0
    for first in (0, max(height - reach, 0)):
        flags = _ink_steps(pixels[first : first + reach], usual)
        for lower in range(2):
            for y in range(flags.shape[1]):
                row, total = flags[lower, y], np.int32(0)
                for x in range(width):
                    total = np.int32(total + row[x])
                for _ in range(2 if total >= least_score else 0):  # one in each corner
                    score, start, end = _best_stretch(row, gap_cost)
                    if score < least_score:
                        break
                    solid = int(score > _SOLID * (end - start))
                    for at, value in enumerate(
                        (lower, first + y + 2 - 2 * lower, start, end, solid)
                    ):
                        edges[count, at] = value
                    row[start:end] = 0
                    count += 1
    return edges[:count]


@kernel
def _ink_steps(pixels: Pixels, usual: Ints) -> Pixels:
    """Return `[2, height - 2, width]`: where ink begins two rows down, and where it ends."""
    height, width, channels = pixels.shape
    (darkest, lightest), (greenest, reddest), (bluest, yellowest) = usual[0], usual[1], usual[2]
    values, tones = pixels.ravel(), np.empty((4, height * width), np.uint8)
    light, red, yellow, ink = tones[0], tones[1], tones[2], tones[3]
    if channels == 1:
        for at in range(len(light)):
            light[at], red[at], yellow[at] = _tones(values[at], values[at], values[at])
    else:
        for at in range(len(light)):
            pixel = values[3 * at], values[3 * at + 1], values[3 * at + 2]
            light[at], red[at], yellow[at] = _tones(*pixel)
    for at in range(len(ink)):
        odd = (red[at] < greenest) | (red[at] > reddest) | (yellow[at] < bluest)
        ink[at] = odd | (yellow[at] > yellowest) | (light[at] < darkest) | (light[at] > lightest)
    flags = np.empty((2, max(height - 2, 0), width), np.uint8)
    begins, ends, down = flags[0].ravel(), flags[1].ravel(), 2 * width
    light2, red2, yellow2, ink2 = light[down:], red[down:], yellow[down:], ink[down:]
    for at in range(len(begins)):
        hue = max(gap(red[at], red2[at]), gap(yellow[at], yellow2[at]))
        step = (gap(light[at], light2[at]) > _STEP) | (hue > _STEP // 2)
        begins[at], ends[at] = step & ink2[at], step & ink[at]
    return flags


@kernel
def _best_stretch(flags: Pixels, gap_cost: float) -> tuple[float, int, int]:
    """Return the highest score of any stretch of flags, with its start and end."""
    best, score, start = (0.0, 0, 0), 0.0, 0
    for x in range(len(flags)):
        score += 1.0 if flags[x] else -gap_cost
        if score <= 0:
            score, start = 0.0, x + 1
        elif score > best[0]:
            best = score, start, x + 1
    return best
