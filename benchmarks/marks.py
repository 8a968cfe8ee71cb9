"""Draws borders and burnt-in marks on pictures, each time of another size, colour and place."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from edgeid.imaging.arrays import Pixels

Colour = tuple[int, int, int]
BLACK, WHITE = (0, 0, 0), (255, 255, 255)
GROUNDS = (BLACK, BLACK, WHITE, WHITE, (128, 128, 128), (16, 16, 16), (30, 60, 160), (200, 30, 30))
INKS = (WHITE, WHITE, BLACK, (255, 255, 0), (255, 140, 0), (255, 0, 0), (0, 255, 0))


def _one_of(colours: tuple[Colour, ...], random: Generator) -> Colour:
    return colours[random.integers(len(colours))]


def _added(pixels: Pixels, widths: list[int], colour: Colour) -> Pixels:
    """`widths` are those of the top, bottom, left and right."""
    return np.asarray(cv2.copyMakeBorder(pixels, *widths, cv2.BORDER_CONSTANT, value=colour))


def _painted(pixels: Pixels, widths: list[int], colour: Colour) -> Pixels:
    top, bottom, left, right = widths
    return _added(
        pixels[top : len(pixels) - bottom, left : pixels.shape[1] - right], widths, colour
    )


def _share(pixels: Pixels, least: float, most: float, random: Generator) -> int:
    return max(round(min(pixels.shape[:2]) * random.uniform(least, most)), 1)


def _resized(pixels: Pixels, factor: float) -> Pixels:
    way = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=way))


def frame(pixels: Pixels, random: Generator) -> Pixels:
    draw = _added if random.random() < 0.5 else _painted
    return draw(pixels, [_share(pixels, 0.003, 0.04, random)] * 4, _one_of(GROUNDS, random))


def some_sides(pixels: Pixels, random: Generator) -> Pixels:
    sides = random.permutation(4) <= random.integers(3)
    widths = [_share(pixels, 0.01, 0.1, random) * int(side) for side in sides]
    return (_added if random.random() < 0.5 else _painted)(pixels, widths, _one_of(GROUNDS, random))


def bars(pixels: Pixels, random: Generator) -> Pixels:
    width = _share(pixels, 0.08, 0.39, random)
    return _added(pixels, [width, width, 0, 0][:: random.choice([1, -1])], BLACK)


def margin(pixels: Pixels, random: Generator) -> Pixels:
    return _added(pixels, [_share(pixels, 0.05, 0.3, random)] * 4, WHITE)


def painted_margin(pixels: Pixels, random: Generator) -> Pixels:
    return _painted(pixels, [_share(pixels, 0.04, 0.1, random)] * 4, _one_of(GROUNDS, random))


def resaved_margin(pixels: Pixels, random: Generator) -> Pixels:
    bordered = (margin if random.random() < 0.5 else painted_margin)(pixels, random)
    return _resized(bordered, random.uniform(1.2, 3))


def _label(
    pixels: Pixels, random: Generator, text: str, ink: Colour, box: Colour | None, bar: bool
) -> Pixels:
    """Write in a corner, or in the middle of the top or the bottom."""
    image, size = Image.fromarray(pixels), _share(pixels, 0.035, 0.06, random)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(size)
    width = round(draw.textlength(text, font))
    width = max(width, _share(pixels, 0.15, 0.3, random)) if bar else width
    height, pad = round(size * (1.6 if bar else 1.2)), size // 3
    inset = pad + _share(pixels, 0, 0.04, random)
    left = inset + (image.width - width - 2 * inset) * random.choice([0, 0, 0.5, 1, 1])
    top = inset + (image.height - height - 2 * inset) * random.integers(2)
    if box:
        draw.rectangle((left - pad, top - pad, left + width + pad, top + height + pad), box)
    if bar:
        draw.rectangle((left, top + 1.3 * size, left + width, top + height), ink)
    draw.text((left + width / 2, top), text, ink, font, anchor="ma")
    return np.array(image)


def boxed_scale_bar(pixels: Pixels, random: Generator) -> Pixels:
    ink, box = (BLACK, WHITE) if random.random() < 0.6 else (WHITE, BLACK)
    return _label(pixels, random, "500 um", ink, box, bar=True)


def bare_scale_bar(pixels: Pixels, random: Generator) -> Pixels:
    return _label(pixels, random, "1 mm", _one_of(INKS, random), None, bar=True)


def time_stamp(pixels: Pixels, random: Generator) -> Pixels:
    text = "2024-{:02}-{:02} {:02}:{:02}:17".format(*random.integers(1, [13, 29, 24, 60]))
    return _label(pixels, random, text, _one_of(INKS, random), None, bar=False)


def info_strip(pixels: Pixels, random: Generator) -> Pixels:
    height, at_top = _share(pixels, 0.06, 0.13, random), random.random() < 0.25
    ink, ground = (WHITE, BLACK) if random.random() < 0.6 else (BLACK, WHITE)
    draw = _added if random.random() < 0.5 else _painted
    image = Image.fromarray(draw(pixels, [height * at_top, height * (not at_top), 0, 0], ground))
    place = (height // 3, height / 2 if at_top else image.height - height / 2)
    font = ImageFont.load_default(0.55 * height)
    ImageDraw.Draw(image).text(place, "20x  WD 10.2 mm  Lot 114  12/03/24", ink, font, anchor="lm")
    return np.array(image)


def _eyepiece(pixels: Pixels, radius: float, shift: np.ndarray, soft: float, dark: int) -> Pixels:
    """The lengths are shares of the shorter side."""
    height, width = pixels.shape[:2]
    y, x = np.mgrid[:height, :width] / min(height, width)
    distance = np.hypot(x - x.mean() - shift[0], y - y.mean() - shift[1])
    clear = ((radius - distance) / soft + 0.5).clip(0, 1)[..., None]
    return np.asarray(pixels * clear + dark * (1 - clear), np.uint8)


def circle(pixels: Pixels, random: Generator) -> Pixels:
    return _eyepiece(pixels, random.uniform(0.47, 0.5), np.zeros(2), 0.003, 0)


def soft_circle(pixels: Pixels, random: Generator) -> Pixels:
    """It is off centre, and may be cut by the picture's edges."""
    radius, shift = random.uniform(0.48, 0.62), random.uniform(-0.05, 0.05, 2)
    return _eyepiece(pixels, radius, shift, random.uniform(0.01, 0.06), random.integers(20))


