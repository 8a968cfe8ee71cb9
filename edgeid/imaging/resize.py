"""Resizing by operations that give the same pixels on x86-64 and aarch64."""

import math
from typing import Any

import numpy as np

from edgeid.imaging.arrays import Ints, Pixels
from edgeid.imaging.kernel import kernel

u32, u64 = np.uint32, np.uint64


def halve(pixels: Pixels) -> Pixels:
    """Return the rounded mean of each 2x2 block. An odd last row or column is dropped."""
    if pixels.shape[0] < 2 or pixels.shape[1] < 2:
        return pixels
    return _halve_gray(pixels) if pixels.ndim == 2 else _halve_rgb(pixels)


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Halve while that is possible, against aliasing, then interpolate the rest."""
    while pixels.shape[0] >= 2 * height and pixels.shape[1] >= 2 * width:
        pixels = halve(pixels)
    if pixels.shape[:2] == (height, width):
        return pixels
    # Bilinear, in integers. OpenCV's exact kind takes several times as long.
    interpolate = _interpolate_gray if pixels.ndim == 2 else _interpolate_rgb
    return interpolate(np.ascontiguousarray(pixels), width, height)


def scaled(width: int, height: int, share: float) -> tuple[int, int]:
    """Return the size that has this share of the pixels, with the aspect kept."""
    side = math.sqrt(share) + 1e-9
    return max(int(width * side), 1), max(int(height * side), 1)


@kernel
def _halve_gray(source: Pixels) -> Pixels:
    target = np.empty((source.shape[0] // 2, source.shape[1] // 2), np.uint8)
    for y in range(len(target)):
        upper, lower, row = source[2 * y], source[2 * y + 1], target[y]
        for x in range(len(row)):
            row[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2) >> 2
    return target


@kernel
def _halve_rgb(pixels: Pixels) -> Pixels:
    halved = np.empty((pixels.shape[0] // 2, pixels.shape[1] // 2, 3), np.uint8)
    source, target = pixels.reshape(len(pixels), -1), halved.reshape(len(halved), -1)
    # Averaging at every byte and then keeping half is faster than striding, as it vectorises.
    means = np.empty(2 * target.shape[1] - 3, np.uint8)
    for y in range(len(target)):
        upper, lower, row = source[2 * y], source[2 * y + 1], target[y]
        for x in range(len(means)):
            means[x] = (upper[x] + upper[x + 3] + lower[x] + lower[x + 3] + 2) >> 2
        for x in range(len(row) // 3):
            row[3 * x] = means[6 * x]
            row[3 * x + 1] = means[6 * x + 1]
            row[3 * x + 2] = means[6 * x + 2]
    return halved


@kernel
def _taps(source: int, target: int) -> Ints:
    """For each target pixel, the source pixels on either side and the second's share of 256."""
    taps = np.empty((target, 3), np.uint32)
    for at in range(target):
        place = max(round(((at + 0.5) * source / target - 0.5) * 256), 0)
        taps[at, 0], taps[at, 1] = place >> 8, min((place >> 8) + 1, source - 1)
        taps[at, 2] = place & 255
    return taps


@kernel
def _interpolate_gray(source: Pixels, width: int, height: int) -> Pixels:
    rows, columns = _taps(len(source), height), _taps(source.shape[1], width)
    target, blend = np.empty((height, width), np.uint8), np.empty(source.shape[1], np.uint32)
    for y in range(height):
        upper, lower, down, row = source[rows[y, 0]], source[rows[y, 1]], rows[y, 2], target[y]
        for x in range(len(blend)):
            blend[x] = upper[x] * (u32(256) - down) + lower[x] * down
        for x in range(width):
            row[x] = _mixed(blend[columns[x, 0]], blend[columns[x, 1]], columns[x, 2])
    return target


@kernel
def _interpolate_rgb(pixels: Pixels, width: int, height: int) -> Pixels:
    """This goes across first, as a pixel's three channels then fit one word, with 16 bits each."""
    rows, columns = _taps(len(pixels), height), _taps(pixels.shape[1], width)
    resized, words = np.empty((height, width, 3), np.uint8), np.empty(pixels.shape[1], u64)
    source, target = pixels.reshape(len(pixels), -1), resized.reshape(height, -1)
    stretched, held = np.empty((2, width), u64), np.full(2, -1)  # an even row and an odd one
    lanes, mixed = stretched.view(np.uint16), np.empty(4 * width, np.uint8)
    for y in range(height):
        for needed in rows[y, :2]:
            if held[needed & 1] != needed:
                held[needed & 1], row, out = needed, source[needed], stretched[needed & 1]
                for x in range(len(words)):
                    words[x] = row[3 * x] | row[3 * x + 1] << 16 | np.int64(row[3 * x + 2]) << 32
                for x in range(width):
                    left, right = words[columns[x, 0]], words[columns[x, 1]]
                    out[x] = left * u64(256 - columns[x, 2]) + right * u64(columns[x, 2])
        upper, lower = lanes[rows[y, 0] & 1], lanes[rows[y, 1] & 1]
        down, row = rows[y, 2], target[y]
        for at in range(len(mixed)):
            mixed[at] = _mixed(upper[at], lower[at], down)
        for x in range(width):
            for channel in range(3):
                row[3 * x + channel] = mixed[4 * x + channel]
    return resized


@kernel
def _mixed(first: Any, second: Any, share: Any) -> Any:
    """Return the grey level between two that are given in 256ths, as is the second's share."""
    return u32(first * u32(256 - share) + second * share + u32(1 << 15)) >> u32(16)
