"""Copies a blade out of its picture into a view, in whole numbers so that every CPU agrees."""

import numpy as np

from edgeid.imaging.arrays import Codes, Flags, Floats, Ints, Pixels
from edgeid.imaging.kernel import kernel

u64 = np.uint64

_PALE = 185  # a leaf paler than this lies on black, and any other on white
_LANES = u64(0x00FF00FF00FF00FF)
_HALVES = u64(0x0080008000800080)


@kernel
def packed(
    pixels: Pixels, contrast: Pixels, left: int, top: int, halvings: int
) -> tuple[Codes, int, int]:
    """Return red, green, blue and contrast as one word a pixel, and the corner that they start at.

    `contrast` lies at `left` and `top` in a picture that is `pixels` before `halvings` more.
    """
    height, width, channels = pixels.shape
    x0, y0 = min(max(left, 0) >> halvings, width - 2), min(max(top, 0) >> halvings, height - 2)
    x1 = max(min(left + contrast.shape[1] >> halvings, width), x0 + 2)
    y1 = max(min(top + contrast.shape[0] >> halvings, height), y0 + 2)
    words = np.empty((y1 - y0, x1 - x0), np.uint32)
    rows, middle = pixels.reshape(height, width * channels), (1 << halvings) // 2
    unlike = np.zeros(x1 - x0, np.uint8)
    for y in range(y0, y1):
        row, out = rows[y, x0 * channels :], words[y - y0]
        line = contrast[min(max((y << halvings) + middle - top, 0), len(contrast) - 1)]
        if halvings:
            for x in range(len(out)):
                unlike[x] = line[min(max((x + x0 << halvings) + middle - left, 0), len(line) - 1)]
        else:
            unlike = line[x0 - left :]
        if channels == 1:
            for x in range(len(out)):
                out[x] = row[x] * 0x010101 | unlike[x] << 24
        else:
            for x in range(len(out)):
                out[x] = row[3 * x] | row[3 * x + 1] << 8 | row[3 * x + 2] << 16 | unlike[x] << 24
    return words, x0, y0


@kernel
def warped(
    words: Codes,
    outline: Floats,
    size: tuple[int, int],
    corner: tuple[float, float],
    step: tuple[float, float],
    least_contrast: int,
) -> tuple[Pixels, Pixels, Pixels]:
    """Return RGB, grey and the mask of a view of this width and height.

    Its first pixel is at `corner` in `words`, and the next in its row one `step` further. The mask
    is what `outline` encloses, less the holes and gaps through which the paper shows.
    """
    width, height = size
    source, stride = words.ravel(), u64(words.shape[1])
    found = np.zeros((height, width), np.uint32)
    step_x, step_y = int(step[0] * 65536), int(step[1] * 65536)
    last_x, last_y = (words.shape[1] - 1 << 16) - 1, (words.shape[0] - 1 << 16) - 1
    crossed, firsts, lasts = _crossings(outline, width, height)
    for y in range(height):
        left = int((corner[0] - step[1] * y) * 65536) + 2048
        top = int((corner[1] + step[0] * y) * 65536) + 2048
        toggles, out, inside = crossed[y], found[y], False
        for x in range(firsts[y], lasts[y]):
            inside ^= toggles[u64(x)]
            if inside:
                u = u64(min(max(left + step_x * x, 0), last_x))
                v = u64(min(max(top + step_y * x, 0), last_y))
                at = (v >> u64(16)) * stride + (u >> u64(16))
                out[u64(x)] = _mix(
                    source, at, stride, u >> u64(12) & u64(15), v >> u64(12) & u64(15)
                )
    return _unpacked(found, max(least_contrast, 1))


@kernel
def _crossings(outline: Floats, width: int, height: int) -> tuple[Flags, Ints, Ints]:
    """Mark each row's pixels at which inside and outside change, and note the first and last."""
    crossed = np.zeros((height, width), np.bool_)
    firsts, lasts = np.full(height, width, np.int32), np.zeros(height, np.int32)
    x0, y0 = outline[-1, 0], outline[-1, 1]
    for index in range(len(outline)):
        x1, y1 = outline[index, 0], outline[index, 1]
        for y in range(int(min(y0, y1)) + 1, int(max(y0, y1)) + 1):
            x = int(x0 + (x1 - x0) * (y - y0) / (y1 - y0)) + 1
            crossed[y, x] ^= True
            firsts[y], lasts[y] = min(firsts[y], x), max(lasts[y], x)
        x0, y0 = x1, y1
    return crossed, firsts, lasts


@kernel
def _mix(source: Codes, at: u64, stride: u64, u: u64, v: u64) -> u64:
    """Interpolate a word's four bytes at once, in sixteenths of a pixel."""
    one, whole = u64(1), u64(16)
    upper = _spread(source[at]) * (whole - u) + _spread(source[at + one]) * u
    lower = _spread(source[at + stride]) * (whole - u) + _spread(source[at + stride + one]) * u
    lanes = upper * (whole - v) + lower * v + _HALVES >> u64(8) & _LANES
    return lanes | lanes >> u64(24)


@kernel
def _spread(word: np.uint32) -> u64:
    return (u64(word) | u64(word) << u64(24)) & _LANES


@kernel
def _unpacked(found: Codes, least_contrast: int) -> tuple[Pixels, Pixels, Pixels]:
    height, width = found.shape
    rgb = np.empty((height, width, 3), np.uint8)
    gray, mask = np.empty((height, width), np.uint8), np.empty((height, width), np.uint8)
    words, colours, grays, inside = found.ravel(), rgb.ravel(), gray.ravel(), mask.ravel()
    least, excess = np.uint32(least_contrast << 24), 0
    for x in range(len(words)):
        word = words[x]
        light = 77 * (word & 255) + 150 * (word >> 8 & 255) + 29 * (word >> 16 & 255) + 128 >> 8
        grays[x], inside[x] = light, 255 * (word >= least)
    for x in range(len(words)):
        excess += np.int16(grays[x] - _PALE) * (inside[x] > 0)
    plain = np.uint32(0 if excess > 0 else 0xFFFFFF)
    for x in range(len(words)):
        word = words[x] if inside[x] else plain
        colours[3 * x], colours[3 * x + 1], colours[3 * x + 2] = word, word >> 8, word >> 16
    for x in range(len(words)):
        grays[x] = grays[x] if inside[x] else np.uint8(plain)
    return rgb, gray, mask
