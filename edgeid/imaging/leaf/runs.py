"""Connected regions of a small mask, as runs of pixels. There are far fewer runs than pixels."""

import numpy as np

from edgeid.imaging.arrays import Ints, Pixels
from edgeid.imaging.kernel import kernel


@kernel
def find_runs(mask: Pixels, diagonal: int) -> tuple[Ints, int]:
    """Return each run's row, start, end and region, and one more than the highest region.

    Regions count from 1. With `diagonal` 1, pixels that share only a corner are connected.
    """
    height, width = mask.shape
    runs = np.empty((height * (width // 2 + 1), 4), np.int32)
    parents = np.empty(len(runs), np.int32)
    count = above = 0
    for y in range(height):
        row, first, x = mask[y], count, 0
        while True:
            while x < width and not row[np.uint32(x)]:
                x += 1
            if x == width:
                break
            start = x
            while x < width and row[np.uint32(x)]:
                x += 1
            runs[count, 0], runs[count, 1], runs[count, 2], parents[count] = y, start, x, count
            while above < first and runs[above, 2] + diagonal <= start:
                above += 1
            for other in range(above, first):
                if runs[other, 1] >= x + diagonal:
                    break
                one, two = _root(parents, other), _root(parents, count)
                parents[max(one, two)] = min(one, two)
            count += 1
        above = first
    regions = 1
    for run in range(count):
        if parents[run] == run:
            runs[run, 3] = regions
            regions += 1
        else:
            runs[run, 3] = runs[parents[run], 3]
    return runs[:count], regions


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
