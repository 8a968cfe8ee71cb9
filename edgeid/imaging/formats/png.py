"""PNG. A plain one is inflated by zlib and unfiltered here; every other kind goes to Pillow.

For a small mask or scan, Pillow's set-up and copies cost several times the decoding itself.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from edgeid.errors import PictureError
from edgeid.imaging.arrays import Codes, Pixels
from edgeid.imaging.formats.metadata import real_dpi
from edgeid.imaging.formats.refusals import MAX_PARTS, check_size, damaged, too_many, truncated
from edgeid.imaging.kernel import kernel
from edgeid.imaging.picture import Picture

SIGNATURE = b"\x89PNG\r\n\x1a\n"

# Bits a pixel, by the header's depth, colour type, compression, filter and interlace.
_PLAIN = {b"\1\0\0\0\0": 1, b"\x08\0\0\0\0": 8, b"\x08\2\0\0\0": 24}
_NEED_PILLOW = frozenset({b"tRNS", b"iCCP", b"eXIf"})
_PAIR = struct.Struct(">II")
_CHUNK = struct.Struct(">I4s")

# For each byte of a 1-bit row: its 8 pixels, and how many of each of its 4 pairs are white.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
_PIXELS_OF_BYTE = (_BITS * 255).view(np.uint64).ravel()
_PAIRS_OF_BYTE = (_BITS[:, ::2] + _BITS[:, 1::2]).view(np.uint32).ravel()


def open_png(data: bytes) -> Picture:
    if len(data) < 33:
        raise truncated()
    if zlib.crc32(data[12:29]) != int.from_bytes(data[29:33]):
        raise damaged("its header fails its checksum")
    width, height = _PAIR.unpack_from(data, 16)
    check_size(width, height)
    bits, dpi, exif = _PLAIN.get(data[24:29]), None, b""
    parts = []
    whole = memoryview(data)
    for name, start, end in chunks(data):
        if name == b"IDAT":
            parts.append(whole[start:end])
        elif name == b"pHYs" and data[start + 8 : end] == b"\1":  # pixels a metre
            across, down = _PAIR.unpack_from(data, start)
            dpi = real_dpi([(across * 0.0254, down * 0.0254)], "", width, height)
        elif name in _NEED_PILLOW:
            bits = None
            exif = data[start:end] if name == b"eXIf" else exif
    if not bits:
        from edgeid.imaging.formats.general import open_general

        return open_general(data, "PNG", exif_block=exif)

    def load(halvings: int) -> tuple[Pixels, int]:
        rows = _rows(b"".join(parts), height, (width * bits + 7) // 8, max(bits // 8, 1))
        if bits > 1:
            return (rows if bits == 8 else rows.reshape(height, width, 3)), 0
        made = int(halvings > 0 and width > 1 and height > 1)
        pixels = np.empty((height >> made, width >> made), np.uint8)
        if made:
            _spread_halved(rows, _PAIRS_OF_BYTE, pixels)
        else:
            _spread(rows, _PIXELS_OF_BYTE, pixels)
        return pixels, made

    return Picture(width, height, load, dpi)


def reaches_end(data: bytes) -> bool:
    try:
        return any(name == b"IEND" for name, _, _ in chunks(data))
    except PictureError:
        return False


def chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Yield the name of each chunk after the header, and where its content starts and ends."""
    at = 33
    for _ in range(MAX_PARTS):
        if at + 12 > len(data):
            raise truncated()
        length, name = _CHUNK.unpack_from(data, at)
        if not name.isalpha():
            raise damaged("a part of it is missing")
        yield name, at + 8, at + 8 + length
        if name == b"IEND":
            return
        at += 12 + length
    raise too_many(MAX_PARTS, "chunks")


def _rows(compressed: bytes, height: int, row_bytes: int, step: int) -> Pixels:
    size = height * (row_bytes + 1)
    stream = zlib.decompressobj()
    try:
        # One byte more lets zlib reach its checksum, and no further.
        filtered = stream.decompress(compressed, size + 1)
    except zlib.error as error:
        raise damaged("its pixels cannot be unpacked") from error
    if len(filtered) != size or not stream.eof:
        raise damaged("its pixels do not match its size")
    rows = np.empty((height, row_bytes), np.uint8)
    if not _unfilter(np.frombuffer(filtered, np.uint8).reshape(height, -1), step, rows):
        raise damaged("a row has an unknown filter")
    return rows


@kernel
def _unfilter(filtered: Pixels, step: int, rows: Pixels) -> bool:
    """Undo the five filters of the PNG standard. `step` is 3 for colour, and otherwise 1."""
    above = np.zeros(rows.shape[1], np.uint8)
    for y in range(len(rows)):
        kind, source, row = filtered[y, 0], filtered[y, 1:], rows[y]
        if kind == 0:
            for x in range(len(row)):
                row[x] = source[x]
        elif kind == 2:
            for x in range(len(row)):
                row[x] = source[x] + above[x]
        elif kind > 4:
            return False
        elif step == 1:
            left = corner = np.int64(0)
            for x in range(len(row)):
                left = (_predicted(kind, left, np.int64(above[x]), corner) + source[x]) & 255
                row[x], corner = left, np.int64(above[x])
        else:  # each channel waits for its own left neighbour only, so the CPU overlaps the three
            red = green = blue = old_red = old_green = old_blue = np.int64(0)
            for x in range(len(row) // 3):
                up = np.int64(above[3 * x]), np.int64(above[3 * x + 1]), np.int64(above[3 * x + 2])
                red = (_predicted(kind, red, up[0], old_red) + source[3 * x]) & 255
                green = (_predicted(kind, green, up[1], old_green) + source[3 * x + 1]) & 255
                blue = (_predicted(kind, blue, up[2], old_blue) + source[3 * x + 2]) & 255
                row[3 * x], row[3 * x + 1], row[3 * x + 2] = red, green, blue
                old_red, old_green, old_blue = up
        above = row
    return True


@kernel
def _predicted(kind: int, left: Any, up: Any, corner: Any) -> Any:
    if kind == 1:
        return left
    if kind == 3:
        return (left + up) >> 1
    # Paeth's rule: whichever of the three is nearest to left + up - corner.
    off_left, off_up, off_corner = abs(up - corner), abs(left - corner), abs(left + up - 2 * corner)
    other = up if off_up <= off_corner else corner
    return left if off_left <= min(off_up, off_corner) else other


@kernel
def _spread(rows: Pixels, pixels_of_byte: Codes, target: Pixels) -> None:
    words = np.empty(rows.shape[1], np.uint64)
    pixels = words.view(np.uint8)
    for y in range(len(target)):
        source, row = rows[y], target[y]
        for x in range(len(words)):
            words[x] = pixels_of_byte[source[x]]
        for x in range(len(row)):
            row[x] = pixels[x]


@kernel
def _spread_halved(rows: Pixels, pairs_of_byte: Codes, target: Pixels) -> None:
    """Give exactly what `halve` would make of the spread pixels."""
    words = np.empty(rows.shape[1], np.uint32)
    whites = words.view(np.uint8)
    for y in range(len(target)):
        upper, lower, row = rows[2 * y], rows[2 * y + 1], target[y]
        for x in range(len(words)):
            words[x] = pairs_of_byte[upper[x]] + pairs_of_byte[lower[x]]
        for x in range(len(row)):
            row[x] = (whites[x] * 255 + 2) >> 2
