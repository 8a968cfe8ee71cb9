"""The one parser of a JPEG's markers, and what needs it to walk a whole file or a stream."""

import re
from collections.abc import Iterator

from edgeid.errors import PictureError
from edgeid.imaging.formats.refusals import MAX_PARTS, MAX_SCANS, damaged, too_many, truncated

SIGNATURE = b"\xff\xd8\xff"
END, SCAN, METADATA = 0xD9, 0xDA, 0xE0  # every marker from the last one on holds metadata
PROGRESSIVE = (0xC2, 0xCA)

_HUFFMAN, _START, _ADOBE = 0xC4, 0xD8, 0xEE
_SECTOR = bytes(512)
# Inside a scan, 0xFF is followed only by a zero or a restart marker.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")


def segments(data: bytes | bytearray) -> Iterator[tuple[int, int, int]]:
    """Yield each marker with its segment's start and end, until the picture or the data ends.

    A scan's coded data follows its segment, and is searched only if the next one is asked for.
    """
    end, size = 2, len(data)
    for _ in range(MAX_PARTS):
        if not (found := _MARKER.search(data, end)):
            return
        start = found.start()
        marker = data[start + 1]
        if _START <= marker <= END or start + 4 > size:
            if marker == END:
                yield marker, start, start + 2
            return
        end = start + 2 + (data[start + 2] << 8 | data[start + 3])
        yield marker, start, end
    raise too_many(MAX_PARTS, "segments")


def take_whole(pending: bytearray) -> Iterator[bytes]:
    """Take each whole JPEG out of a stream's bytes. Drop what is cut short, or lies between."""
    while (first := pending.find(SIGNATURE)) >= 0:
        del pending[:first]
        length, whole = _extent(pending)
        if not length:
            return
        if whole:
            yield bytes(pending[:length])
        del pending[:length]


def _extent(pending: bytearray) -> tuple[int, bool]:
    """Return the first JPEG's length, or 0 if more of it may come, and whether it is whole."""
    end = 2
    for marker, start, end in segments(pending):
        if marker == END:
            return end, True
        if marker >= METADATA:  # it may hold a thumbnail, which is no next picture
            cut = end < len(pending) and pending[end] != 0xFF
        else:
            cut = SIGNATURE in pending[start : end + 2]
        if cut:
            return start + 2, False
    return max(pending.find(SIGNATURE, end), 0), False


def _coded(data: bytes, end: int) -> bytes:
    """Return what lies between a segment's end and the next marker."""
    found = _MARKER.search(data, end)
    return data[end : found.start() if found else None]


def reaches_end(data: bytes) -> bool:
    """A thumbnail's end marker does not count, and data may trail the real one."""
    try:
        return any(marker == END for marker, _, _ in segments(data))
    except PictureError:
        return False


def check_scans(data: bytes) -> None:
    if sum(marker == SCAN for marker, _, _ in segments(data)) > MAX_SCANS:
        raise too_many(MAX_SCANS, "progressive scans")


def check_zeros(data: bytes) -> bytes:
    """Refuse a hole of zeros, which libjpeg often decodes in silence. Return what to decode."""
    progressive, zeros_are_flat, padded = False, True, False
    for marker, start, end in segments(data):
        progressive |= marker in PROGRESSIVE
        if marker == _HUFFMAN:
            zeros_are_flat &= _zeros_mean_no_change(data[start + 4 : end])
        # Of a progressive file's scans, those of the blocks' means can rightly be all zeros.
        zeros_are_data = data[end - 3 : end - 2] == b"\0" if progressive else zeros_are_flat
        if marker == SCAN and not zeros_are_data:
            coded = _coded(data, end)
            if _SECTOR in coded.rstrip(b"\0"):
                raise damaged("a part of it is filled with zeros")
            padded |= coded.endswith(_SECTOR)
    if padded and not reaches_end(data):
        raise truncated()
    return tidy(data) if padded else data


def _zeros_mean_no_change(tables: bytes) -> bool:
    """Tables fitted to a mostly blank picture give "same as before" the code of all zeros."""
    at = 0
    while at + 17 < len(tables):
        if tables[at + 17]:
            return False
        at += 17 + sum(tables[at + 1 : at + 17])
    return True


def tidy(data: bytes) -> bytes:
    """Return the tables and scans alone, without metadata, padding or bytes between segments."""
    parts, progressive, scanned = [b"\xff\xd8"], False, False
    for marker, start, end in segments(data):
        progressive |= marker in PROGRESSIVE
        if marker == END:
            break
        if marker == SCAN:
            # Some phones write a progressive scan's settings into a sequential one.
            parts.append(data[start:end] if progressive else data[start : end - 3] + b"\0\x3f\0")
            coded = _coded(data, end)
            parts.append(coded[: len(coded.rstrip(b"\0")) + 2])  # the last zeros may be data
            scanned = True
        elif marker < METADATA or marker == _ADOBE:
            # Stray bytes between two scans are what is left of a lost one, so they stay.
            parts.append(data[start:end] + (_coded(data, end) if scanned else b""))
    else:
        if progressive:  # whole scans may be missing, and libjpeg would not know
            raise truncated()
    return b"".join([*parts, b"\xff\xd9"])
