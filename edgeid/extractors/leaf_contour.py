"""A leaf's shape, from its teeth to its whole form."""

from itertools import chain

import numpy as np

from edgeid.imaging.arrays import Ints
from edgeid.imaging.histogram import WHOLE, numbered, put_histogram, put_joint, share_out
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf.polygon import bounds, polygon_area, principal_axis, side_lengths
from edgeid.imaging.leaf.view import OUTLINE_POINTS, LeafView
from edgeid.plugin.extractor import Extractor, Floats, View

POINTS = OUTLINE_POINTS
REACHES = (2, 4, 8, 16, 32, 64, 128)  # points to either side, of 512

_FORM = ["log_breadth", "breadth", "fill", "log_frill", "roundness", "girth", "balance", "log_area"]
_STALK = ["root_stalk", "stalk", "has_stalk"]
_BENDS = [("arch", [10]), ("chord", [6]), ("along", [2, 5])]
_NAMES = (
    *_STALK,
    *_FORM,
    *chain(*(numbered(f"{name}{reach}", *bins) for reach in REACHES for name, bins in _BENDS)),
    *numbered("arch4_by16", 5, 5),
    *numbered("arch16_by64", 5, 5),
    *numbered("heading", 13),
    *numbered("slant2", 9),
    *numbered("slant12", 9),
)
_COUNT = len(_NAMES)

# The first and last bins of the histograms. They were set by hand; stored models need them.
_ARCHES, _CHORDS, _HEADINGS, _SLANTS = (-0.9, 0.9), (0.0, 0.9), (-2.0, 2.0), (0.0, 1.5)
_ARCHES_4, _ARCHES_16, _ARCHES_64 = (-0.7, 0.7), (-0.7, 0.75), (-0.7, 0.8)  # in the joint ones


class LeafContour(Extractor):
    """Histograms of how the outline bends, over arcs from 1/128 to half of its length.

    Reads the view's outline alone, and gives the same for a leaf turned, mirrored or enlarged.
    With `stalk`, the length of the stalk that was taken off counts too.
    Every patch of a grid gets the whole leaf's vector.
    """

    needs = "outline"

    def __init__(self, stalk: bool = True) -> None:
        self._first = 0 if stalk else len(_STALK)
        self.names = _NAMES[self._first :]

    def prepare(self, view: View) -> Floats:
        assert isinstance(view, LeafView)
        return _features(view.outline, view.stalk)[:, self._first :]

    def describe(self, prepared: Floats, grid: int) -> Floats:
        return prepared if grid == 1 else prepared.repeat(grid * grid, axis=0)

    def operations(self, view: View) -> int:
        return POINTS * _COUNT


@kernel
def _features(outline: Floats, stalk: float) -> Floats:
    rows = np.empty((1, _COUNT), np.float32)
    out = rows[0]
    left, top, right, bottom = bounds(outline)
    length, breadth = max(right - left, 1e-3), max(bottom - top, 1e-3)
    area, perimeter = max(polygon_area(outline), 1e-6), side_lengths(outline).sum()
    centre_x, centre_y, _, _ = principal_axis(outline)
    # The outline is repeated three times, so that each point has its neighbours on both sides.
    x, y = np.empty(3 * POINTS, np.float32), np.empty(3 * POINTS, np.float32)
    for index in range(POINTS):
        across, down = outline[index, 0] - centre_x, outline[index, 1] - centre_y
        x[index] = x[index + POINTS] = x[index + 2 * POINTS] = across / length
        y[index] = y[index + POINTS] = y[index + 2 * POINTS] = down / length
    out[0], out[1], out[2] = np.sqrt(stalk / length), min(stalk / length, 1.0), stalk > 0
    out[3], out[4], out[5] = np.log(breadth / length), breadth / length, area / length / breadth
    out[6], out[7] = np.log(perimeter * perimeter / area), 4 * np.pi * area / perimeter**2
    out[8], out[9] = perimeter / length, (right - centre_x) / length
    out[10] = np.log(area / length / length)
    start = (left - centre_x) / length
    places = share_out(x[:POINTS], start, start + 1, 5)
    at = _put_bends(out, 11, x, y, places, perimeter / length / POINTS)
    _put_directions(out, at, x, y)
    return rows


@kernel
def _put_bends(out: Floats, at: int, x: Floats, y: Floats, places: Ints, step: float) -> int:
    arches = np.empty((len(REACHES), POINTS), np.float32)
    chords, sides = np.empty(POINTS, np.float32), np.empty((2, POINTS), np.int16)
    bulges, hollows = sides[0], sides[1]
    for number, reach in enumerate(REACHES):
        x0, y0, x1, y1 = x[POINTS - reach :], y[POINTS - reach :], x[reach:], y[reach:]
        arch, gain = arches[number], np.float32(1 / (reach * step))
        for index in range(POINTS):
            across, down = x1[index] - x0[index], y1[index] - y0[index]
            chord = np.sqrt(across * across + down * down) + np.float32(1e-9)
            bulge = (x[index] - x0[index]) * down - (y[index] - y0[index]) * across
            height = bulge / chord * gain
            # Square roots spread out the small bends of a nearly smooth margin.
            arch[index] = np.copysign(np.sqrt(abs(height)), height)
            chords[index] = np.sqrt(abs(np.float32(1) - np.float32(0.5) * chord * gain))
            whole = np.int32(height * np.float32(16 * WHOLE))
            bulges[index], hollows[index] = whole * (whole > 0), -whole * (whole < 0)
        at = put_histogram(out, at, share_out(arch, *_ARCHES, 10))
        at = put_histogram(out, at, share_out(chords, *_CHORDS, 6))
        at = put_joint(out, at, sides, places, POINTS)
    middle = share_out(arches[3], *_ARCHES_16, 5)
    at = put_joint(out, at, share_out(arches[1], *_ARCHES_4, 5), middle, POINTS)
    return put_joint(out, at, middle, share_out(arches[5], *_ARCHES_64, 5), POINTS)


@kernel
def _angle(across: np.float32, down: np.float32) -> np.float32:
    """Return a stand-in for the angle, from -2 to 2, without trigonometry."""
    share = across / (abs(across) + abs(down) + np.float32(1e-12))
    return np.float32(np.copysign(np.float32(1) - share, down))


@kernel
def _put_directions(out: Floats, at: int, x: Floats, y: Floats) -> None:
    angles = np.empty(POINTS, np.float32)
    x0, y0, x1, y1 = x[POINTS - 2 :], y[POINTS - 2 :], x[2:], y[2:]
    for index in range(POINTS):
        across = x1[index] - x0[index]
        angles[index] = _angle(across if y[index] < 0 else -across, y1[index] - y0[index])
    at = put_histogram(out, at, share_out(angles, *_HEADINGS, 13))
    for reach in (2, 12):
        x0, y0, x1, y1 = x[POINTS - reach :], y[POINTS - reach :], x[reach:], y[reach:]
        for index in range(POINTS):
            across, down = x1[index] - x0[index], y1[index] - y0[index]
            around = x[index] * down - y[index] * across
            outward = x[index] * across + y[index] * down
            angles[index] = _angle(around, abs(outward))
        at = put_histogram(out, at, share_out(angles, *_SLANTS, 9))
