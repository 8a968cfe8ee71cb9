"""Gives a picture without its borders and burnt-in marks."""

from typing import NamedTuple

import cv2
import numpy as np

from edgeid.imaging.arrays import Box, Pixels
from edgeid.imaging.borders import Circle, find_borders
from edgeid.imaging.marks import find_marks
from edgeid.imaging.picture import Picture

_SEARCHED_PIXELS = 12_000  # at least, where no model sets the size; lettering is lost in fewer
# Lines beside a border that are cut off too, as it may have bled into them. A leaf may lie close.
_BLED_IN_TEXTURE, _BLED_IN_PAPER = 2, 1
_MIRROR_STEPS = 5  # on each side of a circle's middle
_WIDEST = 0.97  # of a circle's radius; columns farther out are too short, and are mirrored too


class Content(NamedTuple):
    """What is left of a picture."""

    picture: Picture
    origin: tuple[int, int]  # where it lies in the whole picture
    inside: int  # the pixels of the rectangle within its borders, marks included


def texture_content(picture: Picture, at_least: float) -> Content | None:
    """Return the clear rectangle of a texture, or None if all of the picture is clear.

    It is searched at the size that a model reads, which has `at_least` pixels. A circle's corners
    are filled with its mirror image, since a square within it holds too little.
    """
    halvings = picture.halvings(at_least)
    content, circle = _within_borders(picture, halvings, _BLED_IN_TEXTURE)
    if circle:
        scale = (1 << halvings) / content.picture.width
        mirrored = content.picture.changed(lambda pixels: _mirrored(pixels, circle, scale))
        content = content._replace(picture=mirrored)
    pixels = np.atleast_3d(content.picture.halved(halvings))
    if marks := find_marks(pixels, on_paper=False):
        box = 0, 0, pixels.shape[1], pixels.shape[0]
        for mark in marks:
            box = _beside(box, mark)
        content = _cropped(content, box, halvings)
    return None if content.picture is picture else content


def paper_content(picture: Picture) -> Content | None:
    """Return a leaf's picture with nothing but paper around the leaf, or None if it is so already.

    Cutting a circle or a mark away could cut the leaf too, so those are painted over with paper.
    """
    halvings = picture.halvings(_SEARCHED_PIXELS)
    content, circle = _within_borders(picture, halvings, _BLED_IN_PAPER)
    pixels = np.atleast_3d(content.picture.halved(halvings))
    covered = np.zeros(pixels.shape[:2], np.uint8)
    if circle:
        y, x = np.ogrid[: len(pixels), : pixels.shape[1]]
        covered[np.hypot(x - circle.x, y - circle.y) > circle.radius] = 1
        pixels = _painted(pixels, covered)
    marks = find_marks(pixels, on_paper=True)
    if not circle and not marks:
        return None if content.picture is picture else content
    for left, top, right, bottom in marks:
        covered[top:bottom, left:right] = 1
    paper = _painted(pixels, covered)

    def paint(whole: Pixels) -> Pixels:
        where = cv2.resize(covered, whole.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        colours = cv2.resize(paper, whole.shape[1::-1], interpolation=cv2.INTER_LINEAR_EXACT)
        return np.asarray(cv2.copyTo(colours, where, whole.copy()), np.uint8)

    return content._replace(picture=content.picture.changed(paint))


def pixels_inside(picture: Picture) -> int:
    """Return how many pixels lie within a picture's borders, if those are straight."""
    content, circle = _within_borders(picture, picture.halvings(_SEARCHED_PIXELS), 0)
    return picture.width * picture.height if circle else content.inside


def _within_borders(picture: Picture, halvings: int, bled: int) -> tuple[Content, Circle | None]:
    """Return what the straight borders leave, and any circle in it, in its halved pixels."""
    pixels = np.atleast_3d(picture.halved(halvings))
    height, width = pixels.shape[:2]
    inside, circle = find_borders(pixels)
    if inside == (0, 0, width, height):
        return Content(picture, (0, 0), picture.width * picture.height), circle
    left, top, right, bottom = inside
    left, top = left and left + bled, top and top + bled
    box = left, top, right - bled * (right < width), bottom - bled * (bottom < height)
    content = _cropped(Content(picture, (0, 0), _area(inside) << 2 * halvings), box, halvings)
    return content, circle and Circle(circle.x - left, circle.y - top, circle.radius)


def _cropped(content: Content, box: Box, halvings: int) -> Content:
    left, top, right, bottom = (side << halvings for side in box)
    picture, (x, y) = content.picture, content.origin
    width, height = picture.width, picture.height
    region = left / width, top / height, (right - left) / width, (bottom - top) / height
    return Content(picture.cropped(region), (x + left, y + top), content.inside)


def _mirrored(pixels: Pixels, circle: Circle, scale: float) -> Pixels:
    """Continue each column beyond a circle by its mirror image.

    The circle's lengths, times `scale`, are shares of the width.
    """
    height, width = pixels.shape[:2]
    x, y, radius = np.multiply(circle, scale * width)
    across, widest = np.arange(width) - x, _WIDEST * radius
    across = np.sign(across) * np.abs(widest - np.abs(widest - np.abs(across))).clip(0, widest)
    # The mirror stands in steps, since a curved one would shear the grain.
    outer = np.ceil(np.abs(across) / widest * _MIRROR_STEPS) * widest / _MIRROR_STEPS
    halves = np.sqrt(radius**2 - outer**2)
    first, last = np.rint([y - halves, y + halves]).clip(0, height - 1).astype(np.int32)
    length, rows = np.maximum(last - first, 1), np.arange(height, dtype=np.int32)[:, None]
    mirrored = last - np.abs((rows - first) % (2 * length) - length)
    inside = (rows - y) ** 2 + across**2 <= radius**2
    columns = np.rint(x + across).clip(0, width - 1).astype(np.int32)
    return np.asarray(pixels[np.where(inside, rows, mirrored), columns])


def _painted(pixels: Pixels, covered: Pixels) -> Pixels:
    """Give each covered pixel the colour of the paper nearest to it."""
    _, nearest = cv2.distanceTransformWithLabels(
        covered, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.asarray(pixels[covered == 0][nearest - 1])


def _beside(box: Box, mark: Box) -> Box:
    """Return the largest part of a box that lies to one side of a mark."""
    left, top, right, bottom = box
    parts = [
        (max(left, mark[2]), top, right, bottom),
        (left, max(top, mark[3]), right, bottom),
        (left, top, min(right, mark[0]), bottom),
        (left, top, right, min(bottom, mark[1])),
    ]
    return max(parts, key=_area)


def _area(box: Box) -> int:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)
