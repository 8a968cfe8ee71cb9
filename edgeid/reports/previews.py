"""Small copies of the pictures that a report shows."""

import hashlib
from contextlib import suppress
from typing import NamedTuple

from edgeid.errors import PictureError
from edgeid.imaging.decode import open_picture
from edgeid.imaging.formats.jpeg import small_jpeg
from edgeid.imaging.picture import Picture
from edgeid.model.model import PictureLike, content_of
from edgeid.record import Record
from edgeid.reports.page import data_url


class Preview(NamedTuple):
    """A small copy of a picture, as the `src` of an image.

    `width` and `height` are the picture's own, in which outlines and boxes are given.
    """

    url: str
    width: int
    height: int


def preview(given: PictureLike, record: Record, pixels: int) -> Preview | None:
    """Return None if the picture cannot be read, or is no longer the one that was judged."""
    with suppress(PictureError):
        if picture := reopened(given, record):
            return Preview(data_url(small_jpeg(picture, pixels)), picture.width, picture.height)
    return None


def reopened(given: PictureLike, record: Record) -> Picture | None:
    """Return the picture or page that a record is of, or None if its file has since changed."""
    if isinstance(data := content_of(given), Picture):
        return data
    if record.sha256 not in (None, hashlib.sha256(data).hexdigest()):
        return None
    return open_picture(data, (record.page or 1) - 1)
