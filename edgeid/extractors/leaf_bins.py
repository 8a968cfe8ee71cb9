"""Histograms in which a value is shared between the two nearest bins, so none jumps.

Shares are whole numbers, whose sums vectorise and are the same on every CPU.
"""

import numpy as np

from edgeid.imaging.arrays import Floats, Ints
from edgeid.imaging.kernel import kernel

WHOLE = 128  # one value's share
_BLOCK = 1024  # products whose sum fits 32 bits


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


def numbered(name: str, *counts: int) -> list[str]:
    """Return the names of a histogram's bins: `name_0`, ... or `name_0_0`, ..."""
    return ["_".join([name, *map(str, place)]) for place in np.ndindex(*counts)]
