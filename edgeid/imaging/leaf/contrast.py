"""How unlike the paper each pixel around a leaf is.

Colour is taken relative to lightness, so a shadow has the paper's colour. Lightness counts too,
but for less. The paper is a plane in each of the three, fitted beside the leaf.
"""

import numpy as np

from edgeid.imaging.arrays import Box, Floats, Ints, Pixels
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf.paper import PAPER

f32 = np.float32

BORDER = 1  # of zeros around a map, so that every outline closes

_DARK = f32(90)  # added to R + G + B, so that noise in the dark is not colour
_COLOUR_GAIN = f32(900)
_LIGHT_GAIN = 150.0
_DARKEST = 60.0  # R + G + B; darker paper and leaves get no more gain
_AWAY = 1.5  # how much is taken off for a colour that points away from the leaf's
_ALIKE = 20  # a leaf's colour this near to the paper's gives no clear direction
_LEAST_PAPER = 4  # samples beside the leaf; with fewer, all the paper is used
_LEVELLING = 2  # keeps the plane level along a direction in which there is little paper

_SAMPLES = 1500  # of a map, for its level
_LEAST_SAMPLES, _LEAST_SHARE = 8, 0.05  # that must lie above the level
_PAPER_WEIGHT = 0.6  # of the paper's mean contrast, in the level


@kernel
def _tones(red: int, green: int, blue: int) -> tuple[f32, f32, f32]:
    """Return a pixel's lightness, redness and yellowness."""
    r, g, b = f32(red), f32(green), f32(blue)
    light = r + g + b
    gain = _COLOUR_GAIN / (light + _DARK)
    return light, (r - g) * gain, (f32(0.5) * (r + g) - b) * gain


