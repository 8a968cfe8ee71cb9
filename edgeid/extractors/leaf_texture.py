"""Colour, veins and gloss of a leaf's blade, inside it and along its margin."""

import numpy as np

from edgeid.extractors.leaf_bins import WHOLE, dot, numbered, put_joint, share_out
from edgeid.extractors.leaf_filters import (
    DEPTH,
    DEPTH_STEP,
    LIGHT,
    RED,
    RESPONSES,
    RIDGE1,
    RIDGE2,
    UNIT,
    YELLOW,
    responses,
)
from edgeid.imaging.arrays import Ints, Pixels
from edgeid.imaging.kernel import kernel
from edgeid.plugin.extractor import Extractor, Floats, View

_NAMES = (
    "log_light",
    *(f"{moment}_{name}" for name in RESPONSES for moment in ("mean", "spread")),
    *(f"{one}_with_{other}" for at, one in enumerate(RESPONSES) for other in RESPONSES[:at]),
    *numbered("colour", 6, 6),
    *numbered("tone", 2, 6),
    *numbered("ridges1", 2, 7),
    *numbered("ridges2", 2, 7),
)
_COUNT = len(_NAMES)

# The first and last bins of the histograms. They were set by hand; stored models need them.
_REDS, _YELLOWS = (-0.8 * UNIT, 0.48 * UNIT), (-0.2 * UNIT, 1.32 * UNIT)
_RIDGES = -0.7 * UNIT, 0.7 * UNIT
_GLOSS = 200  # the grey level of the last bin of the tones
_MARGIN = 4 * DEPTH_STEP  # the outermost four pixels
_NOISE = (0.01 * UNIT) ** 2  # added to each variance, so that a plain blade correlates with nothing


class LeafTexture(Extractor):
    """Means, spreads and correlations of 14 responses over the blade, and some of their histograms.

    Every patch of a grid gets the whole leaf's vector. Each feature costs an operation for each
    pixel of every second row.
    """

    needs = "leaf"
    names = _NAMES

    def prepare(self, view: View) -> Floats:
        assert view.mask is not None
        return _features(view.rgb, view.gray, view.mask)

    def describe(self, prepared: Floats, grid: int) -> Floats:
        return prepared if grid == 1 else prepared.repeat(grid * grid, axis=0)

    def operations(self, view: View) -> int:
        return view.pixel_count // 2 * _COUNT


@kernel
def _features(rgb: Pixels, gray: Pixels, mask: Pixels) -> Floats:
    rows = np.zeros((1, _COUNT), np.float32)
    out = rows[0]
    values, core, mean = responses(rgb, gray, mask)
    count = dot(core, core)
    if not count:
        return rows
    out[0] = np.log(mean)
    at = _put_moments(out, 1, values, core, count)
    zones, depths = np.empty((2, len(core)), np.int16), values[DEPTH]
    inside, margin = zones[0], zones[1]
    for index in range(len(core)):
        inside[index] = WHOLE * (depths[index] > _MARGIN)
        margin[index] = WHOLE * core[index] * (depths[index] <= _MARGIN)
    reds = share_out(values[RED], *_REDS, 6)
    for number in range(len(reds)):
        row = reds[number]
        for index in range(len(core)):
            row[index] *= core[index]
    at = put_joint(out, at, reds, share_out(values[YELLOW], *_YELLOWS, 6), count)
    tones = share_out(values[LIGHT], -UNIT, (_GLOSS / mean - 1) * UNIT, 6)
    at = put_joint(out, at, zones, tones, count)
    for ridge in (RIDGE1, RIDGE2):
        at = put_joint(out, at, zones, share_out(values[ridge], *_RIDGES, 7), count)
    return rows


@kernel
def _put_moments(out: Floats, at: int, values: Ints, core: Ints, count: int) -> int:
    means, spreads = np.empty(len(values)), np.empty(len(values))
    for number in range(len(values)):
        row = values[number]
        means[number] = dot(row, core) / count
        spreads[number] = np.sqrt(max(dot(row, row) / count - means[number] ** 2, 0.0) + _NOISE)
        out[at], out[at + 1] = means[number] / UNIT, np.log(spreads[number] / UNIT)
        at += 2
    for one in range(len(values)):
        for other in range(one):
            together = dot(values[one], values[other]) / count - means[one] * means[other]
            out[at] = together / (spreads[one] * spreads[other])
            at += 1
    return at
