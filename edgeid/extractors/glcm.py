"""The leaf paper's five measures of the grey-level co-occurrence matrix (Haralick, 1973)."""

import copy
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
import numpy as np

from edgeid.imaging.arrays import Ints, Pixels
from edgeid.plugin.extractor import Extractor, Floats, View, kernel

NAMES = ("texture0", "texture1", "texture2", "texture3", "texture4")
ENERGY, CONTRAST, CORRELATION, VARIANCE, HOMOGENEITY = range(5)


class Glcm(Extractor):
    """Energy, contrast, correlation, variance and homogeneity, as `texture0` to `texture4`.

    One symmetric matrix sums the four directions. A pair counts only if both pixels are in the
    patch and, on a leaf, on the blade. Operations: pixels x 4.
    """

    def __init__(
        self,
        levels: Annotated[int, msgspec.Meta(ge=2, le=128)] = 32,
        distance: Annotated[int, msgspec.Meta(ge=1, le=64)] = 1,
    ) -> None:
        self.names = NAMES
        self._levels, self._distance = levels, distance
        self._wanted = np.arange(len(NAMES))

    def only(self, names: Sequence[str]) -> "Glcm":
        narrowed = copy.copy(self)
        narrowed.names = names
        narrowed._wanted = np.array([NAMES.index(name) for name in names])
        return narrowed

    def prepare(self, view: View) -> Pixels:
        return _quantised(view.gray, view.mask, self._levels)

    def matrices(self, prepared: Pixels, grid: int) -> Ints:
        """Return the counts `[grid * grid, levels, levels]`."""
        return _matrices(prepared, self._levels, self._distance, grid)

    def describe(self, prepared: Any, grid: int) -> Floats:
        return _measures(self.matrices(prepared, grid), self._wanted)

    def operations(self, view: View) -> int:
        return view.pixel_count * 4


@kernel
def _quantised(gray: Pixels, mask: Pixels | None, levels: int) -> Pixels:
    """Return each pixel's level. Those off the mask get one more level, which is then left out."""
    quantised = np.empty_like(gray)
    for y in range(len(gray)):
        source, row = gray[y], quantised[y]
        for x in range(len(row)):
            row[x] = np.uint16(source[x] * np.uint16(levels)) >> 8
        if mask is not None:
            inside = mask[y]
            for x in range(len(row)):
                row[x] = row[x] if inside[x] else levels
    return quantised


@kernel
def _matrices(quantised: Pixels, levels: int, distance: int, grid: int) -> Ints:
    height, width = quantised.shape
    side = levels + 1
    matrices = np.empty((grid * grid, levels, levels), np.int64)
    # Neighbours often make the same pair. Four tallies keep them from waiting on each other.
    tallies = np.empty((4, side * side), np.uint32)
    pairs = np.empty(4 * width, np.uint16)
    for patch in range(grid * grid):
        down, across = divmod(patch, grid)
        left, right = across * width // grid, (across + 1) * width // grid
        bottom = (down + 1) * height // grid
        tallies[:] = 0
        for y in range(down * height // grid, bottom):
            row = quantised[y, left:right]
            count = _pair(row, row[distance:], side, pairs)
            if y + distance < bottom:
                below = quantised[y + distance, left:right]
                count += _pair(row, below, side, pairs[count:])
                count += _pair(row, below[distance:], side, pairs[count:])
                count += _pair(row[distance:], below, side, pairs[count:])
            _tally(pairs[:count], tallies)
        for first in range(levels):
            for second in range(levels):
                total = 0
                for tally in range(4):
                    total += tallies[tally, first * side + second]
                    total += tallies[tally, second * side + first]
                matrices[patch, first, second] = total
    return matrices


@kernel
def _pair(first: Pixels, second: Pixels, side: int, pairs: Ints) -> int:
    count = min(len(first), len(second))
    for x in range(count):
        pairs[x] = first[x] * np.uint16(side) + second[x]
    return count


@kernel
def _tally(pairs: Ints, tallies: Ints) -> None:
    quarter = len(pairs) // 4
    for x in range(quarter):
        for tally in range(4):
            tallies[tally, pairs[np.uint64(x + tally * quarter)]] += 1
    for pair in pairs[4 * quarter :]:
        tallies[0, pair] += 1


@kernel
def _measures(matrices: Ints, wanted: Ints) -> Floats:
    measures = np.empty((len(matrices), len(wanted)), np.float32)
    for patch, counts in enumerate(matrices):
        for column, measure in enumerate(wanted):
            if measure == CORRELATION:  # a flat patch has no variance, and counts as 1
                variance = _measure(counts, VARIANCE)
                contrast = _measure(counts, CONTRAST)
                measures[patch, column] = 1 - contrast / (2 * variance) if contrast else 1
            else:
                measures[patch, column] = _measure(counts, measure)
    return measures


@kernel
def _measure(counts: Ints, measure: int) -> float:
    total = max(counts.sum(), 1)
    mean = (counts.sum(axis=1) * np.arange(len(counts))).sum() / total
    value = 0.0
    for i in range(len(counts)):
        for j in range(len(counts)):
            if measure == ENERGY:
                weight = counts[i, j] / total
            elif measure == CONTRAST:
                weight = (i - j) ** 2
            elif measure == VARIANCE:
                weight = (i - mean) ** 2
            else:
                weight = 1 / (1 + (i - j) ** 2)
            value += weight * counts[i, j]
    return float(value / total)
