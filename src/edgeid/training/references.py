"""A small picture of each species, for pages that show a candidate beside the sample."""

from collections.abc import Sequence

import cv2
import numpy as np

from edgeid.imaging.arrays import Floats, Ints
from edgeid.imaging.decode import open_picture, read_file
from edgeid.imaging.frame import Frame
from edgeid.training.photos import Photo

PIXELS = 200 * 200


def typical_thumbnails(
    photos: Sequence[Photo], labels: Ints, probabilities: Floats
) -> dict[str, bytes]:
    """Return a JPEG of each species' most typical picture. It carries no metadata."""
    thumbnails = {}
    for label in np.unique(labels):
        photo = photos[int(np.where(labels == label, probabilities[:, label], -1).argmax())]
        rgb = Frame(open_picture(read_file(photo.path)), PIXELS).view(1.0).rgb
        _, data = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])
        thumbnails[photo.species] = data.tobytes()
    return thumbnails
