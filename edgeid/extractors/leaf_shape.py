"""The 26 contour features of Chen and others, "Feature Evaluation in Fine-gain of Leaf"."""

import math
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgeid.imaging.leaf.view import OUTLINE_POINTS
from edgeid.plugin.extractor import Extractor, Floats, View

_TOOTH, _LOBE = 7, 31  # points, of 512, that are enough to pass over one
_SILHOUETTE_PIXELS, _CLOSING = 40_000, 8  # the closing disc's radius at that size
_TINY = 1e-6


def _outline(view: View) -> Floats:
    assert view.outline is not None
    return view.outline


def _moments(view: View) -> dict[str, float]:
    return dict(cv2.moments(_outline(view)))


def _area(view: View) -> float:
    return max(view.derive(_moments)["m00"], _TINY)


def _perimeter(view: View) -> float:
    return cv2.arcLength(_outline(view), closed=True)


def _hull(view: View) -> Floats:
    return np.asarray(cv2.convexHull(_outline(view)), np.float32)


def _box(view: View) -> list[float]:
    """The short and the long side of the smallest rectangle around the leaf."""
    return sorted(side + _TINY for side in cv2.minAreaRect(view.derive(_hull))[1])


def _axes(view: View) -> tuple[float, float]:
    """The short and the long axis of the ellipse that has the leaf's second moments."""
    moments = view.derive(_moments)
    xx, xy, yy = (moments[name] / _area(view) for name in ("mu20", "mu11", "mu02"))
    gap = math.hypot(xx - yy, 2 * xy)
    return math.sqrt(8 * max(xx + yy - gap, _TINY)), math.sqrt(8 * max(xx + yy + gap, _TINY))


def _radii(view: View) -> Floats:
    moments = view.derive(_moments)
    centre = np.array([moments["m10"], moments["m01"]]) / _area(view)
    radii: Floats = np.hypot(*(_outline(view) - centre).T)
    return radii


def _unit_radii(view: View) -> Floats:
    radii = view.derive(_radii)
    return radii / float(radii.max())


def _bends(view: View, reach: int) -> Floats:
    """The size of the curvature over `reach` points to either side, where a circle has 1."""
    points = _outline(view) @ np.array([1, 1j])
    chords = points - np.roll(points, reach)
    turns: Floats = np.abs(np.angle(np.roll(chords, -reach) * chords.conj()))
    return turns * (len(points) / (2 * math.pi * reach))


def _unevenness(view: View) -> float:
    bends = _bends(view, 4)
    return float(bends.std() / bends.mean())


def _around(values: Floats, count: int) -> Floats:
    """Return each value with its neighbours on the outline, along a new last axis."""
    half = count // 2
    return sliding_window_view(np.concatenate([values[-half:], values, values[:half]]), count, 0)


def _coarseness(view: View) -> float:
    smooth = np.ascontiguousarray(_around(_outline(view), _TOOTH).mean(axis=-1))
    return _perimeter(view) / cv2.arcLength(smooth, closed=True)


def _solidity(view: View) -> float:
    radii = _around(view.derive(_radii), _LOBE)
    valleys = _around(radii.min(axis=1), _LOBE).max(axis=1)
    tops = _around(radii.max(axis=1), _LOBE).min(axis=1)
    return float((valleys**2).sum() / (tops**2).sum())


def _ripples(view: View) -> Floats:
    """How far each unit radius lies outside the average of those around it."""
    radii = view.derive(_unit_radii)
    ripples: Floats = radii - _around(radii, _LOBE).mean(axis=1)
    return ripples


def _silhouette(view: View) -> np.ndarray:
    """The filled outline, at a size of its own and with room for the closing."""
    points = _outline(view) * _silhouette_zoom(view) + _CLOSING + 2
    width, height = (points.max(axis=0) + _CLOSING + 3).astype(int)
    corners = np.round(points * 16).astype(np.int32)
    return cv2.fillPoly(np.zeros((height, width), np.uint8), [corners], 1, shift=4)


def _silhouette_zoom(view: View) -> float:
    return math.sqrt(_SILHOUETTE_PIXELS / view.pixel_count)


