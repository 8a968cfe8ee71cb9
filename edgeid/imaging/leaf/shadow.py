"""Finds a hard shadow that was dark enough to pass for a part of its leaf.

A shadow lies along one side, has the paper's colour at a lower brightness, and meets the blade at
an edge, which glare and shading on the blade do not. The thresholds were chosen on real training
leaves, with and without a drawn shadow.
"""

from typing import NamedTuple

import cv2
import numpy as np

from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf.polygon import evenly_spaced, polygon_area, smoothed
from edgeid.imaging.leaf.stalk import without_stalk
from edgeid.imaging.leaf.trace import trace_leaves
from edgeid.imaging.leaf.view import Blade

_PLACES, _LEAST_PLACES = 96, 6  # along an outline, and on one side of it
_DEPTHS = 7, 4, 2  # pixels inside an outline; a broad shadow is read past its soft edge
_MARGIN = 4  # pixels from an edge, where its two sides' colours no longer mix
_THICK = 0.5  # of the places must be readable
_FACING = 0.7  # the cosine at which two places are on the same side
_EVEN, _EVEN_SHARE = 6, 0.5  # levels within which so much of a shadow's side has one colour
_UNLIKE = 10  # levels between a shadow's colour and the leaf's
_OFF_HUE = 0.1  # of its brightness, by which a shadow's colour may differ from darkened paper's
_MOST_TOLERANCE = 10.0  # levels from a shadow's colour, within which a pixel is shadow
_LEAST_SHARE, _MOST_SHARE = 0.02, 0.6  # of the area
_ACROSS = 1.5  # pixels to either side of the blade's edge
# Shares of the new stretch of outline that must be an edge.
_SUSPECT, _CLEAR = 0.45, 0.8
_RAGGED, _TORN = 1.1, 1.28  # times the old outline's length; a longer one has gone into the blade
_DARKEST = 0.2  # of the paper's light


class Unshaded(NamedTuple):
    """A blade without its shadow. Unless that `is_clear`, its outline is not to be trusted."""

    blade: Blade
    is_clear: bool


def without_shadow(blade: Blade) -> Unshaded | None:
    """Return None if the outline holds no shadow."""
    for side in _shaded_sides(blade.outline, *blade[2:]):
        if found := _lit_part(blade, *side):
            return found
    return None


def _lit_part(blade: Blade, unlike: float, paper: Floats, shadow: Floats) -> Unshaded | None:
    tolerance = min(unlike / 2, _MOST_TOLERANCE)
    contrast = _faded(*blade[2:], paper, shadow, tolerance)
    if not (outlines := trace_leaves(contrast, blade.level)):
        return None
    outline, stalk = without_stalk(smoothed(outlines[0]))
    lit = blade._replace(outline=outline, stalk=stalk, contrast=contrast)
    if not _LEAST_SHARE < 1 - polygon_area(lit.outline) / polygon_area(blade.outline) < _MOST_SHARE:
        return None
    edge, growth = _share_at_edge(lit, blade, tolerance), len(lit.outline) / len(blade.outline)
    if edge < _SUSPECT or growth > _TORN:
        return None
    return Unshaded(lit, edge > _CLEAR and growth < _RAGGED)


def _share_at_edge(lit: Blade, whole: Blade, step: float) -> float:
    """Return how much of the outline that is new has a step in colour across it."""
    points, outward = _places(lit.outline)
    new = [cv2.pointPolygonTest(whole.outline, at, True) > _ACROSS for at in points.tolist()]
    last = np.subtract(lit.pixels.shape[1::-1], 1)
    sides = []
    for reach in (-_ACROSS, _ACROSS):
        x, y = np.rint(points + reach * outward + (lit.left, lit.top)).astype(int).clip(0, last).T
        sides.append(np.broadcast_to(lit.pixels[y, x], (_PLACES, 3)).astype(float))
    steps = np.linalg.norm(sides[0] - sides[1], axis=1)[new]
    return float(np.mean(steps > step)) if len(steps) >= _LEAST_PLACES else 0.0


@kernel
def _places(outline: Floats) -> tuple[Floats, Floats]:
    """Return points along an outline, and the outward direction at each."""
    points, outward = evenly_spaced(outline, _PLACES), np.empty((_PLACES, 2), np.float32)
    for at in range(_PLACES):
        across = points[at + 1 - _PLACES, 1] - points[at - 1, 1]
        down = points[at - 1, 0] - points[at + 1 - _PLACES, 0]
        length = np.sqrt(across * across + down * down) + 1e-6
        outward[at, 0], outward[at, 1] = across / length, down / length
    return points, outward


