"""The filter responses that `covariance` relates to each other.

They are taken on logarithms, so exposure drops out, and none depends on which way is up. Each
filter runs over the flattened plane, in one long loop that vectorises; the border is cleared after.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeid.imaging.arrays import Pixels
from edgeid.imaging.resize import halve
from edgeid.plugin.extractor import View, kernel

Shorts = NDArray[np.int16]

# edge: the gradient's size. spot: the Laplacian. blot: its size. ridge: the Hessian's anisotropy.
# along: how far an edge, or a ridge, follows the picture's main grain.
CHANNELS = (
    *("light", "red", "blue", "light_offset", "red_offset", "blue_offset"),
    *("fine_edge", "fine_blot", "fine_ridge"),
    *("edge", "spot", "blot", "ridge", "edge_along", "ridge_along"),
    *("coarse_edge", "coarse_spot", "coarse_blot", "coarse_ridge"),
    *("red_edge", "red_spot", "blue_edge", "blue_spot"),
    *("coarse_red_spot", "coarse_blue_spot"),
)
COUNT = len(CHANNELS)
BORDER = 3
LIMIT = 2047  # no response is larger
_BAND = 16  # rows of the result that are filtered at once, so that the work stays in the cache

# The 4 keeps the noise of dark pixels from dominating.
LOGS = np.round(256 * np.log((np.arange(256) + 4) / 64)).astype(np.int16)


def responses(view: View) -> Shorts:
    """Return `[channels, height, width]` at half the view's size, with zeros in the border."""
    if min(view.width, view.height) < 4 * BORDER + 4:
        return np.zeros((COUNT, 2 * BORDER, 2 * BORDER), np.int16)
    return _responses(view.gray, halve(view.rgb))


