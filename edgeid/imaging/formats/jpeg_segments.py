"""Walks a whole JPEG: to find its end and its holes, and to take out cameras' harmless quirks."""

import re
from collections.abc import Iterator

from edgeid.errors import PictureError
from edgeid.imaging.formats.refusals import MAX_PARTS, MAX_SCANS, damaged, too_many, truncated

_HUFFMAN, _START, _END, _SCAN, _ADOBE = 0xC4, 0xD8, 0xD9, 0xDA, 0xEE
_PROGRESSIVE = (0xC2, 0xCA)
_SECTOR = bytes(512)
# Inside a scan, 0xFF is followed only by a zero or a restart marker.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")


def next_marker(data: bytes, at: int) -> int:
    found = _MARKER.search(data, at)
    return found.start() if found else len(data)


def reaches_end(data: bytes) -> bool:
    """A thumbnail's end marker does not count, and data may trail the real one."""
    try:
        return any(marker == _END for marker, _, _, _ in segments(data))
    except PictureError:
        return False


def check_scans(data: bytes) -> None:
    if sum(marker == _SCAN for marker, _, _, _ in segments(data)) > MAX_SCANS:
        raise too_many(MAX_SCANS, "progressive scans")


def check_zeros(data: bytes) -> bytes:
    """Refuse a hole of zeros, which libjpeg often decodes in silence. Return what to decode."""
    progressive, zeros_are_flat, padded = False, True, False
    for marker, start, end, following in segments(data):
        progressive |= marker in _PROGRESSIVE
        if marker == _HUFFMAN:
            zeros_are_flat &= _zeros_mean_no_change(data[start + 4 : end])
        # Of a progressive file's scans, those of the blocks' means can rightly be all zeros.
        zeros_are_data = data[end - 3 : end - 2] == b"\0" if progressive else zeros_are_flat
        if marker == _SCAN and not zeros_are_data:
            coded = data[end:following]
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
    for marker, start, end, following in segments(data):
        progressive |= marker in _PROGRESSIVE
        if marker == _END:
            break
        if marker == _SCAN:
            # Some phones write a progressive scan's settings into a sequential one.
            parts.append(data[start:end] if progressive else data[start : end - 3] + b"\0\x3f\0")
            coded = data[end:following]
            parts.append(coded[: len(coded.rstrip(b"\0")) + 2])  # the last zeros may be data
            scanned = True
        elif marker < 0xE0 or marker == _ADOBE:
            # Stray bytes between two scans are what is left of a lost one, so they stay.
            parts.append(data[start : following if scanned else end])
    else:
        if progressive:  # whole scans may be missing, and libjpeg would not know
            raise truncated()
    return b"".join([*parts, b"\xff\xd9"])


def segments(data: bytes) -> Iterator[tuple[int, int, int, int]]:
    """Yield each marker, its segment's start and end, and where the next one starts."""
    at = next_marker(data, 2)
    for _ in range(MAX_PARTS):
        if at + 2 > len(data) or data[at + 1] == _START:
            return
        marker = data[at + 1]
        if marker == _END:
            yield marker, at, at + 2, at + 2
            return
        end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
        following = next_marker(data, end)
        yield marker, at, end, following
        at = following
    raise too_many(MAX_PARTS, "segments")
