"""Local binary patterns (Ojala, Pietikäinen and Mäenpää, 2002)."""

import math
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from edgeid.imaging.arrays import Pixels
from edgeid.imaging.histogram import patch_histograms
from edgeid.plugin.extractor import CodeExtractor, Codes, Floats, View, kernel

Mapping = Literal["uniform", "rotation-invariant", "rotation-invariant-uniform"]

WEIGHT_SUM = 1 << 22  # a weighted sum of grey-level differences still fits in 32 bits


class Lbp(CodeExtractor):
    """Compares each pixel with 8 points on a circle; the diagonal ones are interpolated.

    Bit 0 is the point to the right, and the bits go anticlockwise. A border of `radius` pixels gets
    no code. Operations: pixels x 9.
    """

    window = 9

    def __init__(
        self,
        radius: Annotated[int, msgspec.Meta(ge=1, le=16)] = 2,
        mapping: Mapping = "uniform",
    ) -> None:
        self._radius = radius
        # scikit-image rounds alike, and that rounding decides the ties.
        reach = round(radius / math.sqrt(2), 5)
        self._step, rest = int(reach), reach % 1
        shares = (1 - rest) ** 2, rest * (1 - rest), rest**2
        self._weights = tuple(np.int32(round(share * WEIGHT_SUM)) for share in shares)
        bin_of_code = [_bin_name(code, mapping) for code in range(256)]
        self.names = sorted(set(bin_of_code))
        self.bins = len(self.names)
        self._merge = np.equal.outer(bin_of_code, self.names).astype(np.float32)

    def codes(self, view: View) -> Codes:
        """Return the plain 8-bit patterns: merging bins is cheaper than mapping each pixel."""
        border = 2 * self._radius
        codes = np.empty((max(view.height - border, 0), max(view.width - border, 0)), np.uint8)
        _patterns(view.gray, self._radius, self._step, self._weights, codes)
        return codes

    def describe(self, prepared: Any, grid: int) -> Floats:
        codes, mask = prepared
        return patch_histograms(codes, 256, grid, mask) @ self._merge


def _bin_name(code: int, mapping: Mapping) -> str:
    turns = [(code >> by | code << 8 - by) & 255 for by in range(8)]
    if mapping != "rotation-invariant" and (code ^ turns[1]).bit_count() > 2:
        return "other"
    return f"b{code if mapping == 'uniform' else min(turns):08b}"


@kernel
def _patterns(gray: Pixels, radius: int, step: int, weights: Any, codes: Pixels) -> None:
    for y in range(len(codes)):
        row, middle = codes[y], y + radius
        centre = gray[middle, radius:]
        right, left = gray[middle, 2 * radius :], gray[middle]
        above, below = gray[y, radius:], gray[middle + radius, radius:]
        for x in range(len(row)):
            value = centre[x]
            row[x] = (
                (right[x] >= value)
                | (above[x] >= value) << 2
                | (left[x] >= value) << 4
                | (below[x] >= value) << 6
            )
        for bit, down, across in ((2, -1, 1), (8, -1, -1), (32, 1, -1), (128, 1, 1)):
            inner, outer = gray[middle + down * step], gray[middle + down * (step + 1)]
            start = radius + across * step
            near, beside = inner[start:], inner[start + across :]
            beyond, far = outer[start:], outer[start + across :]
            for x in range(len(row)):
                level = np.int32(centre[x])
                difference = np.int32(
                    weights[0] * (np.int32(near[x]) - level)
                    + weights[1] * (np.int32(beside[x]) + np.int32(beyond[x]) - 2 * level)
                    + weights[2] * (np.int32(far[x]) - level)
                )
                row[x] |= np.uint8(bit) if difference >= 0 else np.uint8(0)
