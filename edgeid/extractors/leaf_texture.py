"""Colour, veins and gloss of a leaf's blade, inside it and along its margin.

The filters run over flattened pictures, so that their loops vectorise.
"""

from typing import Any

import numpy as np

from edgeid.imaging.arrays import Floats, Ints, Pixels
from edgeid.imaging.histogram import WHOLE, dot, numbered, put_joint, share_out
from edgeid.imaging.kernel import kernel
from edgeid.plugin.extractor import Extractor, View

f32 = np.float32

UNIT = 500.0  # a response of 1, as a whole number
_FILTERS = ("ridge", "ridge_size", "slope", "line", "lengthwise")
RESPONSES = (
    "light",
    "red",
    "yellow",
    "depth",
    *(name + reach for reach in "12" for name in _FILTERS),
)
LIGHT, RED, YELLOW, DEPTH, RIDGE1 = range(5)
RIDGE2 = RESPONSES.index("ridge2")
DEPTH_STEP = 50  # the depth response, for each pixel from the edge

# These were set by hand, and stored models need them.
_DARK, _DARK_SUM = 8, 30  # added to the lightness and to R + G + B, against noise in the dark
_FAINT = 0.01  # a line this faint has no clear direction
_INNER_SHARE = 0.25  # of the blade; if less lies deeper than one pixel, the outermost count too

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


@kernel
def responses(rgb: Pixels, gray: Pixels, mask: Pixels) -> tuple[Ints, Ints, float]:
    """Return `[responses, pixels]`, 1 for each pixel that counts, and the blade's mean lightness.

    Filters read every row, but only every second row is given. Pixels that do not count give 0.
    """
    width = mask.shape[1]
    all_depths, least = _depths(mask)
    light, mean = _relative_light(gray.ravel(), all_depths, least)
    depth, own = _second_rows(all_depths, width, 0), _second_rows(light, width, 0)
    core, values = np.empty(len(depth), np.int16), np.empty((len(RESPONSES), len(depth)), np.int16)
    lights, depths = values[LIGHT], values[DEPTH]
    for index in range(len(core)):
        core[index] = depth[index] >= least
    for index in range(len(core)):
        lights[index] = _whole(own[index], core[index])
        depths[index] = DEPTH_STEP * depth[index] * core[index]
    _colours(_second_rows(rgb.ravel(), 3 * width, 0), core, values[RED], values[YELLOW])
    _filter(light, core, width, 1, values[RIDGE1:])
    _filter(_blurred(light, width), core, width, 2, values[RIDGE2:])
    return values, core, mean


@kernel
def _depths(mask: Pixels) -> tuple[Pixels, int]:
    """Return how deep in the blade each pixel is, up to 5, and the least depth that counts.

    The outermost pixels are mixed with the paper, so they count only if there is little else.
    """
    width, size = mask.shape[1], mask.size
    depth = mask.ravel() & np.uint8(1)
    least = np.zeros(size, np.uint8)
    inner = depth[width + 1 : size - width - 1]
    for _ in range(4):
        above, below = depth[: size - 2 * width], depth[2 * width :]
        middle = depth[width:]
        for index in range(len(above)):
            least[index] = min(above[index], middle[index], below[index])
        second, third = least[1:], least[2:]
        for index in range(len(inner)):
            deeper = np.uint8(min(least[index], second[index], third[index]) + np.uint8(1))
            inner[index] = deeper if inner[index] else np.uint8(0)
    blade = within = 0
    for index in range(size):
        blade += depth[index] > 0
        within += depth[index] > 1
    return depth, 2 if within > _INNER_SHARE * blade else 1


@kernel
def _whole(value: np.float32, inside: np.int16) -> np.int16:
    return np.int16(np.int16(np.int32(min(max(value, f32(-2)), f32(2)) * f32(UNIT))) * inside)


@kernel
def _root(value: np.float32) -> np.float32:
    return f32(np.copysign(np.sqrt(abs(value)), value))


@kernel
def _relative_light(gray: Pixels, depth: Pixels, least: int) -> tuple[Floats, float]:
    """Return lightness over its mean less 1, which is 0 off the blade, and that mean."""
    total, count, floor = np.uint32(0), np.uint32(0), np.uint8(least)
    for index in range(len(gray)):
        total = np.uint32(total + gray[index] * (depth[index] >= floor))
        count = np.uint32(count + (depth[index] >= floor))
    mean = total / max(float(count), 1.0)
    light, middle, gain = np.empty(len(gray), f32), f32(mean), f32(1 / (mean + _DARK))
    for index in range(len(gray)):
        light[index] = (f32(gray[index]) - middle) * gain * f32(depth[index] >= floor)
    return light, float(mean + _DARK)


@kernel
def _second_rows(values: Any, width: int, shift: int) -> Any:
    """Return the even rows of a flat picture, read `shift` places on, with 0 beyond its ends."""
    out = np.zeros((len(values) // width + 1) // 2 * width, values.dtype)
    for start in range(0, len(out), width):
        first = 2 * start + shift
        if first >= 0:
            source, target = values[first : first + width], out[start:]
            for x in range(len(source)):
                target[x] = source[x]
    return out


@kernel
def _colours(rgb: Pixels, core: Ints, reds: Ints, yellows: Ints) -> None:
    for index in range(len(core)):
        red, green, blue = f32(rgb[3 * index]), f32(rgb[3 * index + 1]), f32(rgb[3 * index + 2])
        gain = f32(4) / (red + green + blue + f32(_DARK_SUM))
        reds[index] = _whole((red - green) * gain, core[index])
        yellows[index] = _whole((f32(0.5) * (red + green) - blue) * gain, core[index])


@kernel
def _filter(light: Floats, core: Ints, width: int, reach: int, out: Ints) -> None:
    north_west = _second_rows(light, width, -reach * width - reach)
    west = _second_rows(light, width, -reach)
    south_west = _second_rows(light, width, reach * width - reach)
    north, centre, south = north_west[reach:], west[reach:], south_west[reach:]
    north_east, east, south_east = north[reach:], centre[reach:], south[reach:]
    size = len(east)  # what lies past it is in the view's margin
    out[: len(_FILTERS), size:] = 0
    ridges, sizes, slopes, lines, lengthwise = out[0], out[1], out[2], out[3], out[4]
    for at in range(size):
        across, along = south[at] - north[at], east[at] - west[at]
        slopes[at] = _whole(np.sqrt(np.sqrt(across * across + along * along)), core[at])
    for at in range(size):
        ridge = _root((south[at] + north[at]) + (east[at] + west[at]) - f32(4) * centre[at])
        ridges[at], sizes[at] = _whole(ridge, core[at]), _whole(abs(ridge), core[at])
    for at in range(size):
        straight = (south[at] + north[at]) - (east[at] + west[at])
        slant = f32(0.5) * ((north_west[at] + south_east[at]) - (north_east[at] + south_west[at]))
        line = np.sqrt(np.sqrt(straight * straight + slant * slant))
        gain = f32(1) / (line + f32(_FAINT))
        lines[at] = _whole(line, core[at])
        lengthwise[at] = _whole(straight * gain, core[at])


@kernel
def _blurred(light: Floats, width: int) -> Floats:
    for step in (1, width):
        out = np.zeros(len(light), np.float32)
        middle, after, target = light[step:], light[2 * step :], out[step:]
        for at in range(len(after)):
            target[at] = f32(0.5) * middle[at] + f32(0.25) * (light[at] + after[at])
        light = out
    return light
