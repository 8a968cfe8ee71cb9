"""A bank of complex Gabor filters, in integers, so that every CPU gives the same responses.

A Gabor filter with a round envelope is a row filter times a column filter, and the filters for an
angle and for its mirror image differ only in signs. So two directions cost one pair of passes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeid.plugin.extractor import kernel

RADIUS = 4
WAVELENGTH = 4.0  # pixels; coarser waves are found in halved pictures
SIGMA = 2.0  # which makes the band about one octave wide
GAIN = 120  # the sum of the envelope's taps: times a grey level, it fits 16 bits

Bytes = NDArray[np.uint8]
Shorts = NDArray[np.int16]


def make_taps(orientations: int) -> Shorts:
    """Return `[angle, across or down, cosine or sine, offset]` for the angles from 0 to 90."""
    offsets = np.arange(RADIUS + 1)
    envelope = np.exp(-0.5 * (offsets / SIGMA) ** 2)
    envelope *= GAIN / (2 * envelope.sum() - 1)
    angles = np.pi * np.arange(orientations // 2 + 1) / orientations
    rates = 2 * np.pi / WAVELENGTH * np.column_stack([np.cos(angles), np.sin(angles)])
    phases = rates[..., None] * offsets
    taps: Shorts = np.round(envelope * np.stack([np.cos(phases), np.sin(phases)], 2)).astype("i2")
    for number, pair in enumerate(taps):
        # The quicker of the two cosines sums to 0, so that a flat picture gives no response.
        cosine = pair[int(4 * number > orientations), 0]
        cosine[0] = -2 * cosine[1:].sum()
    return taps


def responses(gray: Bytes, taps: Shorts, ranked: bool) -> Shorts:
    """Return `[height, orientations, width]` magnitudes. The border is mirrored."""
    return _responses(np.pad(gray, RADIUS, mode="symmetric"), taps, ranked)


@kernel
def _responses(padded: Bytes, taps: Shorts, ranked: bool) -> Shorts:
    height, width = padded.shape[0] - 2 * RADIUS, padded.shape[1] - 2 * RADIUS
    count = 2 * (len(taps) - 1)
    found = np.empty((height, count, width), np.int16)
    even, odd = np.empty(padded.shape[1], np.int16), np.empty(padded.shape[1], np.int16)
    mirrored = np.empty(width, np.int16)  # 0 and 90 degrees are their own mirror images
    for y in range(height):
        for angle in range(len(taps)):
            _down(padded[y : y + 2 * RADIUS + 1], taps[angle, 1], even, odd)
            other = found[y, count - angle] if 0 < angle < len(taps) - 1 else mirrored
            _across(even, odd, taps[angle, 0], found[y, angle], other)
        if ranked:
            _rank(found[y])
    return found


@kernel
def _down(rows: Bytes, taps: Shorts, even: Shorts, odd: Shorts) -> None:
    cosine, sine = _five(taps[0]), _five(taps[1])
    for x in range(len(even)):
        real, imaginary = cosine[0] * rows[RADIUS, x], 0
        for step in range(1, RADIUS + 1):
            below, above = np.int16(rows[RADIUS + step, x]), np.int16(rows[RADIUS - step, x])
            real += cosine[step] * (below + above)
            imaginary += sine[step] * (below - above)
        even[x], odd[x] = real, imaginary


@kernel
def _across(even: Shorts, odd: Shorts, taps: Shorts, own: Shorts, mirrored: Shorts) -> None:
    cosine, sine = _five(taps[0]), _five(taps[1])
    for x in range(len(own)):
        even_cos, odd_cos = cosine[0] * even[x + RADIUS], cosine[0] * odd[x + RADIUS]
        even_sin = odd_sin = 0
        for step in range(1, RADIUS + 1):
            right, left = x + RADIUS + step, x + RADIUS - step
            even_cos += cosine[step] * (even[right] + even[left])
            odd_cos += cosine[step] * (odd[right] + odd[left])
            even_sin += sine[step] * (even[right] - even[left])
            odd_sin += sine[step] * (odd[right] - odd[left])
        own[x] = _magnitude(even_cos - odd_sin, even_sin + odd_cos)
        mirrored[x] = _magnitude(even_cos + odd_sin, even_sin - odd_cos)


@kernel
def _five(taps: Shorts) -> tuple[Any, ...]:
    """Copy taps out of their array, so that the loops keep them in registers."""
    return taps[0], taps[1], taps[2], taps[3], taps[4]


@kernel
def _magnitude(real: Any, imaginary: Any) -> Any:
    """IEEE 754 fixes each of these steps to the last bit, and none is fused with another."""
    x, y = np.float32(np.int32(real)), np.float32(np.int32(imaginary))
    return np.int32(np.sqrt(x * x + y * y)) >> 8


@kernel
def _rank(rows: Shorts) -> None:
    """Sort each column, the largest first, by exchanges that run along whole rows."""
    for end in range(len(rows) - 1, 0, -1):
        for place in range(end):
            upper, lower = rows[place], rows[place + 1]
            for x in range(len(upper)):
                upper[x], lower[x] = max(upper[x], lower[x]), min(upper[x], lower[x])
