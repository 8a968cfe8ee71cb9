"""Checks uploaded pictures, and makes small copies of the ones that pages show."""

import hashlib
import threading
from functools import lru_cache
from pathlib import Path

import numpy as np

from edgeid.daemon.examiner import FATES
from edgeid.daemon.history import Filter, History
from edgeid.errors import PictureError
from edgeid.imaging.decode import count_pages, open_picture, read_file
from edgeid.imaging.encode import small_jpeg
from edgeid.imaging.picture import Picture
from edgeid.plugin.sink import Entry
from edgeid.record import Record
from edgeid.web.errors import RefusedError, not_found

SMALL, LARGE = 320 * 240, 1280 * 960
_SUFFIXES = {b"\xff\xd8": ".jpg", b"\x89P": ".png", b"II": ".tif", b"MM": ".tif", b"BM": ".bmp"}
_AROUND_A_LEAF = 0.1


def suffix_of(data: bytes) -> str:
    """Return the extension for a file that the decoder has accepted."""
    if data[4:8] == b"ftyp":
        return ".avif" if b"avif" in data[8:64] else ".heic"
    return _SUFFIXES.get(data[:2], ".webp")


def open_upload(data: bytes, megapixels: float) -> Picture:
    """Read an upload's header, and refuse what would be too much to decode."""
    picture = open_picture(data)
    if picture.width * picture.height > megapixels * 1e6:
        message = f"The picture has more than {megapixels:g} megapixels; save it smaller."
        raise RefusedError(413, "too_large", message)
    if count_pages(data) > 1:
        message = "This TIFF has several pages; send each as a picture of its own."
        raise RefusedError(422, "several_pages", message)
    return picture


def file_of(entry: Entry) -> bytes:
    """Return the file that a record names, and never another that has taken its place."""
    if entry.record.reason in FATES:  # decoding it here could end the daemon as it did a worker
        raise not_found(f"The picture of record {entry.record.seq} cannot be shown.")
    try:
        data = read_file(entry.place) if entry.place else b""
    except PictureError:
        data = b""
    if hashlib.sha256(data).hexdigest() != entry.record.sha256 or not data:
        raise not_found(f"The picture of record {entry.record.seq} is not there any more.")
    return data


def subject_of(data: bytes, record: Record) -> Picture:
    """Return the page that a record is about or, if it is one of several leaves, that leaf."""
    picture = open_picture(data, (record.page or 1) - 1)
    if not record.box:
        return picture
    left, top, width, height = np.divide(record.box, (picture.width, picture.height) * 2).tolist()
    across, down = width * _AROUND_A_LEAF, height * _AROUND_A_LEAF
    return picture.cropped((left - across, top - down, width + 2 * across, height + 2 * down))


def fields_of(history: History, fused: Record) -> list[Entry]:
    """Return the records behind a sample's verdict."""
    if not (fused.sample and fused.fused_from):
        return []
    wanted = set(fused.fused_from)
    return [it for it in history.every(Filter(sample=fused.sample)) if it.record.id in wanted]


class Previews:
    """Always encodes anew, so no file's own bytes or metadata are ever served."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._decoding = threading.Semaphore(2)  # a page asks for dozens at once
        self._of_record = lru_cache(128)(self._make_of_record)
        self._of_file = lru_cache(256)(self._make_of_file)

    def of_record(self, entry: Entry, pixels: int) -> bytes:
        if not entry.place:
            entry = next((it for it in fields_of(self._history, entry.record) if it.place), entry)
        return self._of_record(entry, pixels)

    def of_file(self, path: Path) -> bytes:
        return self._of_file(path, path.stat().st_mtime_ns)

    def _make_of_record(self, entry: Entry, pixels: int) -> bytes:
        with self._decoding:
            return small_jpeg(subject_of(file_of(entry), entry.record), pixels)

    def _make_of_file(self, path: Path, _changed: int) -> bytes:
        with self._decoding:
            return small_jpeg(open_picture(read_file(path)), SMALL)
