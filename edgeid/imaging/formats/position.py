"""Takes out of a picture's file whatever may say where it was taken.

The coded pixels, the colour profile, the orientation and the resolution stay as they are. Formats
that find their parts by offset keep their length: the position is overwritten, not cut out.
"""

import re
import struct
import zlib
from collections.abc import Iterator

from edgeid.imaging.formats import jpeg_segments, png, tiff
from edgeid.imaging.formats.refusals import MAX_PARTS, too_many

Span = tuple[int, int]

_EXIF_DIRECTORY, _GPS_DIRECTORY, _SUB_DIRECTORIES = 34665, 34853, 330
_LAST_GPS_TAG = 31
# IPTC, Photoshop's block, the maker's note, the user's comment, and GeoTIFF's tags.
_MAY_HOLD_POSITION = frozenset({33723, 34377, 37500, 37510, 33922, 34264, 34735, 34736, 34737})
# The bytes in one value of each of TIFF's types.
_SIZES = dict(enumerate([1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4], 1)) | {16: 8, 17: 8, 18: 8}
_TIFF_HEADER = re.compile(b"|".join(map(re.escape, tiff.SIGNATURES)))

# Of a JPEG's application segments, only those that start like this stay.
_JPEG_KEEPS = (b"JFIF\0", b"Exif\0", b"ICC_PROFILE\0", b"Adobe", b"http://ns.adobe.com/xap/1.0/\0")
_PNG_KEEPS = b"PLTE IDAT IEND tRNS gAMA cHRM sRGB iCCP cICP sBIT bKGD pHYs eXIf".split()
_BOXES_OF_A_PICTURE = (b"ftyp", b"meta", b"mdat", b"moov")
_VIDEO_POSITION = re.compile(rb"[+-]\d\d\.\d{3,12}[+-]\d{3}\.\d{3,12}")  # ISO 6709
_XMP_ORIENTATION = re.compile(rb"""tiff:Orientation(?:=["']|>)([1-8])""")
_BARE_XMP = (
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
    b'xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="%s"/></rdf:RDF>'
)


def without_position(data: bytes) -> bytes:
    """Return a file that the decoder accepts, without its GPS data, XMP and attached copies."""
    if data.startswith(jpeg_segments.SIGNATURE):
        return _jpeg(data)
    if data.startswith(png.SIGNATURE):
        return _png(data)
    if data.startswith(b"BM"):
        return data
    if data[4:8] == b"ftyp":
        data = _without_video(data)
    # Uncompressed pixels can spell anything, so in a TIFF only the real header is followed.
    return _blanked(data, [0] if data.startswith(tiff.SIGNATURES) else None)


def _jpeg(data: bytes) -> bytes:
    """Also drop what follows the picture: phones put further pictures and a video there."""
    parts: list[bytes] = []
    copied, has_exif = 0, False
    for marker, start, end in jpeg_segments.segments(data):
        if marker == jpeg_segments.END:
            return b"".join([*parts, data[copied:end]])
        if marker >= jpeg_segments.METADATA:
            content = data[start + 4 : end]
            is_exif = content.startswith(b"Exif\0")
            parts.append(data[copied:start])
            if content.startswith(_JPEG_KEEPS) and not (is_exif and has_exif):
                parts += [data[start : start + 4], _blanked(content)]
            copied, has_exif = end, has_exif or is_exif
    return b"".join([*parts, data[copied:]])


def _png(data: bytes) -> bytes:
    parts = [data[:33]]  # the signature and the header
    for name, start, end in png.chunks(data):
        if name == b"eXIf":
            chunk = name + _blanked(data[start:end])
            parts += [data[start - 8 : start - 4], chunk, zlib.crc32(chunk).to_bytes(4)]
        elif name in _PNG_KEEPS:
            parts.append(data[start - 8 : end + 4])
    return b"".join(parts)


