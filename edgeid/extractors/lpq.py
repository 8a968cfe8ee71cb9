"""Local phase quantisation (Ojansivu and Heikkilä, 2008)."""

from typing import Annotated, Any, Literal

import msgspec
import numba
import numpy as np

from edgeid.imaging.arrays import Ints, Pixels
from edgeid.plugin.extractor import CodeExtractor, Codes, Floats, View, kernel

GAIN = 4900  # a tap is at most GAIN / size, so that every response fits in 32 bits
NEIGHBOUR_CORRELATION = 0.9
BLOCK = 272  # pixels decorrelated at a time; a fixed stride lets the compiler vectorise


class Lpq(CodeExtractor):
    """The signs of a windowed Fourier transform at its four lowest frequencies: 256 codes.

    With a = 1 / size, the bits are the real and imaginary parts at (a, 0), (0, a), (a, a) and
    (a, -a), as (x, y). A border of `size // 2` pixels gets no code. Operations: pixels x size x
    size, and 64 more a pixel to decorrelate.
    """

    bins = 256

    def __init__(
        self,
        size: Annotated[int, msgspec.Meta(ge=3, le=31)] = 7,
        weighting: Literal["uniform", "gaussian"] = "uniform",
        decorrelate: bool = False,
    ) -> None:
        if size % 2 == 0:
            raise ValueError(f"its size must be odd, not {size}.")
        self._size = size
        self.window = size * size + 64 * decorrelate
        taps = _taps(size, weighting)
        # The length of a tuple is part of its type, so each size gets its own unrolled kernel.
        self._taps = tuple(tuple(half) for half in taps[:, size // 2 :])
        self._rotation = _whitening(taps) if decorrelate else None

    def codes(self, view: View) -> Codes:
        border = self._size - 1
        codes = np.empty((max(view.height - border, 0), max(view.width - border, 0)), np.uint8)
        _phases(view.gray, self._taps, self._rotation, codes)
        return codes


def _taps(size: int, weighting: str) -> Ints:
    """Return the window, its cosine and its sine as `[3, size]` integers."""
    offsets = np.arange(size) - size // 2
    deviation = (size - 1) / 4 if weighting == "gaussian" else np.inf
    window = np.exp(-0.5 * (offsets / deviation) ** 2)
    wave = window * np.exp(2j * np.pi * offsets / size)
    taps = np.rint(GAIN / size * np.array([window, wave.real - wave.real.mean(), wave.imag]))
    taps[1, size // 2] -= taps[1].sum()  # brightness must give no response at all
    return np.asarray(taps, np.int32)


def _whitening(taps: Ints) -> Ints:
    """Return the rotation that decorrelates the 8 responses if near pixels are correlated."""
    window, wave = taps[0].astype(float), taps[1] - 1j * taps[2]
    pairs = (window, wave), (wave, window), (wave, wave), (wave.conj(), wave)
    filters = [np.outer(*pair).ravel() for pair in pairs]
    responses = np.array([part for one in filters for part in (one.real, one.imag)])
    down, across = np.divmod(np.arange(len(window) ** 2), len(window))
    distances = np.hypot(down[:, None] - down, across[:, None] - across)
    # Symmetry makes eigenvalues equal. A slight tilt parts them, so that every CPU agrees.
    responses *= 1 + 1e-5 * np.arange(8, 0, -1)[:, None]
    _, vectors = np.linalg.eigh(responses @ NEIGHBOUR_CORRELATION**distances @ responses.T)
    rotation: Floats = np.rint(4096 * vectors.T[::-1])
    leading = rotation[np.arange(8), (rotation != 0).argmax(axis=1)]
    return np.ascontiguousarray(rotation * np.sign(leading)[:, None], np.int32)


@kernel
def _phases(gray: Pixels, taps: Any, rotation: Ints | None, codes: Pixels) -> None:
    window, cosine, sine = taps
    reach, width = len(window) - 1, gray.shape[1]
    plain, even, odd = (
        np.empty(width, np.int32),
        np.empty(width, np.int32),
        np.empty(width, np.int32),
    )
    parts = np.empty(8 * BLOCK, np.int32)
    for y in range(len(codes)):
        rows = gray[y:]
        for x in range(width):
            middle = np.int32(rows[reach, x])
            total, real, imaginary = window[0] * middle, cosine[0] * middle, np.int32(0)
            for k in range(1, reach + 1):
                after, before = np.int32(rows[reach + k, x]), np.int32(rows[reach - k, x])
                total += window[k] * (after + before)
                real += cosine[k] * (after + before)
                imaginary += sine[k] * (after - before)
            plain[x], even[x], odd[x] = total, real, imaginary
        row = codes[y]
        if rotation is None:
            for x in range(len(row)):
                responses = _responses(plain, even, odd, x, taps)
                code = 0
                for bit in range(8):
                    code |= (responses[bit] > 0) << bit
                row[x] = code
        else:
            for start in range(0, len(row), BLOCK):
                block = row[start : start + BLOCK]
                columns = plain[start:], even[start:], odd[start:]
                for x in range(len(block)):
                    responses = _responses(columns[0], columns[1], columns[2], x, taps)
                    for bit in range(8):
                        parts[bit * BLOCK + x] = responses[bit]
                _rotated_signs(parts, rotation, block)


@numba.njit(inline="always")  # type: ignore[untyped-decorator]  # a call would not vectorise
def _responses(plain: Ints, even: Ints, odd: Ints, x: int, taps: Any) -> Any:
    """Filter the columns' three sums along the row. Names say the column's filter first."""
    window, cosine, sine = taps
    reach = len(window) - 1
    at = x + reach
    plain_cos, even_cos, odd_cos = cosine[0] * plain[at], cosine[0] * even[at], cosine[0] * odd[at]
    even_sum, odd_sum = window[0] * even[at], window[0] * odd[at]
    plain_sin = even_sin = odd_sin = 0
    for k in range(1, reach + 1):
        after, before = np.uint64(at + k), np.uint64(at - k)
        plain_cos += cosine[k] * (plain[after] + plain[before])
        plain_sin += sine[k] * (plain[after] - plain[before])
        even_sum += window[k] * (even[after] + even[before])
        even_cos += cosine[k] * (even[after] + even[before])
        even_sin += sine[k] * (even[after] - even[before])
        odd_sum += window[k] * (odd[after] + odd[before])
        odd_cos += cosine[k] * (odd[after] + odd[before])
        odd_sin += sine[k] * (odd[after] - odd[before])
    return (
        np.int32(plain_cos),
        np.int32(-plain_sin),
        np.int32(even_sum),
        np.int32(-odd_sum),
        np.int32(even_cos - odd_sin),
        np.int32(-even_sin - odd_cos),
        np.int32(even_cos + odd_sin),
        np.int32(odd_cos - even_sin),
    )


@kernel
def _rotated_signs(parts: Ints, rotation: Ints, row: Pixels) -> None:
    row[:] = 0
    for bit in range(8):
        weights = rotation[bit]
        for x in range(len(row)):
            total = 0
            for part in range(8):
                total += weights[part] * parts[part * BLOCK + x]
            row[x] |= (total > 0) << bit