@kernel
def _responses(gray: Pixels, rgb: Pixels) -> Shorts:
    height, width = rgb.shape[:2]
    planes = np.empty((COUNT, height, width), np.int16)  # what no filter writes is in the border
    out = planes.reshape(COUNT, -1)
    light, red, blue = out[0], out[1], out[2]
    _fine(gray, planes[0], planes[6:9])
    values = rgb.reshape(-1)
    for at in range(len(red)):
        green = LOGS[values[3 * at + 1]]
        red[at], blue[at] = LOGS[values[3 * at]] - green, LOGS[values[3 * at + 2]] - green
    _shape(light, width, 1, out[9], out[10], out[11], out[12])
    _along(light, width, out[13], out[14])
    _shape(_blurred(light, width), width, 2, out[15], out[16], out[17], out[18])
    for channel in range(3):
        plane, offsets = out[channel], out[3 + channel]
        mean = np.int16(_total(plane) // len(plane))
        if channel:
            # JPEG keeps little fine colour, so looking at it would tell file formats apart.
            smooth = _blurred(plane, width)
            for at in range(len(plane)):
                plane[at] = smooth[at]
            _edge(plane, width, 1, out[17 + 2 * channel])
            _spot(plane, width, 1, out[18 + 2 * channel])
            _spot(plane, width, 2, out[22 + channel])
        for at in range(len(plane)):
            offsets[at] = abs(np.int16(plane[at] - mean))
    for plane in out:
        plane[: BORDER * width + BORDER] = 0
        plane[(height - BORDER) * width - BORDER :] = 0
        for y in range(BORDER + 1, height - BORDER):
            for x in range(2 * BORDER):
                plane[np.uint64(y * width - BORDER + x)] = 0
    return planes


@kernel
def _fine(gray: Pixels, light: Shorts, pooled: Shorts) -> None:
    """Filter at the view's full size, and average the results and the light over 2x2 pixels."""
    height, width = gray.shape
    full = np.empty((5, (2 * _BAND + 2) * width), np.int16)
    for top in range(0, len(light), _BAND):
        first, last = max(2 * top - 1, 0), min(2 * (top + _BAND) + 1, height)
        values = gray[first:last].reshape(-1)
        logs = full[0, : len(values)]
        for at in range(len(values)):
            logs[at] = LOGS[values[at]]
        _shape(logs, width, 1, full[1], full[4], full[2], full[3])
        for channel in range(4):
            source, target = full[channel], light if channel == 0 else pooled[channel - 1]
            for y in range(top, min(top + _BAND, len(light))):
                upper, row = source[(2 * y - first) * width :], target[y]
                lower = upper[width:]
                for x in range(len(row)):
                    total = upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
                    row[x] = np.int16(total) >> 2


@kernel
def _window(plane: Shorts, width: int, step: int) -> tuple[Any, ...]:
    """Return the plane shifted to each of 3x3 neighbours, `step` apart, in reading order."""
    down, end = step * width, len(plane) - 2 * step * (width + 1)
    top, middle, bottom = plane, plane[down:], plane[2 * down :]
    return (
        top[:end], top[step:], top[2 * step :],
        middle, middle[step:], middle[2 * step :],
        bottom, bottom[step:], bottom[2 * step :],
    )  # fmt: skip


@kernel
def _jet(window: tuple[Any, ...], at: int) -> tuple[Any, Any, Any, Any, Any]:
    """Return Sobel's gradient (x, y), the Laplacian, and the Hessian's two shears."""
    nw, n, ne = window[0][at], window[1][at], window[2][at]
    w, centre, e = window[3][at], window[4][at], window[5][at]
    sw, s, se = window[6][at], window[7][at], window[8][at]
    short, real = np.int16, np.float32  # 16 bits are enough, and twice as many fit a register
    return (
        real(short(2 * (e - w) + ne + se - nw - sw)),
        real(short(2 * (s - n) + se + sw - ne - nw)),
        short(short(nw + ne + sw + se - 4 * centre) >> 1),
        real(short(4 * (e + w - n - s))),
        real(short(2 * (se + nw - ne - sw))),
    )


@kernel
def _short(value: Any) -> Any:
    quarter = np.int32(value * np.float32(0.25))
    return np.int16(max(min(quarter, np.int32(LIMIT)), np.int32(-LIMIT)))


@kernel
def _shape(
    plane: Shorts, width: int, step: int, edge: Shorts, spot: Shorts, blot: Shorts, ridge: Shorts
) -> None:
    window, start = _window(plane, width, step), step * (width + 1)
    spot, blot, ridge = spot[start:], blot[start:], ridge[start:]
    _edge(plane, width, step, edge)
    for at in range(len(window[0])):
        _, _, laplacian, plus, cross = _jet(window, at)
        spot[at] = max(min(laplacian, np.int16(LIMIT)), np.int16(-LIMIT))
        ridge[at] = _short(np.sqrt(plus * plus + cross * cross))
    for at in range(len(window[0])):
        blot[at] = abs(spot[at])


@kernel
def _edge(plane: Shorts, width: int, step: int, edge: Shorts) -> None:
    window, edge = _window(plane, width, step), edge[step * (width + 1) :]
    for at in range(len(window[0])):
        x, y, _, _, _ = _jet(window, at)
        edge[at] = _short(np.sqrt(x * x + y * y))


@kernel
def _spot(plane: Shorts, width: int, step: int, spot: Shorts) -> None:
    window, spot = _window(plane, width, step), spot[step * (width + 1) :]
    for at in range(len(window[0])):
        spot[at] = max(min(_jet(window, at)[2], np.int16(LIMIT)), np.int16(-LIMIT))


@kernel
def _along(plane: Shorts, width: int, edge: Shorts, ridge: Shorts) -> None:
    window = _window(plane, width, 1)
    # Doubling a gradient's angle makes both sides of a line agree.
    cosines, sines = edge[width + 1 :], np.empty(len(window[0]), np.int16)
    for at in range(len(sines)):
        x, y, _, _, _ = _jet(window, at)
        share = np.float32(1) / (np.sqrt(x * x + y * y) + np.float32(1))
        cosines[at], sines[at] = _short((x * x - y * y) * share), _short((x + x) * y * share)
    for row in range(width - 2, len(sines), width):  # where the window wraps round to the next row
        cosines[row : row + 2] = sines[row : row + 2] = 0
    grain = complex(_total(cosines[: len(sines)]), _total(sines))
    grain /= abs(grain) + 1e-9
    cosine, sine, ridge = np.float32(grain.real), np.float32(grain.imag), ridge[width + 1 :]
    for at in range(len(sines)):
        along = np.float32(cosines[at]) * cosine + np.float32(sines[at]) * sine
        cosines[at] = _short(np.float32(4) * along)
    for at in range(len(sines)):
        _, _, _, plus, cross = _jet(window, at)
        ridge[at] = _short(plus * cosine + cross * sine)


@kernel
def _blurred(plane: Shorts, width: int) -> Shorts:
    blurred = np.zeros_like(plane)
    nw, n, ne, w, centre, e, sw, s, se = _window(plane, width, 1)
    out = blurred[width + 1 :]
    for at in range(len(nw)):
        corners, sides = nw[at] + ne[at] + sw[at] + se[at], n[at] + w[at] + e[at] + s[at]
        out[at] = np.int16(corners + 2 * sides + 4 * centre[at]) >> 4
    return blurred


@kernel
def _total(values: Shorts) -> int:
    total = 0
    for at in range(len(values)):
        total += values[at]
    return total
