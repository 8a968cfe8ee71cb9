"""Histograms: of per-pixel codes for each patch of a grid, and of values shared between two bins.

A value is shared between the two nearest bins so that no feature jumps. The shares are whole
numbers, whose sums vectorise and are the same on every CPU.
"""

import numpy as np

from edgeid.imaging.arrays import Codes, Floats, Ints, Pixels
from edgeid.imaging.kernel import kernel

WHOLE = 128  # one value's share
_BLOCK = 1024  # products whose sum fits 32 bits


def patch_histograms(codes: Codes, bins: int, grid: int, mask: Pixels | None = None) -> Floats:
    """Return `[grid * grid, bins]` shares. Patch edges are `i * size // grid`, so grids nest.

    `codes` may lack an even border that `mask` has. A patch with nothing to count gives zeros.
    """
    # A tally for every value of the type keeps a plugin's stray code inside our own memory.
    values = 256 if codes.itemsize == 1 else int(codes.max(initial=0)) + 1
    shares, strays = _histograms(codes, bins, max(values, bins), grid, mask)
    if strays:
        raise ValueError(f"{strays} codes are not below the number of bins, {bins}")
    return shares


@kernel
def _histograms(
    codes: Codes, bins: int, values: int, grid: int, mask: Pixels | None
) -> tuple[Floats, int]:
    height, width = codes.shape
    shares = np.zeros((grid * grid, bins), np.float32)
    # Neighbours often share a code. Four tallies keep their increments from waiting on each other.
    tallies = np.empty((4, values), np.uint32)
    first, second, third, fourth = tallies[0], tallies[1], tallies[2], tallies[3]
    strays = 0
    for patch in range(grid * grid):
        down, across = divmod(patch, grid)
        left, right = across * width // grid, (across + 1) * width // grid
        tallies[:] = 0
        for y in range(down * height // grid, (down + 1) * height // grid):
            row = codes[y, left:right]
            if mask is None:
                for step in range(len(row) // 4):
                    first[row[4 * step]] += 1
                    second[row[4 * step + 1]] += 1
                    third[row[4 * step + 2]] += 1
                    fourth[row[4 * step + 3]] += 1
                for code in row[len(row) // 4 * 4 :]:
                    first[code] += 1
            else:
                inside = mask[y + (mask.shape[0] - height) // 2]
                inside = inside[left + (mask.shape[1] - width) // 2 :]
                for x in range(len(row)):
                    if inside[x]:
                        tallies[x & 3, row[x]] += 1
        total = 0
        for code in range(values):
            first[code] += second[code] + third[code] + fourth[code]
            total += first[code]
        strays += int(first[bins:].sum())
        share = np.float32(1 / max(total, 1))
        for code in range(bins):
            shares[patch, code] = np.float32(first[code]) * share
    return shares, strays


@kernel
def share_out(values: Floats, low: float, high: float, bins: int) -> Ints:
    """Return `[bins, len(values)]`. The first bin lies at `low` and the last at `high`."""
    shares = np.empty((bins, len(values)), np.int16)
    top = np.float32(WHOLE * (bins - 1))
    start, gain = np.float32(low), np.float32(top / (high - low))
    places = np.empty(len(values), np.int16)
    for index in range(len(values)):
        place = (values[index] - start) * gain + np.float32(0.5)
        places[index] = np.int32(min(max(place, np.float32(0)), top))
    for number in range(bins):
        row, centre = shares[number], np.int16(WHOLE * number)
        for index in range(len(places)):
            away = np.int16(max(places[index], centre) - min(places[index], centre))
            row[index] = max(np.int16(WHOLE - away), np.int16(0))
    return shares


@kernel
def put_histogram(out: Floats, at: int, shares: Ints) -> int:
    """Write the square root of each bin's share from `at` on, and return the next free place."""
    for number in range(len(shares)):
        row, total = shares[number], np.int32(0)
        for index in range(len(row)):
            total = np.int32(total + row[index])
        out[at + number] = np.sqrt(total / (WHOLE * max(len(row), 1)))
    return at + len(shares)


@kernel
def put_joint(out: Floats, at: int, first: Ints, second: Ints, count: int) -> int:
    """Do the same for each pair of a bin of `first` and one of `second`, over `count` values."""
    for one in range(len(first)):
        for other in range(len(second)):
            out[at] = np.sqrt(dot(first[one], second[other]) / (WHOLE * WHOLE * count))
            at += 1
    return at


@kernel
def dot(first: Ints, second: Ints) -> int:
    """Return the sum of products of int16 values, none of which is above 2**20."""
    total = 0
    for start in range(0, len(first), _BLOCK):
        left, right, part = first[start : start + _BLOCK], second[start:], np.int32(0)
        for index in range(len(left)):
            part = np.int32(part + np.int32(left[index]) * np.int32(right[index]))
        total += int(part)
    return total


@kernel
def quantile(tally: Ints, share: float) -> int:
    """Return the value that this share of those counted in a tally do not pass."""
    value, seen, wanted = 0, tally[0], share * tally.sum()
    while seen < wanted:
        value += 1
        seen += tally[value]
    return value


def numbered(name: str, *counts: int) -> list[str]:
    """Return the names of a histogram's bins: `name_0`, ... or `name_0_0`, ..."""
    return ["_".join([name, *map(str, place)]) for place in np.ndindex(*counts)]
