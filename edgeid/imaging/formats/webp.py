"""WebP. OpenCV decodes an opaque, still picture to the same pixels as Pillow, and faster.

Every other kind goes to Pillow. So does a file that OpenCV refuses, since Pillow says why.
"""

from contextlib import suppress

import cv2
import numpy as np

from edgeid.imaging.arrays import Pixels
from edgeid.imaging.formats.metadata import read_exif, real_dpi, upright
from edgeid.imaging.formats.refusals import check_size
from edgeid.imaging.picture import Picture

_LOSSY, _LOSSLESS, _EXTENDED = b"VP8 ", b"VP8L", b"VP8X"
_HAS_PROFILE, _HAS_ALPHA, _HAS_EXIF, _ANIMATED = 0x20, 0x10, 0x08, 0x02
_MOST_CHUNKS = 16  # a still picture has up to six that the format defines
_AS_STORED = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION


def open_webp(data: bytes) -> Picture:
    chunks = _chunks(data)
    flags = int.from_bytes(chunks.get(_EXTENDED, b"")[:1])
    size = _opaque_size(chunks)
    if not size or flags & (_HAS_ALPHA | _ANIMATED):
        return _through_pillow(data)
    check_size(*size)
    exif = read_exif(bytes(chunks.get(b"EXIF", b"")) if flags & _HAS_EXIF else b"")
    width, height = size[::-1] if exif.orientation > 4 else size

    def load(halvings: int) -> tuple[Pixels, int]:
        pixels = None
        with suppress(cv2.error):
            pixels = cv2.imdecode(np.frombuffer(data, np.uint8), _AS_STORED)
        if pixels is None or pixels.shape[1::-1] != size:
            return _through_pillow(data).halved(halvings), halvings
        pixels = upright(np.asarray(pixels), exif.orientation)
        if not (flags & _HAS_PROFILE and b"ICCP" in chunks):
            return pixels, 0
        from edgeid.imaging.formats.tones import to_srgb

        # Converting colours takes longer than reducing, so that comes first.
        reduced = Picture.from_array(pixels).halved(halvings)
        return to_srgb(reduced, bytes(chunks[b"ICCP"])), halvings

    return Picture(width, height, load, real_dpi([exif.dpi], exif.device, width, height))


def _chunks(data: bytes) -> dict[bytes, memoryview]:
    """Return the chunks by name. A file that is cut short, or has very many, gives none."""
    chunks: dict[bytes, memoryview] = {}
    at, end = 12, 8 + int.from_bytes(data[4:8], "little")
    for _ in range(_MOST_CHUNKS if end <= len(data) else 0):
        length = int.from_bytes(data[at + 4 : at + 8], "little")
        chunks.setdefault(data[at : at + 4], memoryview(data)[at + 8 : at + 8 + length])
        at += 8 + length + length % 2
        if at >= end:
            return chunks
    return {}


def _opaque_size(chunks: dict[bytes, memoryview]) -> tuple[int, int] | None:
    """Return the width and height of the coded pixels, if there are any and none is clear."""
    if _LOSSY in chunks and b"ALPH" not in chunks:
        sides = int.from_bytes(chunks[_LOSSY][6:10], "little")
        return sides & 0x3FFF, sides >> 16 & 0x3FFF
    if _LOSSLESS in chunks:
        sides = int.from_bytes(chunks[_LOSSLESS][1:5], "little")
        has_alpha = sides >> 28 & 1
        return None if has_alpha else (1 + (sides & 0x3FFF), 1 + (sides >> 14 & 0x3FFF))
    return None


def _through_pillow(data: bytes) -> Picture:
    from edgeid.imaging.formats.general import open_general

    return open_general(data, "WEBP")
