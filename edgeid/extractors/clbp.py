"""Completed local binary patterns (Guo, Zhang and Zhang, 2010)."""

import numpy as np

from edgeid.imaging.arrays import Pixels
from edgeid.imaging.kernel import gap
from edgeid.plugin.extractor import CodeExtractor, Codes, Floats, View, kernel

PATTERNS = 10  # 0 to 8 neighbours in one run, or several runs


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
    values = gray.reshape(-1)
    below = values[radius * gray.shape[1] :]
    brightness, gaps, pairs = 0, 0, len(below)
    for at in range(len(values)):
        brightness += values[at]
    for at in range(len(below)):
        gaps += gap(values[at], below[at])
    for y in range(len(gray)):
        row, right = gray[y], gray[y, radius:]
        for x in range(len(right)):
            gaps += gap(row[x], right[x])
        pairs += len(right)
    return np.uint8(brightness // len(values)), np.uint8(gaps // max(pairs, 1))


@kernel
def _codes(gray: Pixels, radius: int, diagonal: int) -> Pixels:
    height, width = max(gray.shape[0] - 2 * radius, 0), max(gray.shape[1] - 2 * radius, 0)
    codes = np.empty((height, width), np.uint8)
    middle, step = _mean_and_step(gray, radius)
    near, far = radius - diagonal, radius + diagonal
    for y in range(height):
        out, centres = codes[y], gray[y + radius, radius:]
        n, s = gray[y, radius:], gray[y + 2 * radius, radius:]
        w, e = gray[y + radius], gray[y + radius, 2 * radius :]
        nw, ne = gray[y + near, near:], gray[y + near, far:]
        sw, se = gray[y + far, near:], gray[y + far, far:]
        for x in range(width):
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
            out[x] = (c > middle) * PATTERNS * PATTERNS + signs * PATTERNS + sizes
    return codes
