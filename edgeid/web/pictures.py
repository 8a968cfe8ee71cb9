"""Whatever the pages need of a picture's content. Workers decode it, since decoders can crash."""

import hashlib
import io
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from edgeid.daemon.camera.preview import Outline, drawn_outline
from edgeid.errors import PictureError
from edgeid.imaging.decode import count_pages, open_picture, read_file
from edgeid.imaging.formats.jpeg import small_jpeg
from edgeid.imaging.formats.position import without_position
from edgeid.imaging.picture import Picture, Region
from edgeid.journal.read import Filter, History
from edgeid.plugin.sink import Entry
from edgeid.record import Record
from edgeid.reports.identification import Finding, finding
from edgeid.reports.previews import Preview, preview
from edgeid.web import RefusedError, not_found
from edgeid.workers.messages import Examined, ExamineOptions
from edgeid.workers.pool import DEATHS, Pool
from edgeid.workers.worker import Worker

SMALL, LARGE = 320 * 240, 1280 * 960
_AROUND_A_LEAF = 0.1
# Both were chosen far below any real picture, since training makes the finer checks.
LEAST_TO_LEARN = 24 * 24  # pixels
BLANK_RANGE = 4  # grey levels


def pictures_behind(history: History, fused: Record) -> list[Entry]:
    """Return the records behind a sample's verdict."""
    if not (fused.sample and fused.fused_from):
        return []
    wanted = set(fused.fused_from)
    entries = history.every(Filter(sample=fused.sample))
    return [entry for entry in entries if entry.record.id in wanted]


class Pictures:
    """Makes and remembers the small copies that the pages show.

    Small copies are always encoded anew, so no file's own bytes or metadata are served.
    """

    def __init__(self, history: History, pool: Pool) -> None:
        self._history, self.pool = history, pool
        self._of_record = lru_cache(128)(
            lambda entry, pixels: pool.call(partial(small_record, entry, pixels), place_of(entry))
        )
        self._of_file = lru_cache(256)(
            lambda path, _changed: pool.call(partial(small_file, path), path)
        )

    def of_record(self, entry: Entry, pixels: int) -> bytes:
        if not entry.place:
            fused_from = pictures_behind(self._history, entry.record)
            entry = next((single for single in fused_from if single.place), entry)
        return self._of_record(entry, pixels)

    def judged_part(self, entry: Entry, region: Region | None) -> bytes:
        return self.pool.call(partial(_judged_part, entry, region), place_of(entry))

    def of_file(self, path: Path) -> bytes:
        return self._of_file(path, path.stat().st_mtime_ns)


def compile_kernels() -> None:
    """Fill the cache on a first start, or the first thumbnail would wait seconds for it."""
    small_jpeg(Picture.from_array(np.zeros((20, 20, 3), np.uint8)), 7 * 7)


class Uploaded(NamedTuple):
    """What a worker has made of an upload."""

    record: Record
    kept: bytes | None = None  # the file without its position, if that differs
    outlines: Sequence[Outline] = ()
    preview: Preview | None = None


def examine_upload(
    data: bytes, options: ExamineOptions, megapixels: float, preview_pixels: int, worker: Worker
) -> Uploaded:
    """Do all that an upload needs in one task, so that it is sent and decoded only once."""
    picture, kept = worker.call(partial(_accepted, data, megapixels), None)
    ((record, outline, _),) = worker.examine_first(data, options, picture)
    if record.status == "error":
        return Uploaded(record)
    size = picture.width, picture.height
    outlines = [] if outline is None else [drawn_outline(outline / size)]
    small = None
    if preview_pixels:
        small = worker.call(partial(preview, picture, record, preview_pixels), None)
    return Uploaded(record, None if kept == data else kept, outlines, small)


def _accepted(data: bytes, megapixels: float) -> tuple[Picture, bytes]:
    """Return the picture, and its file without the position at which it was taken.

    What would be too much to decode is refused. Only the header is decoded.
    """
    picture = open_picture(data)
    if picture.width * picture.height > megapixels * 1e6:
        message = f"The picture has more than {megapixels:g} megapixels; save it smaller."
        raise RefusedError(413, "too_large", message)
    if count_pages(data) > 1:
        message = "This TIFF has several pages; send each as a picture of its own."
        raise RefusedError(422, "several_pages", message)
    return picture, without_position(data)


def accept_lesson(data: bytes, megapixels: float) -> bytes:
    """Return a file for Teach to keep, and refuse one from which nothing could be learnt."""
    picture, kept = _accepted(data, megapixels)
    pixels = picture.pixels(SMALL)
    if picture.width * picture.height < LEAST_TO_LEARN:
        size = f"{picture.width} x {picture.height}"
        raise PictureError("too_small", f"It has only {size} pixels, too few to learn from.")
    if np.ptp(pixels, axis=(0, 1)).max() < BLANK_RANGE:
        raise PictureError("blank", "It is blank, so there is nothing to learn from it.")
    return kept


def examine_again(entry: Entry, worker: Worker) -> Finding:
    """Return a record's picture for a report, with its working if that tells the same story."""
    record, data = entry.record, file_of(entry)
    picture = worker.call(partial(open_picture, data, (record.page or 1) - 1), None)
    measured = bool(record.measures or record.not_measured)
    options = ExamineOptions(each_leaf=bool(record.box), measure=measured)
    seen = Examined(record)
    for again in worker.examine_first(data, options, picture):
        if (again.record.candidates, again.record.box) == (record.candidates, record.box):
            seen = again._replace(record=record)
    return worker.call(partial(finding, seen, picture), None)


def only_pictured(entry: Entry) -> Finding:
    """Do the same for a record whose model is gone."""
    return finding(Examined(entry.record), file_of(entry))


def place_of(entry: Entry) -> Path | None:
    """Return where a record's file is, and refuse one that would crash or hang another worker."""
    if entry.record.reason in DEATHS:
        raise not_found(f"The picture of record {entry.record.seq} cannot be shown.")
    return entry.place


def file_of(entry: Entry) -> bytes:
    """Return the file that a record names, and never another that has taken its place."""
    try:
        data = read_file(place) if (place := place_of(entry)) else b""
    except PictureError:
        data = b""
    if hashlib.sha256(data).hexdigest() != entry.record.sha256 or not data:
        raise not_found(f"The picture of record {entry.record.seq} is not there any more.")
    return data


def small_record(entry: Entry, pixels: int) -> bytes:
    return small_jpeg(_subject(file_of(entry), entry.record), pixels)


def small_file(path: Path) -> bytes:
    return small_jpeg(open_picture(read_file(path)), SMALL)


def _judged_part(entry: Entry, region: Region | None) -> bytes:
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