@kernel
def _shaded_sides(
    outline: Floats, contrast: Pixels, level: float, pixels: Pixels, left: int, top: int
) -> list[tuple[float, Floats, Floats]]:
    """Read the rim of an outline at each depth, and return every `_shaded_side` that is found."""
    (height, width), channels = contrast.shape, pixels.shape[2]
    points, outward = _places(outline)
    rim, paper, papers = np.empty((5, _PLACES), np.float32), np.zeros(3), 0

    def inside(at: int, depth: int) -> tuple[int, int]:
        x = min(max(int(points[at, 0] - depth * outward[at, 0] + 0.5), 1), width - 2)
        return min(max(int(points[at, 1] - depth * outward[at, 1] + 0.5), 1), height - 2), x

    for at in range(_PLACES):
        y, x = inside(at, -_MARGIN)
        if contrast[y, x] < level / 2:
            papers += 1
            for channel in range(3):
                paper[channel] += pixels[y + top, x + left, min(channel, channels - 1)]
    paper /= max(papers, 1)
    sides: list[tuple[float, Floats, Floats]] = []
    for depth in _DEPTHS:
        count = 0
        for at in range(_PLACES):
            y, x = inside(at, depth)
            # A tooth or a needle is too thin to be read, and is left out.
            if min(contrast[y, x], contrast[inside(at, depth + _MARGIN)]) >= level:
                for channel in range(3):
                    rim[channel, count] = pixels[y + top, x + left, min(channel, channels - 1)]
                rim[3, count], rim[4, count], count = outward[at, 0], outward[at, 1], count + 1
        unlike, shadow = _shaded_side(rim, count, paper)
        if unlike:
            sides.append((unlike, paper, shadow))
    return sides


@kernel
def _shaded_side(rim: Floats, count: int, paper: Floats) -> tuple[float, Floats]:
    """Look for an even colour just inside one side of an outline, which the opposite side lacks.

    The rim's rows are red, green, blue, and the outward direction's x and y, at `count` places.
    Return how far the opposite side is from that colour (0 if there is none), and the colour.
    """
    best, unlike, shadow, colour = 0, 0.0, paper, np.empty(3)

    def compared(at: int, other: int) -> tuple[float, float]:
        red, green = rim[0, at] - rim[0, other], rim[1, at] - rim[1, other]
        blue, cosine = rim[2, at] - rim[2, other], rim[3, at] * rim[3, other]
        return cosine + rim[4, at] * rim[4, other], red * red + green * green + blue * blue

    for at in range(0, count if count > _THICK * _PLACES else 0, 3):
        colour[0], colour[1], colour[2] = rim[0, at], rim[1, at], rim[2, at]
        shade = _share_of(colour, paper)
        off_hue = _distance(colour, paper, shade)
        if off_hue > _OFF_HUE * _distance(colour, paper, 0.0) or not _DARKEST < shade < 1:
            continue
        facing = alike = opposite = 0
        for other in range(count):  # without a branch, so that it vectorises
            cosine, squared = compared(at, other)
            facing, opposite = facing + (cosine > _FACING), opposite + (cosine < -_FACING)
            alike += (cosine > _FACING) & (squared < _EVEN**2)
        if alike > max(best, _LEAST_PLACES, _EVEN_SHARE * facing):
            apart = 0.0
            for other in range(count):
                cosine, squared = compared(at, other)
                apart += np.sqrt(np.float64(squared)) if cosine < -_FACING else 0.0
            if apart > _UNLIKE * opposite:
                best, unlike, shadow = alike, apart / opposite, colour.copy()
    return unlike, shadow


@kernel
def _faded(
    contrast: Pixels,
    level: float,
    pixels: Pixels,
    left: int,
    top: int,
    paper: Floats,
    shadow: Floats,
    tolerance: float,
) -> Pixels:
    """Return the map with all colours from the paper's to the shadow's below its level."""
    faded, channels = contrast.copy(), pixels.shape[2]
    span, colour = paper - shadow, np.empty(3)
    for y in range(len(contrast)):
        for x in range(contrast.shape[1]):
            if contrast[y, x]:
                for channel in range(3):
                    value = pixels[y + top, x + left, min(channel, channels - 1)]
                    colour[channel] = value - shadow[channel]
                distance = _distance(colour, span, max(_share_of(colour, span), 0.0))
                faded[y, x] = min(contrast[y, x], level * distance / tolerance)
    return faded


@kernel
def _share_of(colour: Floats, other: Floats) -> float:
    """Return the multiple of the other colour that is nearest to this one."""
    along = colour[0] * other[0] + colour[1] * other[1] + colour[2] * other[2]
    return float(along / (other[0] * other[0] + other[1] * other[1] + other[2] * other[2] + 1))


@kernel
def _distance(colour: Floats, other: Floats, share: float) -> float:
    """Return how far a colour is from a multiple of another."""
    total = 0.0
    for channel in range(3):
        total += (colour[channel] - share * other[channel]) ** 2
    return float(np.sqrt(total))
