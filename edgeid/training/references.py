"""A small picture of each species, for pages that show a candidate beside the sample."""

from collections.abc import Sequence

import numpy as np

from edgeid.imaging.arrays import Floats, Ints
from edgeid.imaging.decode import open_picture, read_file
from edgeid.imaging.formats.jpeg import small_jpeg
from edgeid.training.photos import Photo

PIXELS = 200 * 200


def typical_thumbnails(
    photos: Sequence[Photo], labels: Ints, probabilities: Floats
) -> dict[str, bytes]:
    """Return a JPEG of each species' most typical picture. It carries no metadata."""
    thumbnails = {}
    for label in np.unique(labels):
        photo = photos[int(np.where(labels == label, probabilities[:, label], -1).argmax())]
        thumbnails[photo.species] = small_jpeg(open_picture(read_file(photo.path)), PIXELS)
    return thumbnails
