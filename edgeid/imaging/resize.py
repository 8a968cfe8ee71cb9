"""Resizing by operations that give the same pixels on x86-64 and aarch64."""

import math

import numpy as np

from edgeid.imaging.arrays import Ints, Pixels
from edgeid.imaging.kernel import kernel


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
    resized = np.empty((height, width, *pixels.shape[2:]), np.uint8)
    _interpolate(pixels.reshape(len(pixels), -1), resized.reshape(height, -1), pixels.shape[1])
    return resized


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
def _interpolate(source: Pixels, target: Pixels, source_width: int) -> None:
    """Bilinear, in integers. OpenCV's exact kind takes several times as long."""
    depth = source.shape[1] // source_width
    rows, columns = _taps(len(source), len(target)), _taps(source_width, target.shape[1] // depth)
    taps = np.empty((3, target.shape[1]), np.uint32)
    lefts, rights, shares = taps[0], taps[1], taps[2]
    for at in range(len(shares)):
        x, channel = divmod(at, depth)
        lefts[at], rights[at] = columns[x, 0] * depth + channel, columns[x, 1] * depth + channel
        shares[at] = columns[x, 2]
    blend, word = np.empty(source.shape[1], np.uint32), np.uint32
    for y in range(len(target)):
        upper, lower, down, row = source[rows[y, 0]], source[rows[y, 1]], rows[y, 2], target[y]
        for at in range(len(blend)):
            blend[at] = upper[at] * (word(256) - down) + lower[at] * down
        for at in range(len(row)):
            mixed = blend[lefts[at]] * (word(256) - shares[at]) + blend[rights[at]] * shares[at]
            row[at] = word(mixed + word(1 << 15)) >> word(16)
