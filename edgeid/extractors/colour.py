"""Colour: the leaf paper's six statistics, and histograms."""

import numpy as np

from edgeid.imaging.arrays import Pixels
from edgeid.imaging.histogram import patch_histograms
from edgeid.plugin.extractor import Extractor, Floats, View, kernel

CHANNELS = ("Hue", "Saturation", "Gray")
LEVELS = np.arange(256, dtype=np.float32)


class ColourStatistics(Extractor):
    """The mean and deviation of hue, saturation and grey, and a histogram of each.

    All three run from 0 to 255. Hue starts at blue, which no wood or leaf is near, so that reds
    do not wrap round. `bins` is the size of each histogram, given as square roots of shares; with
    0 there are none. On a leaf only the blade counts. 3 operations a pixel.
    """

    def __init__(self, bins: int = 16) -> None:
        if bins not in (0, 2, 4, 8, 16, 32, 64, 128, 256):
            raise ValueError("bins must be 0, or a power of two up to 256")
        self._bins = bins
        self.names = [f"{channel}{moment}" for moment in ("Avg", "Dev") for channel in CHANNELS]
        self.names += [f"{channel}_{place}" for channel in CHANNELS for place in range(bins)]

    def prepare(self, view: View) -> tuple[list[Pixels], Pixels | None]:
        return [*_hue_and_saturation(view.rgb), view.gray], view.mask

    def describe(self, prepared: tuple[list[Pixels], Pixels | None], grid: int) -> Floats:
        planes, mask = prepared
        shares = np.stack([patch_histograms(plane, 256, grid, mask) for plane in planes], axis=1)
        return _summarise(shares, self._bins)

    def operations(self, view: View) -> int:
        return 3 * view.pixel_count


@kernel
def _hue_and_saturation(rgb: Pixels) -> tuple[Pixels, Pixels]:
    hues, saturations = np.empty(rgb.shape[:2], np.uint8), np.empty(rgb.shape[:2], np.uint8)
    values, hue, saturation = rgb.reshape(-1), hues.reshape(-1), saturations.reshape(-1)
    f = np.float32  # IEEE division is exact, so every CPU rounds the same way
    for at in range(len(hue)):
        red, green, blue = f(values[3 * at]), f(values[3 * at + 1]), f(values[3 * at + 2])
        top = max(red, green, blue)
        span = top - min(red, green, blue)
        sixths = f(2) * span + green - blue
        sixths = f(4) * span + blue - red if green > red and green >= blue else sixths
        if blue > red and blue > green:
            sixths = red - green if red >= green else f(6) * span + red - green
        hue[at] = np.int32(f(256) * sixths / max(f(6) * span, f(1)))
        saturation[at] = np.int32(f(255) * span / max(top, f(1)))
    return hues, saturations


@kernel
def _summarise(shares: Floats, bins: int) -> Floats:
    rows = np.zeros((len(shares), 6 + 3 * bins), np.float32)
    for patch in range(len(shares)):
        for channel in range(3):
            own = shares[patch, channel]
            mean = (own * LEVELS).sum()
            rows[patch, channel] = mean
            rows[patch, 3 + channel] = np.sqrt((own * (LEVELS - mean) ** 2).sum())
            for place in range(bins):
                share = own[place * 256 // bins : (place + 1) * 256 // bins].sum()
                rows[patch, 6 + channel * bins + place] = np.sqrt(share)
    return rows
