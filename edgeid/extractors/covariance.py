"""Region covariance (Tuzel, Porikli and Meer, 2006) of colour and of edges at three sizes."""

from typing import Any

import numpy as np

from edgeid.extractors.responses import BORDER, CHANNELS, COUNT, Shorts, responses
from edgeid.plugin.extractor import Extractor, Floats, View, kernel

RUN = 512  # products that can be summed in 32 bits
NOISE = 8.0  # a variance of about 1%, below which differences are those of JPEG and rounding
SHIFTS = (0.03, 0.3, 3.0)
WIDTH = 2 * COUNT + 3 + COUNT * (COUNT + 1) // 2


class Covariance(Extractor):
    """How colour, edges and spots of three sizes go together; the same when turned or mirrored.

    Gives each response's log deviation and its mean over that deviation, the mean colour, and the
    matrix logarithm of the correlations. Responses are taken at half the view's size, less a
    border of 3 pixels, for about 130 operations a pixel of the view.
    """

    needs = "frame"
    names = (
        *(f"{channel}_deviation" for channel in CHANNELS),
        *(f"{channel}_relative_mean" for channel in CHANNELS),
        *(f"{channel}_mean" for channel in CHANNELS[:3]),
        *(f"{one}_with_{other}" for at, one in enumerate(CHANNELS) for other in CHANNELS[at:]),
    )

    def prepare(self, view: View) -> Shorts:
        return responses(view)

    def describe(self, prepared: Shorts, grid: int) -> Floats:
        height, width = prepared.shape[1] - 2 * BORDER, prepared.shape[2] - 2 * BORDER
        if grid == 1:  # the border is zeros, so it need not be cut off
            return _describe(prepared.reshape(COUNT, -1), height * width)
        rows = []
        for down, across in np.ndindex(grid, grid):
            top, bottom = (BORDER + edge * height // grid for edge in (down, down + 1))
            left, right = (BORDER + edge * width // grid for edge in (across, across + 1))
            patch = np.array(prepared[:, top:bottom, left:right]).reshape(COUNT, -1)
            rows.append(_describe(patch, patch.shape[1]))
        return np.concatenate(rows)

    def operations(self, view: View) -> int:
        return 130 * view.pixel_count


@kernel
def _describe(planes: Shorts, pixels: int) -> Floats:
    sums, products = _sums(planes)
    means = sums / max(pixels, 1)
    matrix = np.empty((COUNT, COUNT))
    for one in range(COUNT):
        for other in range(one, COUNT):
            covariance = products[one, other] / max(pixels, 1) - means[one] * means[other]
            matrix[one, other] = matrix[other, one] = covariance
        matrix[one, one] += NOISE
    deviations = np.sqrt(np.diag(matrix))
    for one in range(COUNT):
        for other in range(COUNT):
            matrix[one, other] /= deviations[one] * deviations[other]
    logarithm = _logarithm(matrix, (len(planes) + 31) // 32 * 32)
    row = np.empty((1, WIDTH), np.float32)
    at = 2 * COUNT + 3
    for one in range(COUNT):
        row[0, one], row[0, COUNT + one] = np.log(deviations[one]), means[one] / deviations[one]
        for other in range(one, COUNT):
            row[0, at] = logarithm[one, other]
            at += 1
    for one in range(3):
        row[0, 2 * COUNT + one] = means[one] / 256
    return row


@kernel
def _sums(planes: Shorts) -> tuple[Any, Any]:
    """Return each plane's sum, and the sums of products on and above the diagonal."""
    sums, products = np.zeros(COUNT), np.zeros((COUNT, COUNT + 4), np.int64)
    word, last = np.int32, COUNT - 1
    for start in range(0, planes.shape[1], RUN):
        for one in range(COUNT):
            own = planes[one, start : start + RUN]
            total = word(0)
            for at in range(len(own)):
                total = word(total + own[at])
            sums[one] += total
            # Four at a time, since loading is what takes the time.
            for other in range(one, COUNT, 4):
                a, b = planes[other, start:], planes[min(other + 1, last), start:]
                c, d = planes[min(other + 2, last), start:], planes[min(other + 3, last), start:]
                with_a = with_b = with_c = with_d = word(0)
                for at in range(len(own)):
                    with_a, with_b = word(with_a + own[at] * a[at]), word(with_b + own[at] * b[at])
                    with_c, with_d = word(with_c + own[at] * c[at]), word(with_d + own[at] * d[at])
                products[one, other] += with_a
                products[one, other + 1] += with_b
                products[one, other + 2] += with_c
                products[one, other + 3] += with_d
    return sums, products


@kernel
def _logarithm(matrix: Floats, size: int) -> Floats:
    """Return nearly the logarithm, up to a factor and a constant, without an eigendecomposition.

    The sum of -s / (x + s) over shifts s that rise tenfold grows evenly with log x between them.
    Rows are padded to `size`, whole registers. Were it a constant, they would not be vectorised.
    """
    result = np.zeros((COUNT, size), np.float32)
    inverse, pivot_row = np.zeros((COUNT, size), np.float32), np.empty(size, np.float32)
    for shift in SHIFTS:
        for one in range(COUNT):
            for other in range(COUNT):
                inverse[one, other] = matrix[one, other]
            inverse[one, one] += shift
        for pivot in range(COUNT):  # Gauss-Jordan in place; the matrix is positive definite
            share = np.float32(1) / inverse[pivot, pivot]
            for at in range(size):
                pivot_row[at] = inverse[pivot, at] * share
            pivot_row[pivot] = np.float32(1) + share
            for one in range(COUNT):
                factor = inverse[one, pivot]
                for at in range(size):
                    inverse[one, at] -= factor * pivot_row[at]
            for at in range(size):
                inverse[pivot, at] = pivot_row[at]
            inverse[pivot, pivot] = share
        for one in range(COUNT):
            for at in range(size):
                result[one, at] -= np.float32(shift) * inverse[one, at]
    return result
