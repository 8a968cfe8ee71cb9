"""Describes and counts the pixels of a small picture, to tell a leaf from a ground of many colours.

Lightness and colour are both compressed. A pale leaf on grey stone then differs from its ground
about as much as a shadow does, and a red cloth does not use up all the bins.
"""

import numpy as np

from edgeid.imaging.arrays import Box, Codes, Ints, Pixels
from edgeid.imaging.kernel import gap, kernel

f32 = np.float32

NEUTRAL = 128  # how red and how yellow grey is
_SIDE = 16  # bins along each tone; the outermost stay empty, so that counts can spread into them
BINS = _SIDE**3

# These were chosen by eye, on photos of leaves on tables, floors and cloth.
_DARK = f32(90)  # added to R + G + B, so that noise in the dark is not colour
_COLOUR_GAIN, _LIGHT_GAIN = f32(600), f32(170)
_HALF_LIGHT = f32(400)  # the R + G + B that gives half of the lightness
_HALF_STEP, _HALF_STEP_SHARE = f32(6), f32(0.1)  # likewise for a step: levels, and of its green
_NARROWEST_BIN = 4  # a camera's noise would fill narrower ones
_COUNTED = 2000  # pixels; of several times as many, only some are counted
_RARE = 0.01  # added to the share of pixels that are this rough, so that a few decide nothing
_ROOM = f32(4)  # of 255: what is left for roughness to decide where colour is certain


@kernel
def tone_planes(pixels: Pixels, box: Box) -> Pixels:
    """Return `[3, height, width]` for a box: how light, how red and how yellow each pixel is."""
    left, top, right, bottom = box
    channels, rows = pixels.shape[2], pixels.reshape(len(pixels), -1)
    planes = np.full((3, bottom - top, right - left), NEUTRAL, np.uint8)
    for y in range(bottom - top):
        row = rows[top + y, left * channels :]
        lights, reds, yellows = planes[0, y], planes[1, y], planes[2, y]
        if channels == 1:
            for x in range(len(lights)):
                lights[x] = _light(f32(3) * f32(row[x]))
            continue
        for x in range(len(lights)):
            r, g, b = f32(row[3 * x]), f32(row[3 * x + 1]), f32(row[3 * x + 2])
            lights[x] = _light(r + g + b)
            reds[x] = _colour(r - g, r + g + b)
            yellows[x] = _colour(f32(0.5) * (r + g) - b, r + g + b)
    return planes


@kernel
def _light(total: np.float32) -> np.int32:
    return np.int32(_LIGHT_GAIN * total / (total + _HALF_LIGHT))


@kernel
def _colour(difference: np.float32, total: np.float32) -> np.int32:
    gained = difference * _COLOUR_GAIN
    return np.int32(f32(NEUTRAL + 0.5) + gained / (total + _DARK + abs(gained) * f32(1 / 127)))


@kernel
def fine_steps(pixels: Pixels) -> Pixels:
    """Return how much each pixel's green differs from its neighbours', from 0 to 255."""
    height, width, channels = pixels.shape
    values, green = pixels.ravel(), np.empty(height * width, np.uint8)
    if channels == 1:
        green = values
    else:
        for at in range(len(green)):
            green[at] = values[3 * at + 1]
    steps = np.empty((height, width), np.uint8)
    out, middle = steps.ravel()[width:-width], green[width:]
    before, after, below = green[width - 1 :], green[width + 1 :], green[2 * width :]
    for at in range(len(out)):
        across = max(gap(middle[at], before[at]), gap(middle[at], after[at]))
        down = max(gap(middle[at], green[at]), gap(middle[at], below[at]))
        step = f32(across) + f32(down)
        half = _HALF_STEP + _HALF_STEP_SHARE * f32(middle[at])
        out[at] = np.int32(f32(255) * step / (step + half))
    for x in range(width):
        steps[0, x], steps[-1, x] = steps[1, x], steps[-2, x]
    return steps


@kernel
def without_ridges(plane: Pixels) -> Pixels:
    """Return a plane without ridges narrower than 3 pixels. Of steps, that leaves the grain."""
    source, target = plane.copy().ravel(), plane.copy().ravel()
    for lowest in (True, False):
        for stride in (1, plane.shape[1]):
            middle, after, out = source[stride:], source[2 * stride :], target[stride:]
            if lowest:
                for at in range(len(after)):
                    out[at] = min(source[at], middle[at], after[at])
            else:
                for at in range(len(after)):
                    out[at] = max(source[at], middle[at], after[at])
            source, target = target, source
    return source.reshape(plane.shape)


