"""Completed local binary patterns (Guo, Zhang and Zhang, 2010)."""

import numpy as np

from edgeid.imaging.arrays import Pixels
from edgeid.imaging.kernel import gap
from edgeid.plugin.extractor import CodeExtractor, Codes, Floats, View, kernel

PATTERNS = 10  # 0 to 8 neighbours in one run, or several runs
_BLOCK = 1 << 20  # gaps whose sum fits 32 bits


class Clbp(CodeExtractor):
    """Sign, magnitude and centre patterns, counted jointly; the same when turned or mirrored.

    The 8 neighbours are the whole pixels nearest to a circle of `radius`, so a border of that
    width has no code. Gives the square roots of 200 shares, for 9 operations a pixel.
    """

    bins = 2 * PATTERNS * PATTERNS
    window = 9
    names = tuple(f"c{c}_s{s}_m{m}" for c, s, m in np.ndindex(2, PATTERNS, PATTERNS))

    def __init__(self, radius: int = 1) -> None:
        if not 1 <= radius <= 16:
            raise ValueError("radius must be from 1 to 16")
        self._radius, self._diagonal = radius, round(radius / 2**0.5)

    def codes(self, view: View) -> Codes:
        return _codes(view.gray, self._radius, self._diagonal)

    def describe(self, prepared: object, grid: int) -> Floats:
        return np.sqrt(super().describe(prepared, grid))


@kernel
def _pattern(*bits: bool) -> np.uint8:
    a, b, c, d, e, f, g, h = bits
    u = np.uint8
    ones = u(u(a) + u(b) + u(c) + u(d) + u(e) + u(f) + u(g) + u(h))
    runs = u(u(a > b) + u(b > c) + u(c > d) + u(d > e) + u(e > f) + u(f > g) + u(g > h) + u(h > a))
    return ones if runs <= u(1) else u(PATTERNS - 1)


@kernel
def _mean_and_step(gray: Pixels, radius: int) -> tuple[np.uint8, np.uint8]:
    """Return the mean grey, and the mean gap between pixels `radius` apart, down or across."""
    values, width = gray.reshape(-1), gray.shape[1]
    below, right = values[radius * width :], values[radius:]
    gaps, pairs = _total_gap(values, below) + _total_gap(values, right), len(below) + len(right)
    for end in range(width, len(values), width):  # these pairs run on into a later row
        for at in range(max(end - radius, end - width), min(end, len(right))):
            gaps, pairs = gaps - gap(values[at], right[at]), pairs - 1
    brightness = _total_gap(values, np.zeros_like(values))
    return np.uint8(brightness // len(values)), np.uint8(gaps // max(pairs, 1))


@kernel
def _total_gap(values: Pixels, others: Pixels) -> int:
    total = 0
    for start in range(0, len(others), _BLOCK):
        left, right, part = values[start:], others[start : start + _BLOCK], np.int32(0)
        for at in range(len(right)):
            part = np.int32(part + abs(np.int32(np.int32(left[at]) - np.int32(right[at]))))
        total += int(part)
    return total


@kernel
def _codes(gray: Pixels, radius: int, diagonal: int) -> Pixels:
    stride = gray.shape[1]
    codes = np.empty((max(len(gray) - 2 * radius, 0), max(stride - 2 * radius, 0)), np.uint8)
    if not codes.size:
        return codes
    middle, step = _mean_and_step(gray, radius)
    # One loop over the flattened picture vectorises better than one for each row.
    values, flat = gray.reshape(-1), np.empty(len(codes) * stride - 2 * radius, np.uint8)
    centre, down, slant = radius * (stride + 1), radius * stride, diagonal * stride
    n, s, centres = values[centre - down :], values[centre + down :], values[centre:]
    w, e = values[centre - radius :], values[centre + radius :]
    nw, ne = values[centre - slant - diagonal :], values[centre - slant + diagonal :]
    sw, se = values[centre + slant - diagonal :], values[centre + slant + diagonal :]
    for x in range(len(flat)):
        c = centres[x]
        signs = _pattern(
            n[x] >= c, ne[x] >= c, e[x] >= c, se[x] >= c,
            s[x] >= c, sw[x] >= c, w[x] >= c, nw[x] >= c,
        )  # fmt: skip
        sizes = _pattern(
            gap(n[x], c) > step, gap(ne[x], c) > step, gap(e[x], c) > step,
            gap(se[x], c) > step, gap(s[x], c) > step, gap(sw[x], c) > step,
            gap(w[x], c) > step, gap(nw[x], c) > step,
        )  # fmt: skip
        flat[x] = (c > middle) * PATTERNS * PATTERNS + signs * PATTERNS + sizes
    for y in range(len(codes)):
        row, found = codes[y], flat[y * stride :]
        for x in range(len(row)):
            row[x] = found[x]
    return codes
