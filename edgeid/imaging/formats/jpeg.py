"""Reads and writes JPEG through simplejpeg, the fastest decoder and the only one to see damage."""

import re
import struct

import numpy as np
import simplejpeg

from edgeid.imaging.arrays import Pixels
from edgeid.imaging.formats import jpeg_segments
from edgeid.imaging.formats.jpeg_segments import METADATA, PROGRESSIVE, SCAN, segments
from edgeid.imaging.formats.metadata import read_exif, real_dpi, upright
from edgeid.imaging.formats.refusals import check_size, damaged, truncated, unsupported
from edgeid.imaging.picture import Picture
from edgeid.imaging.resize import resize, scaled

_JFIF, _EXIF, _ICC = 0xE0, 0xE1, 0xE2
_JPEG_LS = 0xF7
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL = (0xC0, 0xC1, 0xC9)
_LATE_HEIGHT = b"\xff\xdc\0\4"  # the start of a DNL segment, which some scanners write
_COLOUR_SPACES = {1: "GRAY", 3: "RGB", 4: "CMYK"}
_CHANNELS = {space: count for count, space in _COLOUR_SPACES.items()}
_DPI_PER_JFIF_UNIT = {1: 1.0, 2: 2.54}
_EXTRA_BYTES = re.compile(r"(\d+) extraneous bytes before marker")
_HARMLESS_EXTRA_BYTES = 16


def open_jpeg(data: bytes) -> Picture:
    frame, scan, stated_dpi, exif_block, profile = _header(data)
    height, width = data[frame + 5] << 8 | data[frame + 6], data[frame + 7] << 8 | data[frame + 8]
    if width and not height and _LATE_HEIGHT in data[scan:]:
        raise unsupported("a JPEG that states its height only after its pixels")
    check_size(width, height)
    space = _COLOUR_SPACES.get(data[frame + 9])
    if data[frame + 1] in PROGRESSIVE:
        jpeg_segments.check_scans(data)
    elif data[frame + 1] not in _SEQUENTIAL:
        raise unsupported("a lossless or hierarchical JPEG")
    if data[frame + 4] != 8 or not space:
        raise unsupported(f"a JPEG of {data[frame + 9]} channels and {data[frame + 4]} bits")
    orientation, exif_dpi, device = read_exif(exif_block)
    dpi = (
        real_dpi((stated_dpi, exif_dpi), device, width, height) if stated_dpi or exif_dpi else None
    )

    def load(halvings: int) -> tuple[Pixels, int]:
        # Below 16 pixels, two of libjpeg's reductions can give the same size.
        made = min(halvings, 3) if width >= 16 and height >= 16 else 0
        # Every 128th byte shows any run of zeros as long as a disk's sector.
        checked = jpeg_segments.check_zeros(data) if b"\0\0\0\0" in data[scan::128] else data
        pixels = _decode(checked, space, -(-width >> made), -(-height >> made))
        if made:
            pixels = pixels[: height >> made, : width >> made]
        if space == "GRAY":
            pixels = pixels[:, :, 0]
        elif profile or space == "CMYK":
            from edgeid.imaging.formats.tones import to_srgb

            # A JPEG holds its inks inverted.
            pixels = to_srgb(~pixels if space == "CMYK" else pixels, profile)
        return upright(pixels, orientation), made

    picture = Picture(*((height, width) if orientation > 4 else (width, height)), load, dpi)
    # libjpeg holds all of a progressive file, however much it reduces it.
    picture.free_halvings = 0 if data[frame + 1] in PROGRESSIVE else 3
    return picture


def _header(data: bytes) -> tuple[int, int, tuple[float, float] | None, bytes, bytes]:
    """Return where the frame and the first scan start, the JFIF dpi, the EXIF and the profile."""
    frame, dpi, exif = 0, None, b""
    profile_parts: list[bytes] = []
    for marker, start, end in segments(data):
        if marker < METADATA:
            if marker == SCAN:
                if not frame:
                    raise damaged("it has no frame header")
                return frame, start, dpi, exif, b"".join(profile_parts)
            if marker in _FRAMES and not frame and end - start >= 10:
                frame = start
        elif marker == _JPEG_LS:
            raise unsupported("a JPEG-LS file")
        elif marker == _JFIF and data.startswith(b"JFIF", start + 4) and start + 16 <= len(data):
            if unit := _DPI_PER_JFIF_UNIT.get(data[start + 11]):
                across, down = struct.unpack_from(">HH", data, start + 12)
                dpi = unit * across, unit * down
        elif marker == _EXIF and not exif and data.startswith(b"Exif\0", start + 4):
            exif = data[start + 10 : end]
        elif marker == _ICC and data.startswith(b"ICC_PROFILE\0", start + 4):
            profile_parts.append(data[start + 18 : end])
    raise truncated()


def _decode(data: bytes, space: str, width: int, height: int) -> Pixels:
    # libjpeg writes aligned rows past the CPU's cache, and we read them at once. These start odd.
    room = np.empty(height * width * _CHANNELS[space] + 1, np.uint8)[1:]
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(
            data, space, min_height=height, min_width=width, buffer=room
        )
    except ValueError:
        pixels = _decode_with_quirks(data, space, width, height)
    if pixels.shape[0] != height or pixels.shape[1] != width:
        raise damaged("its headers disagree about its size")
    return pixels


def _decode_with_quirks(data: bytes, space: str, width: int, height: int) -> Pixels:
    """libjpeg stops at its first complaint, so take the harmless causes away and ask again."""
    tidied, complete = jpeg_segments.tidy(data), jpeg_segments.reaches_end(data)
    size = {"min_height": height, "min_width": width}
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(tidied, space, **size)
    except ValueError as error:
        complaint = str(error)
    else:
        return pixels
    if not complete:
        raise truncated()
    if "subsampling" in complaint:  # legal ratios that TurboJPEG has no name for
        from edgeid.imaging.formats.general import decode_rare_jpeg

        return decode_rare_jpeg(tidied, space, width, height)
    # Some webcams leave a few bytes before a marker. Lost data leaves many, or a run of zeros.
    extra = _EXTRA_BYTES.search(complaint)
    if not extra or int(extra[1]) > _HARMLESS_EXTRA_BYTES or bytes(64) in tidied:
        raise damaged(complaint)
    try:
        pixels = simplejpeg.decode_jpeg(tidied, space, strict=False, **size)
    except ValueError as error:
        raise damaged(error) from error
    if (pixels[-1, -8:] == 128).all():  # libjpeg's filling for data that never came
        raise damaged("its data ends early")
    return pixels


def as_jpeg(pixels: Pixels, quality: int = 95, subsampling: str = "444") -> bytes:
    """The defaults keep the fine grain that a model may later be trained on."""
    space = "RGB" if pixels.ndim == 3 else "GRAY"
    planes = np.ascontiguousarray(np.atleast_3d(pixels))
    return bytes(simplejpeg.encode_jpeg(planes, quality, space, subsampling, fastdct=False))


def small_jpeg(picture: Picture, pixels: int) -> bytes:
    """Return the picture with at most this many pixels, for people to look at."""
    share = min(pixels / (picture.width * picture.height), 1)
    width, height = scaled(picture.width, picture.height, share)
    return as_jpeg(resize(picture.pixels(width * height), width, height), 80, "420")
