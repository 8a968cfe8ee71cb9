"""Histograms of per-pixel codes, for each patch of a grid."""

import numpy as np

from edgeid.imaging.arrays import Codes, Floats, Pixels
from edgeid.imaging.kernel import kernel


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