def _without_video(data: bytes) -> bytes:
    """Empty the boxes of a HEIC or AVIF file in which phones attach a video and their own notes."""
    spans, at = [], 0
    for _ in range(MAX_PARTS):
        size, header = int.from_bytes(data[at : at + 4]), 8
        if size == 1:
            size, header = int.from_bytes(data[at + 8 : at + 16]), 16
        size = size or len(data) - at  # 0 stands for the rest of the file
        if size < header:
            break
        if data[at + 4 : at + 8] not in _BOXES_OF_A_PICTURE:
            spans.append((at + header, at + size))
        at += size
    return bytes(_zeroed(data, spans + [found.span() for found in _VIDEO_POSITION.finditer(data)]))


def _blanked(data: bytes, headers: list[int] | None = None) -> bytes:
    """Overwrite each XMP packet, and the position in the TIFF structures at `headers`.

    EXIF is such a structure. By default they are searched for, which finds a thumbnail's too.
    """
    if headers is None:
        headers = [found.start() for found in _TIFF_HEADER.finditer(data)]
    spans = []
    for count, found in enumerate(own for at in headers for own in _position_spans(data, at)):
        if count > MAX_PARTS:
            raise too_many(MAX_PARTS, "tags")
        spans += found
    blanked, end = _zeroed(data, spans), 0
    while (start := data.find(b"<rdf:RDF", end)) >= 0 and (
        end := data.find(b"</rdf:RDF>", start)
    ) > 0:
        end += len(b"</rdf:RDF>")
        turned = _XMP_ORIENTATION.search(data, start, end)
        bare = _BARE_XMP % turned[1] if turned else b""
        blanked[start:end] = (bare if len(bare) <= end - start else b"").ljust(end - start)
    return bytes(blanked)


def _position_spans(data: bytes, header: int) -> Iterator[list[Span]]:
    """Yield the bytes to zero for each tag of a TIFF structure, as far as that is whole."""
    order = "<" if data[header] == ord("I") else ">"
    big = b"+" in data[header + 2 : header + 4]
    offset, count = (struct.Struct(order + code) for code in ("QQ" if big else "IH"))
    entry = struct.Struct(order + ("HHQQ" if big else "HHII"))

    def number(shape: struct.Struct, at: int) -> int:
        return shape.unpack_from(data, at)[0] if at + shape.size <= len(data) else 0

    pending, seen = [(number(offset, header + offset.size), False)], {(0, False), (0, True)}
    while pending:
        if (directory := pending.pop()) in seen:
            continue
        seen.add(directory)
        start, is_gps = header + directory[0], directory[1]
        end = start + count.size + number(count, start) * entry.size
        yield []
        for at in range(start + count.size, min(end, len(data) - entry.size + 1), entry.size):
            tag, kind, length, value = entry.unpack_from(data, at)
            size = _SIZES.get(kind, 0) * length
            # Editors leave stale pointers into the pixels. A real directory starts with a real tag.
            if not 0 < size <= len(data) or (is_gps and tag > _LAST_GPS_TAG):
                if at == start + count.size and (size or kind not in _SIZES):
                    break
                yield []
                continue
            outside = [(header + value, header + value + size)] if size > offset.size else []
            if is_gps:
                yield [(start, start + count.size), (at, at + entry.size), *outside]
            elif tag in (_EXIF_DIRECTORY, _GPS_DIRECTORY, _SUB_DIRECTORIES) and not outside:
                pending.append((value, tag == _GPS_DIRECTORY))
                yield []
            else:
                yield outside if tag in _MAY_HOLD_POSITION else []
        if not is_gps:
            pending.append((number(offset, end), False))  # the next page, or the thumbnail


def _zeroed(data: bytes, spans: list[Span]) -> bytearray:
    zeroed, done = bytearray(data), 0
    for start, end in sorted(spans):
        start, done = max(start, done), max(done, min(end, len(data)))
        zeroed[start:done] = bytes(max(done - start, 0))
    return zeroed
