"""The strength of Gabor responses in each patch, over octaves and orientations."""

from typing import NamedTuple

import numpy as np

from edgeid.plugin.extractor import Extractor, Floats, View, kernel
from edgeid_gabor.filters import RADIUS, WAVELENGTH, Bytes, Shorts, make_taps, responses


class Octave(NamedTuple):
    """The filters' answers at one size of the view."""

    magnitudes: Shorts  # [height, orientations, width]
    gray: Bytes
    counted: Bytes  # 255 where a pixel counts, and 0 elsewhere


class Gabor(Extractor):
    """The mean and the spread of each filter's magnitude.

    Both are relative, so exposure does not matter. With `ranked`, each pixel's orientations are
    sorted by strength, so neither does the way that the sample lies. The border is mirrored, and
    on a leaf only the blade counts. Operations: pixels x 2 x 9 taps for each filter.
    """

    def __init__(self, octaves: int = 4, orientations: int = 6, ranked: bool = True) -> None:
        if not 1 <= octaves <= 6 or orientations not in range(2, 13, 2):
            raise ValueError("octaves must be 1 to 6, and orientations an even number up to 12")
        self._octaves, self._orientations, self._ranked = octaves, orientations, ranked
        self._taps = make_taps(orientations)
        bands = [
            f"rank{turn + 1}" if ranked else f"deg{180 * turn / orientations:g}"
            for turn in range(orientations)
        ]
        self.names = [
            f"wave{WAVELENGTH * 2**octave:g}-{band}-{figure}"
            for octave in range(octaves)
            for band in bands
            for figure in ("mean", "spread")
        ]

    def prepare(self, view: View) -> list[Octave]:
        gray = view.gray
        counted = np.full_like(gray, 255) if view.mask is None else view.mask
        octaves: list[Octave] = []
        for _ in range(self._octaves):
            if octaves:
                gray, counted = _halved(gray), (_halved(counted) == 255) * np.uint8(255)
            octaves.append(Octave(responses(gray, self._taps, self._ranked), gray, counted))
        return octaves

    def describe(self, prepared: list[Octave], grid: int) -> Floats:
        return np.hstack([_figures(*octave, grid) for octave in prepared])

    def operations(self, view: View) -> int:
        pixels = sum(view.pixel_count / 4**octave for octave in range(self._octaves))
        return round(pixels * self._orientations * 2 * (2 * RADIUS + 1))


@kernel
def _halved(pixels: Bytes) -> Bytes:
    """Average squares of four. A side of one pixel stays as it is."""
    height, width = pixels.shape
    half = np.empty((max(height // 2, 1), max(width // 2, 1)), np.uint8)
    for y in range(len(half)):
        upper, lower, row = pixels[2 * y], pixels[min(2 * y + 1, height - 1)], half[y]
        row[0] = (upper[0] + lower[0] + 1) >> 1
        for x in range(width // 2):
            row[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2) >> 2
    return half


@kernel
def _figures(magnitudes: Shorts, gray: Bytes, counted: Bytes, grid: int) -> Floats:
    """Return `[grid * grid, 2 * orientations]`. A patch with nothing to count gives zeros."""
    height, bands, width = magnitudes.shape
    figures = np.zeros((grid * grid, 2 * bands), np.float32)
    for patch in range(grid * grid):
        down, across = divmod(patch, grid)
        left, right = across * width // grid, (across + 1) * width // grid
        sums = np.zeros((bands, 2), np.int64)
        count, light = np.int64(0), np.int64(0)
        for y in range(down * height // grid, (down + 1) * height // grid):
            inside, tones = counted[y, left:right], gray[y, left:right]
            for x in range(len(inside)):
                count += np.int64(inside[x] & 1)
                light += np.int64(inside[x] & tones[x])
            for band in range(bands):
                row, total, squares = magnitudes[y, band, left:right], np.int64(0), np.int64(0)
                for x in range(len(row)):
                    value = np.uint16(row[x] if inside[x] else 0)
                    total += np.int64(value)
                    squares += np.int64(value) * np.int64(value)
                sums[band, 0] += total
                sums[band, 1] += squares
        for band in range(bands if count else 0):
            mean = sums[band, 0] / count
            variance = max(sums[band, 1] / count - mean * mean, 0.0)
            figures[patch, 2 * band] = np.sqrt(sums[band, 0] / (light + count))
            figures[patch, 2 * band + 1] = np.sqrt(variance) / (mean + 0.5)  # it was rounded down
    return figures
