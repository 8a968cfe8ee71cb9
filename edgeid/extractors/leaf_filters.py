"""What `leaf-texture` reads at the pixels of a blade. Pictures are flat, so loops vectorise."""

from typing import Any

import numpy as np

from edgeid.imaging.arrays import Floats, Ints, Pixels
from edgeid.imaging.kernel import kernel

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

_COUNT, _EACH = len(RESPONSES), len(_FILTERS)


@kernel
def responses(rgb: Pixels, gray: Pixels, mask: Pixels) -> tuple[Ints, Ints, float]:
    """Return `[responses, pixels]`, 1 for each pixel that counts, and the blade's mean lightness.

    Filters read every row, but only every second row is given. Pixels that do not count give 0.
    """
    width = mask.shape[1]
    all_depths, least = _depths(mask)
    light, mean = _relative_light(gray.ravel(), all_depths, least)
    depth, own = _second_rows(all_depths, width, 0), _second_rows(light, width, 0)
    core, values = np.empty(len(depth), np.int16), np.empty((_COUNT, len(depth)), np.int16)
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
    out[:_EACH, size:] = 0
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