@kernel
def colour_bins(planes: Pixels) -> Codes:
    """Return each pixel's bin. The bins span the tones that these planes hold."""
    bins = np.zeros(planes.shape[1:], np.uint16)
    out = bins.ravel()
    for plane in range(3):
        tones = planes[plane].ravel()
        low = high = tones[0]
        for at in range(len(tones)):
            low, high = min(low, tones[at]), max(high, tones[at])
        gain = np.uint16(min(256 * (_SIDE - 2) // int(high - low + 1), 256 // _NARROWEST_BIN))
        for at in range(len(tones)):
            out[at] = out[at] * _SIDE + 1 + (np.uint16(np.uint8(tones[at] - low) * gain) >> 8)
    return bins


@kernel
def colour_shares(bins: Codes, inside: Pixels, outside: Pixels) -> Pixels:
    """Return for each pixel how much of its colour lies inside, from 0 to 255.

    `inside` and `outside` say how much each pixel counts for either side.
    """
    codes, ours, theirs = bins.ravel(), inside.ravel(), outside.ravel()
    counts = np.zeros(2 * BINS, np.int32)
    for at in range(0, len(codes), 1 + 2 * (len(codes) // (2 * _COUNTED))):
        counts[2 * codes[at]] += ours[at]
        counts[2 * codes[at] + 1] += theirs[at]
    spread = _spread(counts)
    table = np.empty(BINS, np.uint8)
    for code in range(BINS):
        within, beyond = f32(spread[2 * code]), f32(spread[2 * code + 1])
        table[code] = np.int32(f32(255) * (within + f32(1)) / (within + beyond + f32(2)))
    shares = np.empty(bins.shape, np.uint8)
    out = shares.ravel()
    for at in range(len(codes)):
        out[at] = table[codes[at]]
    return shares


@kernel
def _spread(counts: Ints) -> Ints:
    """Share pairs of counts with the bins around them, and most evenly along lightness."""
    source, target = counts, np.zeros_like(counts)
    for stride, own in ((2, 4), (2 * _SIDE, 4), (2 * _SIDE * _SIDE, 1)):
        middle, after, out = source[stride:], source[2 * stride :], target[stride:]
        weight = np.int32(own)
        for at in range(len(after)):
            out[at] = source[at] + weight * middle[at] + after[at]
        source, target = target, source
    return source


@kernel
def likeness(bins: Codes, rough: Pixels, inside: Pixels, outside: Pixels) -> Pixels:
    """Return `colour_shares`, weighed by how usual a pixel's roughness is on either side."""
    shares = colour_shares(bins, inside, outside)
    levels, ours, theirs, out = rough.ravel(), inside.ravel(), outside.ravel(), shares.ravel()
    within, beyond = np.zeros(34, np.int64), np.zeros(34, np.int64)  # 32 bins, and one at each end
    for at in range(0, len(levels), 3):
        within[1 + (levels[at] >> 3)] += ours[at]
        beyond[1 + (levels[at] >> 3)] += theirs[at]
    odds, all_within, all_beyond = np.empty(32, np.float32), within.sum() + 1, beyond.sum() + 1
    for level in range(32):
        usual = within[level : level + 3].sum() / all_within + _RARE
        odds[level] = usual / (beyond[level : level + 3].sum() / all_beyond + _RARE)
    for at in range(len(levels)):
        leaf, ground = f32(out[at]) + _ROOM, f32(255) - f32(out[at]) + _ROOM
        leaf *= odds[levels[at] >> 3]
        out[at] = np.int32(f32(255) * leaf / (leaf + ground))
    return shares


@kernel
def blurred(plane: Pixels) -> Pixels:
    """Return a plane under a 3x3 binomial blur. Its edge is repeated outward."""
    height, width = plane.shape
    out, sums = np.empty_like(plane), np.empty(width + 2, np.uint16)
    middle, after = sums[1:], sums[2:]
    for y in range(height):
        above, row, below = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)]
        for x in range(width):
            middle[x] = above[x] + 2 * row[x] + below[x]
        sums[0], sums[width + 1] = sums[1], sums[width]
        target = out[y]
        for x in range(width):
            target[x] = np.uint16(sums[x] + 2 * middle[x] + after[x] + 8) >> 4
    return out
