"""Shows a network what the leaves lie on, so that it can tell a frame that holds only that."""

from collections.abc import Sequence

import cv2
import numpy as np

from edgeid.imaging.arrays import Floats
from edgeid.imaging.decode import open_picture, read_file
from edgeid.imaging.frame import WholeFrame
from edgeid.imaging.leaf.subject import Leaf
from edgeid.imaging.picture import Picture
from edgeid.imaging.resize import resize
from edgeid.model.cascade import mean_row
from edgeid.model.features import Feature, Framing, Vectors
from edgeid.model.looks import clear_look
from edgeid.training.jobs import map_in_order
from edgeid.training.photos import Photo

PICTURES = 40
# These were chosen by eye. The first two are shares of the picture.
CLEARANCE = 0.04  # around the blade, for its shadow
NARROWEST = 0.1  # of a strip; a narrower one shows too little
PIXELS, PAINTED_SIDE = 100_000, 128  # of the frame, and of the copy that the paint is worked out on


def bare_grounds(photos: Sequence[Photo], framing: Framing, network: Feature) -> Floats:
    """Return the network's rows for some frames without their leaf, and for the ground beside it.

    The first keep any ruler or table's edge, and the second have no smear of paint.
    """

    def without_leaf(photo: Photo) -> list[Floats]:
        picture, _, subjects, _ = clear_look(open_picture(read_file(photo.path)), framing)
        if not subjects or not isinstance(leaf := subjects[0], Leaf) or leaf.doubtful or leaf.rival:
            return []
        grounds = [_painted_out(picture, leaf), *_widest_strip(picture, leaf)]
        frames = [WholeFrame(ground, PIXELS, network.spec.scale) for ground in grounds]
        return [mean_row(Vectors(frame).of(network, 1)) for frame in frames]

    found = map_in_order(without_leaf, photos[:: len(photos) // PICTURES + 1])
    return np.array([row for rows in found for row in rows], np.float32).reshape(-1, network.width)


def _painted_out(picture: Picture, leaf: Leaf) -> Picture:
    pixels = picture.pixels(PIXELS).copy()
    height, width = pixels.shape[:2]
    hull = cv2.convexHull((leaf.picture_outline * width / picture.width).astype(np.int32))
    covered = np.zeros((height, width), np.uint8)
    cv2.fillPoly(covered, [hull], (255,))
    cv2.polylines(covered, [hull], True, (255,), 1 + int(2 * CLEARANCE * max(height, width)))
    small, hole = (resize(each, PAINTED_SIDE, PAINTED_SIDE) for each in (pixels, covered))
    paint = resize(np.asarray(cv2.inpaint(small, hole, 3, cv2.INPAINT_TELEA)), width, height)
    pixels[covered > 0] = paint[covered > 0]
    return Picture.from_array(pixels)


def _widest_strip(picture: Picture, leaf: Leaf) -> list[Picture]:
    x, y, width, height = np.divide(leaf.box, [picture.width, picture.height] * 2).tolist()
    left, top = x - CLEARANCE, y - CLEARANCE
    right, bottom = x + width + CLEARANCE, y + height + CLEARANCE
    strips = (0, 0, left, 1), (right, 0, 1 - right, 1), (0, 0, 1, top), (0, bottom, 1, 1 - bottom)
    strip = max(strips, key=lambda region: min(region[2:]))
    return [picture.cropped(strip)] if min(strip[2:]) >= NARROWEST else []
