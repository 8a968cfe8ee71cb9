"""Opens a file's bytes as a picture."""

import io

import numpy as np
import simplejpeg
from PIL import Image

from edgeid.errors import PictureError
from edgeid.imaging.arrays import Pixels
from edgeid.imaging.files import is_picture_name, read_file
from edgeid.imaging.picture import Picture

__all__ = ["count_pages", "is_complete", "is_picture_name", "open_picture", "read_file"]


def is_complete(data: bytes) -> bool:
    """Tell whether this is a JPEG or PNG that reaches its end marker."""
    return data.endswith((b"\xff\xd9", b"IEND\xaeB`\x82"))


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
