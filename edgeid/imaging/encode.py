"""Saves pixels as JPEG, with no metadata."""

import numpy as np
import simplejpeg

from edgeid.imaging.arrays import Pixels
from edgeid.imaging.picture import Picture
from edgeid.imaging.resize import resize, scaled


def as_jpeg(pixels: Pixels, quality: int = 95, subsampling: str = "444") -> bytes:
    """The defaults keep the fine grain that a model may later be trained on."""
    space = "RGB" if pixels.ndim == 3 else "GRAY"
    planes = np.ascontiguousarray(np.atleast_3d(pixels))
    return bytes(simplejpeg.encode_jpeg(planes, quality, space, subsampling, fastdct=False))


def small_jpeg(picture: Picture, pixels: int) -> bytes:
    """Return the picture with at most this many pixels, for people to look at."""
    share = min(pixels / (picture.width * picture.height), 1)
    width, height = scaled(picture.width, picture.height, share)
    return as_jpeg(resize(picture.pixels(width * height), width, height), 80, "420")
