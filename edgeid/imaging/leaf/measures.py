"""What the picture checks need to know of a leaf, read across its outline."""

import numpy as np

from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf.polygon import bounds

_PLACES = 96


@kernel
def edge_measures(
    outline: Floats,
    stalk: float,
    contrast: Pixels,
    level: float,
    pixels: Pixels,
    left: int,
    top: int,
) -> tuple[float, float, float, float]:
    """Return brightness, contrast, sharpness and the share cut off, as `Measures` defines them.

    Sharpness is the share of the step from paper to leaf that is made within 1% of the leaf's
    size from the outline, so it does not depend on the picture's size.
    """
    height, width, _ = pixels.shape
    x0, y0, x1, y1 = bounds(outline)
    near = max(0.01 * max(x1 - x0, y1 - y0), 1.0)
    fine = coarse = count = cut = 0.0
    for index in range(0, len(outline), 1 + len(outline) // _PLACES):
        x, y = outline[index - 2, 0] + left, outline[index - 2, 1] + top
        across = outline[index, 1] - outline[index - 4, 1]
        down = outline[index - 4, 0] - outline[index, 0]
        reach = near / max(np.sqrt(across * across + down * down), 1e-6)
        across, down = across * reach, down * reach
        step = _step(pixels, x, y, across, down)
        fine += step
        coarse += max(step, _step(pixels, x, y, 4 * across, 4 * down))
        cut += min(x, y, width - 1 - x, height - 1 - y) < 0.1
        count += 1
    brightness = _brightness(contrast, level, pixels, left, top)
    return brightness, coarse / count, fine / max(coarse, 1.0), cut / count


@kernel
def _step(pixels: Pixels, x: float, y: float, across: float, down: float) -> float:
    """Return the largest difference in any channel between the two sides of a point."""
    height, width, channels = pixels.shape
    x0, x1 = (
        min(max(int(x - across + 0.5), 0), width - 1),
        min(max(int(x + across + 0.5), 0), width - 1),
    )
    y0, y1 = (
        min(max(int(y - down + 0.5), 0), height - 1),
        min(max(int(y + down + 0.5), 0), height - 1),
    )
    step = 0.0
    for channel in range(channels):
        step = max(
            step, abs(np.float64(pixels[y0, x0, channel]) - np.float64(pixels[y1, x1, channel]))
        )
    return step


@kernel
def _brightness(contrast: Pixels, level: float, pixels: Pixels, left: int, top: int) -> float:
    channels = pixels.shape[2]
    stride = 1 + int(np.sqrt(contrast.size / 600))
    total = count = 0.0
    for y in range(1, len(contrast), stride):
        for x in range(1 + y // stride % stride, contrast.shape[1], stride):
            if contrast[y, x] > level:
                pixel = pixels[y + top, x + left]
                total += 0.299 * pixel[0] + 0.587 * pixel[channels // 2] + 0.114 * pixel[-1]
                count += 1
    return total / max(count, 1.0)
