"""Connected regions of a small mask, as runs of pixels. There are far fewer runs than pixels."""

import numpy as np

from edgeid.imaging.arrays import Ints, Pixels
from edgeid.imaging.kernel import kernel

u64 = np.uint64

_BYTES_TO_BITS = u64(0x0102040810204080)  # times 8 bytes of 0 or 1, it has them in its top byte
# A de Bruijn sequence: times a single bit, its top six bits tell which bit that was.
_SEQUENCE = u64(0x03F79D71B4CB0A89)
_PLACE_OF_BIT = np.argsort(_SEQUENCE << np.arange(64, dtype=u64) >> u64(58))


@kernel
def find_runs(mask: Pixels, diagonal: int) -> tuple[Ints, int]:
    """Return each run's row, start, end and region, and one more than the highest region.

    Regions count from 1. With `diagonal` 1, pixels that share only a corner are connected.
    """
    places, stride = _changes(mask), mask.shape[1] + 1
    count = len(places) // 2
    runs, parents = np.empty((count, 4), np.int32), np.empty(count, np.int32)
    above = 0
    for run in range(count):
        start, end = places[2 * run], places[2 * run + 1]
        y = np.uint32(start) // np.uint32(stride)
        runs[run, 0], runs[run, 1], runs[run, 2] = y, start - y * stride, end - y * stride
        start, end = start - stride - diagonal, end - stride + diagonal  # in the row above
        while places[2 * above + 1] <= start:
            above += 1
        root, other = run, above
        parents[run] = run
        while places[2 * other] < end:
            joined = _root(parents, other)
            parents[max(root, joined)] = min(root, joined)
            root, other = min(root, joined), other + 1
    regions = 1
    for run in range(count):
        if parents[run] == run:
            runs[run, 3] = regions
            regions += 1
        else:
            runs[run, 3] = runs[parents[run], 3]
    return runs, regions


@kernel
def _changes(mask: Pixels) -> Ints:
    """Return where runs start and end, as places in the flattened mask with a 0 after each row.

    It reads 64 pixels at once, since a branch for each pixel is often mispredicted.
    """
    height, width = mask.shape
    flat = np.zeros((height * (width + 1) + 63) // 64 * 64, np.uint8)
    for y in range(height):
        row, out = mask[y], flat[y * (width + 1) :]
        for x in range(width):
            out[x] = row[x] != 0
    words, places = flat.view(np.uint64), np.empty(len(flat), np.int32)
    count, before = 0, u64(0)
    for block in range(len(flat) // 64):
        bits = u64(0)
        for word in range(8):
            bits |= (words[8 * block + word] * _BYTES_TO_BITS >> u64(56)) << u64(8 * word)
        changes, before = bits ^ (bits << u64(1) | before), bits >> u64(63)
        while changes:
            rest = changes & changes - u64(1)  # without its lowest bit
            places[u64(count)] = 64 * block + _PLACE_OF_BIT[(changes ^ rest) * _SEQUENCE >> u64(58)]
            count, changes = count + 1, rest
    return places[:count]


@kernel
def _root(parents: Ints, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@kernel
def paint(canvas: Ints, runs: Ints, values: Ints) -> None:
    """Give each run's pixels the value of its region."""
    for run in range(len(runs)):
        row, value = canvas[runs[run, 0], runs[run, 1] : runs[run, 2]], values[runs[run, 3]]
        for x in range(len(row)):
            row[x] = value
