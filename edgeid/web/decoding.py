"""Whatever the pages need of a picture's content. It runs in a worker, since decoders can crash."""

import hashlib
import io
from pathlib import Path

import numpy as np
from PIL import Image

from edgeid.errors import PictureError
from edgeid.imaging.decode import count_pages, open_picture, read_file
from edgeid.imaging.encode import small_jpeg
from edgeid.imaging.formats.position import without_position
from edgeid.imaging.picture import Picture, Region
from edgeid.plugin.sink import Entry
from edgeid.record import Record
from edgeid.web.errors import RefusedError, not_found
from edgeid.workers.examiner import FATES

SMALL, LARGE = 320 * 240, 1280 * 960
_AROUND_A_LEAF = 0.1


def compile_kernels() -> None:
    """Fill the cache on a first start, or the first thumbnail would wait seconds for it."""
    small_jpeg(Picture.from_array(np.zeros((20, 20, 3), np.uint8)), 7 * 7)


def accept_upload(data: bytes, megapixels: float, *, whole: bool = False) -> bytes:
    """Return the file as it may be kept: without the position at which it was taken.

    What would be too much to decode is refused. Only the header is decoded, unless `whole`.
    """
    picture = open_picture(data)
    if picture.width * picture.height > megapixels * 1e6:
        message = f"The picture has more than {megapixels:g} megapixels; save it smaller."
        raise RefusedError(413, "too_large", message)
    if count_pages(data) > 1:
        message = "This TIFF has several pages; send each as a picture of its own."
        raise RefusedError(422, "several_pages", message)
    if whole:
        picture.pixels(SMALL)
    return without_position(data)


def file_of(entry: Entry) -> bytes:
    """Return the file that a record names, and never another that has taken its place."""
    if entry.record.reason in FATES:  # it would only crash or hang another worker
        raise not_found(f"The picture of record {entry.record.seq} cannot be shown.")
    try:
        data = read_file(entry.place) if entry.place else b""
    except PictureError:
        data = b""
    if hashlib.sha256(data).hexdigest() != entry.record.sha256 or not data:
        raise not_found(f"The picture of record {entry.record.seq} is not there any more.")
    return data


def small_record(entry: Entry, pixels: int) -> bytes:
    return small_jpeg(_subject(file_of(entry), entry.record), pixels)


def small_file(path: Path) -> bytes:
    return small_jpeg(open_picture(read_file(path)), SMALL)


def judged_part(entry: Entry, region: Region | None) -> bytes:
    """Return a record's file or, if only a part of it was judged, that part."""
    record, data = entry.record, file_of(entry)
    if not (record.box or record.page or region):
        return data
    picture = _subject(data, record)
    if region and not record.box:
        picture = picture.cropped(region)
    stream = io.BytesIO()
    Image.fromarray(picture.pixels()).save(stream, "PNG", compress_level=1)
    return stream.getvalue()


def _subject(data: bytes, record: Record) -> Picture:
    """Return the page that a record is about or, if it is one of several leaves, that leaf."""
    picture = open_picture(data, (record.page or 1) - 1)
    if not record.box:
        return picture
    left, top, width, height = np.divide(record.box, (picture.width, picture.height) * 2).tolist()
    across, down = width * _AROUND_A_LEAF, height * _AROUND_A_LEAF
    return picture.cropped((left - across, top - down, width + 2 * across, height + 2 * down))