def _depth(inside: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def _sphericity(view: View) -> float:
    outer = cv2.minEnclosingCircle(view.derive(_hull))[1]
    return outer * _silhouette_zoom(view) / float(_depth(view.derive(_silhouette)).max())


def _mshape(view: View) -> float:
    filled = view.derive(_silhouette)
    closed = _depth(_depth(filled == 0) <= _CLOSING) > _CLOSING
    return np.count_nonzero(filled) / np.count_nonzero(closed | filled)


def _hu(view: View) -> Floats:
    """Hu's invariants of the outline's points, each under the root of its degree.

    The seventh loses its sign, which only tells mirror images apart.
    """
    points = _outline(view) @ np.array([1, 1j])
    points -= points.mean()
    points /= np.abs(points).mean()
    squares = np.abs(points) ** 2
    two, three, mixed = (np.mean(powers) for powers in (points**2, points**3, points * squares))
    skew = three * mixed.conjugate() ** 3
    sizes = [squares.mean(), abs(two) ** 2, abs(three) ** 2, abs(mixed) ** 2]
    values = np.array([*sizes, skew.real, (two * mixed.conjugate() ** 2).real, skew.imag])
    signs = np.append(np.sign(values[:6]), 1)
    roots: Floats = signs * np.abs(values) ** (1 / np.array([1, 2, 2, 2, 4, 3, 4]))
    return roots


def _hu_number(number: int) -> Callable[[View], float]:
    return lambda view: float(view.derive(_hu)[number - 1])


def _crossings(view: View) -> float:
    outside = view.derive(_ripples) > 0
    return float(np.mean(outside != np.roll(outside, 1)))


_FEATURES: Mapping[str, Callable[[View], float]] = MappingProxyType(
    {
        "Aspect_Radio": lambda view: view.derive(_box)[1] / view.derive(_box)[0],
        "A_Convexity": lambda view: _area(view) / (cv2.contourArea(view.derive(_hull)) + _TINY),
        "Centroid_Radii": lambda view: float(view.derive(_unit_radii).mean()),
        "Coarseness": _coarseness,
        "Complexity": lambda view: _perimeter(view) ** 2 / _area(view),
        "Curvature": lambda view: float(_bends(view, 1).mean()),
        "Dcur": _unevenness,
        "DNRL": lambda view: float(view.derive(_unit_radii).std()),
        "Eccentricity": lambda view: view.derive(_axes)[0] / view.derive(_axes)[1],
        "Eccentricity1": lambda view: 1 / max(float(view.derive(_unit_radii).min()), 1e-3),
        "Solidity": _solidity,
        "Sphericity": _sphericity,
        **{f"Hu_{number}": _hu_number(number) for number in range(1, 8)},
        "Lobation": lambda view: float(view.derive(_radii).min()) / view.derive(_axes)[0],
        "LPR": lambda view: view.derive(_axes)[1] / _perimeter(view),
        "Mshape": _mshape,
        "P_Convexity": lambda view: _perimeter(view) / cv2.arcLength(view.derive(_hull), True),
        "RA": _crossings,
        "Rectangularity": lambda view: _area(view) / math.prod(view.derive(_box)),
        "Roughness": lambda view: float(np.abs(view.derive(_ripples)).mean()),
    }
)
_ON_PIXELS = {"Sphericity": 9, "Mshape": 18}  # operations a pixel; the rest read the outline


class LeafShape(Extractor):
    """The paper's features under its names, each read so that turning and size do not matter.

    Every patch of a grid gets the whole leaf's vector. A feature costs an operation for each point
    of the outline, and a distance transform 9 for each of 40,000 pixels.
    """

    needs = "outline"

    def __init__(self) -> None:
        self.names = tuple(_FEATURES)

    def prepare(self, view: View) -> Floats:
        return np.array([[_FEATURES[name](view) for name in self.names]], np.float32)

    def describe(self, prepared: Floats, grid: int) -> Floats:
        return prepared.repeat(grid * grid, axis=0)

    def operations(self, view: View) -> int:
        on_pixels = sum(_ON_PIXELS.get(name, 0) for name in self.names)
        return len(self.names) * OUTLINE_POINTS + on_pixels * _SILHOUETTE_PIXELS

    def only(self, names: Sequence[str]) -> Extractor:
        chosen = LeafShape()
        chosen.names = tuple(names)
        return chosen
