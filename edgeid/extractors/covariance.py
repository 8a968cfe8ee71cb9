"""Region covariance (Tuzel, Porikli and Meer, 2006) of colour and of edges at three sizes."""

import platform
from itertools import product
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from edgeid.extractors.responses import BORDER, CHANNELS, COUNT, Shorts, responses
from edgeid.plugin.extractor import Extractor, Floats, View, kernel

RUN = 512  # products that can be summed in 32 bits
LANES, CACHE_LINE = 32, 64  # values that are multiplied at once; bytes
ROWS = (COUNT + 2) // 2 * 2  # an even number: the planes, and ones that give their sums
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
    products = np.zeros((ROWS, ROWS), np.int64)
    # One run of every plane fits the fastest cache, and loads fastest from a line's start.
    room = np.ones(ROWS * RUN + CACHE_LINE, np.int16)
    skip = -np.int64(room.ctypes.data) % CACHE_LINE // 2
    runs = room[skip : skip + ROWS * RUN].reshape(ROWS, RUN)
    for start in range(0, planes.shape[1], RUN):
        for one in range(COUNT):
            plane, run = planes[one, start : start + RUN], runs[one]
            for at in range(len(plane)):
                run[at] = plane[at]
            run[len(plane) :] = 0
        for one in range(0, ROWS, 2):
            for other in range(one, ROWS, 2):
                for at, total in enumerate(_four_dots(runs[one:], runs[other:])):
                    products[one + at // 2, other + at % 2] += total
    return products[:COUNT, COUNT], products


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def _dots_in_a_loop(first: Shorts, second: Shorts) -> tuple[Any, Any, Any, Any]:
    """Return the dot products of the top two rows of one `[rows, RUN]` with those of another."""
    word = np.int32
    ac = ad = bc = bd = word(0)
    for at in range(first.shape[1]):
        a, b, c, d = first[0, at], first[1, at], second[0, at], second[1, at]
        ac, ad = word(ac + word(word(a) * c)), word(ad + word(word(a) * d))
        bc, bd = word(bc + word(word(b) * c)), word(bd + word(word(b) * d))
    return ac, ad, bc, bd


@intrinsic  # type: ignore[untyped-decorator]
def _dots_in_vectors(_: Any, first: Any, second: Any) -> Any:
    """Do the same for contiguous arrays, in the form for which x86 has one instruction.

    LLVM does not find that form in a loop that shares its loads. ARM is faster with the loop.
    """

    def write(context: Any, code: Any, signature: Any, arrays: Any) -> Any:
        word = ir.IntType(32)
        shorts, pairs = ir.VectorType(ir.IntType(16), LANES), ir.VectorType(word, LANES // 2)
        halves = [pairs(list(range(start, LANES, 2))) for start in (0, 1)]
        starts = [context.make_array(first)(context, code, array).data for array in arrays]

        def load(start: Any, at: int) -> Any:
            place = code.bitcast(code.gep(start, [word(at)]), shorts.as_pointer())
            return code.sext(code.load(place, align=2), ir.VectorType(word, LANES))

        def add_products(total: Any, left: Any, right: Any) -> Any:
            both = code.mul(left, right)
            return code.add(total, code.add(*(code.shuffle_vector(both, both, h) for h in halves)))

        totals = [pairs(None)] * 4
        for at in range(0, RUN, LANES):
            rows = ([load(start, at), load(start, at + RUN)] for start in starts)
            totals = [add_products(t, *two) for t, two in zip(totals, product(*rows), strict=True)]
        name, kind = f"llvm.vector.reduce.add.v{LANES // 2}i32", ir.FunctionType(word, [pairs])
        add_lanes = code.module.declare_intrinsic(name, fnty=kind)
        sums = [code.call(add_lanes, [total]) for total in totals]
        return context.make_tuple(code, signature.return_type, sums)

    return numba.types.UniTuple(numba.int32, 4)(first, second), write


_ON_X86 = platform.machine() in ("x86_64", "AMD64") and not numba.config.DISABLE_JIT
_four_dots = _dots_in_vectors if _ON_X86 else _dots_in_a_loop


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