def caption(pixels: Pixels, random: Generator) -> Pixels:
    """It has OpenCV's lettering with a dark rim, as a network camera writes."""
    marked, size = pixels.copy(), _share(pixels, 0.04, 0.06, random)
    place = (size // 2, 3 * size // 2 if random.random() < 0.5 else len(pixels) - size // 2)
    for ink, weight in ((BLACK, 2 + size // 8), (WHITE, 1 + size // 16)):
        text = "CAM 2 Mon 11:42:07"
        cv2.putText(marked, text, place, cv2.FONT_HERSHEY_SIMPLEX, size / 28, ink, weight)
    return marked


def upright_scale_bar(pixels: Pixels, random: Generator) -> Pixels:
    turned = np.ascontiguousarray(np.rot90(pixels))
    return np.rot90(bare_scale_bar(turned, random), -1)


def stamp_and_scale_bar(pixels: Pixels, random: Generator) -> Pixels:
    return boxed_scale_bar(time_stamp(pixels, random), random)


def line_in_margin(pixels: Pixels, random: Generator) -> Pixels:
    lined = _added(pixels, [_share(pixels, 0.005, 0.02, random)] * 4, BLACK)
    widths = [_share(pixels, 0.03, 0.25, random) for _ in range(4)]
    return _added(lined, widths, (250, 240, 215))


def bars_at_same_size(pixels: Pixels, random: Generator) -> Pixels:
    """The picture shrinks, so that it has as many pixels with its bars as it had without."""
    barred = _added(pixels, [0, 0, *[_share(pixels, 0.05, 0.17, random)] * 2], BLACK)
    return _resized(barred, (pixels.size / barred.size) ** 0.5)


def circle_in_wide_frame(pixels: Pixels, random: Generator) -> Pixels:
    round_view = _eyepiece(pixels, random.uniform(0.5, 0.56), np.zeros(2), 0.02, 0)
    return _resized(_added(round_view, [0, 0, *[len(pixels) // 3] * 2], BLACK), 2)


Mark = Callable[[Pixels, Generator], Pixels]

# The search for borders was tuned on most of these, with other seeds and on training pictures.
KINDS: list[Mark] = [
    frame,
    some_sides,
    bars,
    margin,
    painted_margin,
    resaved_margin,
    boxed_scale_bar,
    bare_scale_bar,
    time_stamp,
    info_strip,
    circle,
    soft_circle,
    circle_in_wide_frame,
    caption,
    upright_scale_bar,
    stamp_and_scale_bar,
    line_in_margin,
    bars_at_same_size,
]
