"""Finds a TIFF's pages. Pillow would parse every page before the one that is wanted."""

import io
import struct
import zlib
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from edgeid.imaging.formats.refusals import MAX_PAGES, too_many

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_SUBFILE_TYPE, _COMPRESSION, _SHORT = 254, 259, 3
_STRIPS, _TILES = (273, 279), (324, 325)  # the tags of their offsets and lengths
_PREVIEW_OR_MASK = 0b101
# Compressions that are in use, and that the libtiff in Pillow's wheel cannot unpack.
_UNREAD_CODINGS = {
    **dict.fromkeys((9, 10, 34661), "JBIG"),
    **dict.fromkeys((33003, 33004, 33005, 34712), "JPEG 2000"),
    **dict.fromkeys((50002, 52546), "JPEG XL"),
    34713: "Nikon's raw format",
    34887: "LERC",
    34892: "lossy DNG",
    50001: "WebP",
}


class Page(NamedTuple):
    """One picture in a TIFF file."""

    frame: int  # its place in the file, previews included
    header: bytes  # the header that the file would have if this page came first


class PageFirst(io.BytesIO):
    """The file with a page's header in place of its own, and without a copy of the rest."""

    def __init__(self, data: bytes, page: Page) -> None:
        super().__init__(data)
        self._header = page.header

    def read(self, size: int | None = -1, /) -> bytes:
        start, found = self.tell(), super().read(size)
        swapped = self._header[start : start + len(found)]
        return swapped + found[len(swapped) :] if swapped else found


def find_pages(data: bytes) -> list[Page]:
    """Return at least one. A page that is cut off counts too, so that it gets its own error."""
    order = "<" if data.startswith(b"II") else ">"
    big = b"+" in data[2:4]
    offset, count = (struct.Struct(order + code) for code in ("QQ" if big else "IH"))
    entry = struct.Struct(order + ("HH8x8s" if big else "HH4x4s"))
    pages, link = [], offset.size
    seen: set[int] = set()
    try:
        while (at := offset.unpack_from(data, link)[0]) and at not in seen:
            if len(seen) == MAX_PAGES:
                raise too_many(MAX_PAGES, "pages")
            pages.append(Page(len(seen), data[: offset.size] + offset.pack(at)))
            seen.add(at)
            # Tags are sorted, so the one that marks a scanner's preview comes first.
            tag, kind, value = entry.unpack_from(data, at + count.size)
            if tag == _SUBFILE_TYPE:
                flags = struct.unpack_from(order + ("H" if kind == _SHORT else "I"), value)[0]
                if flags & _PREVIEW_OR_MASK:
                    pages.pop()
            link = at + count.size + entry.size * count.unpack_from(data, at)[0]
    except (struct.error, OverflowError):
        pass  # Pillow names the fault when that page is opened
    return pages or [Page(0, b"")]


def unread_coding(data: bytes, page: Page) -> str | None:
    """Name a page's compression if it is a known one that is not read."""
    return _UNREAD_CODINGS.get(_tags(data, page).get(_COMPRESSION, 0))


def page_checksums(data: bytes, sound: Collection[int]) -> list[int]:
    """Return a checksum of each page's stored pixels. It is 0 unless its number is `sound`."""
    checksums, view = [], memoryview(data)
    for number, page in enumerate(find_pages(data) if data.startswith(SIGNATURES) else (), 1):
        tags, checksum = _tags(data, page) if number in sound else {}, 0
        starts, lengths = (tags.get(tag, ()) for tag in (_TILES if _TILES[0] in tags else _STRIPS))
        for start, length in zip(starts, lengths, strict=False):
            checksum = zlib.crc32(view[start : start + length], checksum)
        checksums.append(checksum)
    return checksums


def _tags(data: bytes, page: Page) -> Mapping[int, Any]:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    if not page.header:
        return {}
    tags, file = ImageFileDirectory_v2(page.header), io.BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    return tags
