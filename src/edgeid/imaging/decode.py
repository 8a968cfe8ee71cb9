"""Opens a file's bytes as a picture."""

import io
import os
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import Image

from edgeid.errors import PictureError
from edgeid.imaging.arrays import Pixels
from edgeid.imaging.picture import Picture


def read_file(path: str | os.PathLike[str]) -> bytes:
    """Return a picture file's bytes."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise PictureError("unreadable", f"The file cannot be read: {error.strerror}.") from error


def count_pages(data: bytes) -> int:
    """Return how many pictures a file holds: a TIFF's pages, and otherwise 1."""
    image = _open(data)
    return getattr(image, "n_frames", 1) if image.format == "TIFF" else 1


def open_picture(data: bytes, page: int = 0) -> Picture:
    """Read the header now. The pixels are decoded later, which may also raise `PictureError`."""
    image = _open(data)
    image.seek(page)
    width, height = image.size

    def load(halvings: int) -> tuple[Pixels, int]:
        try:
            if image.format != "JPEG" or image.mode != "RGB":
                return np.asarray(image.convert("L" if image.mode in ("1", "L") else "RGB")), 0
            made = min(halvings, 3)
            pixels = simplejpeg.decode_jpeg(
                data, min_width=-(-width >> made), min_height=-(-height >> made)
            )
            return pixels[: height >> made, : width >> made], made
        except (OSError, ValueError) as error:
            raise PictureError("damaged", f"The picture is damaged: {error}.") from error

    return Picture(width, height, load)


def _open(data: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data))
    except OSError as error:
        raise PictureError("not_a_picture", "The file is not a picture.") from error