@kernel
def fit_paper(
    thumbnail: Pixels, kinds: Pixels, labels: Ints, label: int, box: Box
) -> tuple[Floats, Floats]:
    """Return `[3, 3]`, each tone's value at the origin and its slopes, and the leaf's tones."""
    height, width, channels = thumbnail.shape
    left, top, right, bottom = box
    place, tone = np.zeros(6), np.zeros((3, 3))
    leaf, leaf_count = np.zeros(3), 0
    for margin in (2, max(height, width)):
        for y in range(max(top - margin, 0), min(bottom + margin, height)):
            for x in range(max(left - margin, 0) + y % 2, min(right + margin, width), 2):
                pixel = thumbnail[y, x]
                tones = _tones(pixel[0], pixel[channels // 2], pixel[channels - 1])
                if labels[y, x] == label:
                    for index in range(3):
                        leaf[index] += tones[index]
                    leaf_count += 1
                elif kinds[y, x] == PAPER:
                    for index, value in enumerate((1, x, y, x * x, x * y, y * y)):
                        place[index] += value
                    for index in range(3):
                        tone[index, 0] += tones[index]
                        tone[index, 1] += tones[index] * x
                        tone[index, 2] += tones[index] * y
        if place[0] >= _LEAST_PAPER:
            break
    count = max(place[0], 1.0)
    x0, y0 = place[1] / count, place[2] / count
    xx, yy = place[3] / count - x0 * x0 + _LEVELLING, place[5] / count - y0 * y0 + _LEVELLING
    xy = place[4] / count - x0 * y0
    for row in tone:
        mean = row[0] / count
        with_x, with_y = row[1] / count - mean * x0, row[2] / count - mean * y0
        row[1] = (with_x * yy - with_y * xy) / (xx * yy - xy * xy)
        row[2] = (with_y * xx - with_x * xy) / (xx * yy - xy * xy)
        row[0] = mean - row[1] * x0 - row[2] * y0
    return tone, leaf / max(leaf_count, 1)


@kernel
def contrast_map(
    pixels: Pixels, labels: Ints, label: int, box: Box, zoom: int, paper: Floats, leaf: Floats
) -> tuple[Pixels, int, int]:
    """Return the map of a spot, and its corner in `pixels`, which is `zoom` times the thumbnail."""
    height, width, channels = pixels.shape
    left, top = box[0] * zoom, box[1] * zoom
    # Halving drops odd rows and columns, which the last cell takes back.
    right = width if box[2] == labels.shape[1] else box[2] * zoom
    bottom = height if box[3] == labels.shape[0] else box[3] * zoom
    out = np.zeros((bottom - top + 2 * BORDER, right - left + 2 * BORDER), np.uint8)
    rows = pixels.reshape(height, width * channels)
    middle = paper[:, 0] + paper[:, 1] * (box[0] + box[2]) / 2 + paper[:, 2] * (box[1] + box[3]) / 2
    gain = f32(_LIGHT_GAIN / max(middle[0], leaf[0], _DARKEST))
    redder, yellower = leaf[1] - middle[1], leaf[2] - middle[2]
    unit = _AWAY / np.sqrt(redder * redder + yellower * yellower + _ALIKE**2)
    to_red, to_yellow = f32(redder * unit), f32(yellower * unit)
    slope = f32(paper[0, 1] / zoom), f32(paper[1, 1] / zoom), f32(paper[2, 1] / zoom)
    allowed = np.empty(right - left, np.uint8)
    for y in range(top, bottom):
        if y % zoom == 0:
            cells = labels[min(y // zoom, len(labels) - 1)]
            for cell in range(box[0], -(-right // zoom)):
                start = cell * zoom - left
                allowed[start : start + zoom] = 255 * (cells[min(cell, len(cells) - 1)] == label)
        across, down = (left + 0.5) / zoom - 0.5, (y + 0.5) / zoom - 0.5
        light0 = f32(paper[0, 0] + paper[0, 1] * across + paper[0, 2] * down)
        red0 = f32(paper[1, 0] + paper[1, 1] * across + paper[1, 2] * down)
        yellow0 = f32(paper[2, 0] + paper[2, 1] * across + paper[2, 2] * down)
        row, target = rows[y, left * channels :], out[y - top + BORDER, BORDER:]
        if channels == 1:
            for x in range(len(allowed)):
                light = f32(3) * f32(row[x]) - light0 - slope[0] * f32(np.int32(x))
                target[x] = np.uint8(np.int32(min(abs(light) * gain, f32(255)))) & allowed[x]
            continue
        for x in range(len(allowed)):
            light, red, yellow = _tones(row[3 * x], row[3 * x + 1], row[3 * x + 2])
            step = f32(np.int32(x))
            light = (light - light0 - slope[0] * step) * gain
            red -= red0 + slope[1] * step
            yellow -= yellow0 + slope[2] * step
            distance = np.sqrt(light * light + red * red + yellow * yellow)
            # Shade deepens the paper's own colour, which takes it further from the leaf's.
            distance += min(red * to_red + yellow * to_yellow, f32(0))
            distance = max(distance, f32(0))
            target[x] = np.uint8(np.int32(min(distance, f32(255)))) & allowed[x]
    return out, left - BORDER, top - BORDER


@kernel
def split_level(contrast: Pixels) -> float:
    """Return the level halfway between the paper and the mean of what lies above that level."""
    tally = np.zeros(256, np.int64)
    stride = 1 + int(np.sqrt(contrast.size / _SAMPLES))
    for y in range(0, len(contrast), stride):
        for x in range(y // stride % stride, contrast.shape[1], stride):
            tally[contrast[y, x]] += 1
    low_count, low_total = tally[1:].sum(), (tally * np.arange(256)).sum()
    count = total = 0
    for level in range(255, 0, -1):
        count += tally[level]
        total += tally[level] * level
        low = (low_total - total) / max(low_count - count, 1)
        enough = count >= _LEAST_SAMPLES and count > _LEAST_SHARE * low_count
        if enough and level <= 0.5 * (total / count + _PAPER_WEIGHT * low):
            return level + 0.5
    return 255.5
