"""TIFF, BMP, AVIF, HEIC and the less plain kinds of PNG and WebP, through Pillow."""

import ctypes
import io
import math
import os
import re
import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin, _imaging

from edgeid.errors import PictureError
from edgeid.imaging import OWN_PROCESS
from edgeid.imaging.arrays import Pixels
from edgeid.imaging.formats import refusals, tones
from edgeid.imaging.formats.metadata import DEVICE_TAGS, Exif, read_exif, real_dpi, upright
from edgeid.imaging.formats.tiff import Page, PageFirst, unread_coding
from edgeid.imaging.picture import Picture
from edgeid.imaging.resize import halve

Converter = Callable[[Image.Image], Pixels]  # turns a strip into 8-bit grey, RGB or CMYK

# Pillow's own limit is below a large phone photo, and it warns of metadata that we do not read.
if OWN_PROCESS in os.environ:
    Image.MAX_IMAGE_PIXELS = refusals.MAX_PIXELS
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")
    # libtiff prints what the record says anyway. Pillow has no switch for that, but its module
    # leads to the library, unless that was built in as on Windows.
    with suppress(OSError, AttributeError):
        ctypes.CDLL(_imaging.__file__).TIFFSetErrorHandler(None)

_WIDTH, _HEIGHT, _BITS_PER_SAMPLE, _PHOTOMETRIC, _PLANAR = 256, 257, 258, 262, 284
_STRIP_ROWS = 256
# Pillow's words for the kinds that Windows and OS/2 define, and that it does not read.
_UNUSUAL_BMP = re.compile(
    r"Unsupported BMP (compression(?= \((4|5|6|11|12|13)\))|pixel depth(?= \((2|64)\))"
    r"|header type(?= \(16\))|bitfields layout)"
)


def open_general(
    data: bytes, kind: str, page: Page | None = None, exif_block: bytes = b""
) -> Picture:
    with _refusing():
        image = _open(data, kind, page)
        refusals.check_size(*image.size)
        if isinstance(image, TiffImagePlugin.TiffImageFile):  # Pillow turns these upright itself
            exif = Exif(device=" ".join(str(image.tag_v2.get(tag, "")) for tag in DEVICE_TAGS))
        else:
            exif = read_exif(exif_block or image.info.get("exif") or b"")
        stated = image.info.get("dpi")
        stated = (float(stated[0]), float(stated[1])) if stated else None
    width, height = image.size[::-1] if exif.orientation > 4 else image.size
    unused, brightening = [image], 1.0

    def load(halvings: int) -> tuple[Pixels, int]:
        nonlocal brightening
        made = min(halvings, min(width, height, _STRIP_ROWS).bit_length() - 1)
        with _refusing():
            # The full-size pixels are let go afterwards, so a second call opens the file again.
            source = unused.pop() if unused else _open(data, kind, page)
            profile = source.info.get("icc_profile") or b""
            source, convert, brightening = _loaded(source, data, page.frame if page else 0)
            pixels = upright(_reduced(source, convert, made), exif.orientation)
            return (pixels if pixels.ndim == 2 else tones.to_srgb(pixels, profile)), made

    dpi = real_dpi((stated, exif.dpi), exif.device, width, height)
    picture = Picture(width, height, load, dpi)
    picture.brightening = lambda: brightening
    return picture


def decode_rare_jpeg(data: bytes, space: str, width: int, height: int) -> Pixels:
    """Return what simplejpeg would, for a JPEG that it cannot open."""
    with _refusing():
        image = _open(data, "JPEG")
        image = image.resize((width, height), Image.Resampling.BOX)
        pixels = np.atleast_3d(np.array(image))
    return ~pixels if space == "CMYK" else pixels


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except PictureError:
        raise
    except Image.DecompressionBombError as error:
        limit = min(refusals.MAX_PIXELS, 2 * (Image.MAX_IMAGE_PIXELS or 0))  # WebP's reader asks
        raise refusals.too_many(limit, "pixels") from error
    except MemoryError as error:
        raise PictureError(
            "too_large", "The picture does not fit into memory; save it smaller."
        ) from error
    except (SyntaxError, IndexError, TypeError, struct.error) as error:
        if "unknown pixel mode" in str(error):
            raise refusals.unsupported("a TIFF with unusual samples, such as float RGB") from error
        raise refusals.damaged("its header is cut short or of an unknown kind") from error
    except Exception as error:  # each decoder has its own ways to fail on a damaged file
        if "truncated" in str(error).lower():
            raise refusals.truncated() from error
        if kind := _UNUSUAL_BMP.match(str(error)):
            raise refusals.unsupported(f"a BMP with an unusual {kind[1]}") from error
        raise refusals.damaged(" ".join(str(error).split()) or type(error).__name__) from error


def _open(data: bytes, kind: str, page: Page | None = None) -> Image.Image:
    if page:
        if data.startswith(b"MM\0+"):
            raise refusals.unsupported("a big-endian BigTIFF")
        if coding := unread_coding(data, page):
            raise refusals.unsupported(f"a TIFF that is compressed as {coding}")
        return TiffImagePlugin.TiffImageFile(PageFirst(data, page))
    if kind != "HEIF":
        Image.preinit()
        if kind not in Image.OPEN:
            Image.init()
        # `Image.open` would apply the host program's limit on pixels, and we have our own.
        return Image.OPEN[kind][0](io.BytesIO(data), "")
    try:
        import pillow_heif  # its wheel is GPL, so it may have been left out
    except ImportError as error:
        raise PictureError(
            "unsupported_format", "HEIC needs pillow-heif; install it, or save the photo as JPEG."
        ) from error
    if b"mif2" in (brands := data[: min(int.from_bytes(data[:4]), 256)]):
        data = brands.replace(b"mif2", b"mif1") + data[len(brands) :]  # libheif wants the older one
    image: Image.Image = pillow_heif.HeifImageFile(io.BytesIO(data))
    return image


def _loaded(image: Image.Image, data: bytes, frame: int) -> tuple[Image.Image, Converter, float]:
    """Return the decoded image, its converter, and the factor of `Picture.brightening`."""
    tags = getattr(image, "tag_v2", {})
    bits = data[24] if image.format == "PNG" else max(tags.get(_BITS_PER_SAMPLE, (8,)))
    if bits == 16 and tags.get(_PLANAR) == 2 and len(image.getbands()) > 1:  # or else it is noise
        raise refusals.unsupported("a 16-bit TIFF that stores each colour apart")
    if tags:  # Pillow would apply the host program's limit as it makes room for a TIFF
        image.im = Image.new(image.mode, (tags[_WIDTH], tags[_HEIGHT]), None).im
    image.load()
    # A colour profile says what each value means, up to the last one that the bits can hold.
    most = 2**bits - 1 if bits <= 16 else math.inf
    scaled = bits == 12 or any(map(image.info.get, ("icc_profile", "gamma")))
    if image.mode.startswith(("I", "F")):
        strips = (np.nan_to_num(np.asarray(strip)) for strip in _strips(image, image.height))
        white = most if scaled and bits <= 16 else tones.white_level(strips)
        inverse = np.uint8(255 * (tags.get(_PHOTOMETRIC) == 0))  # where 0 is white

        def convert(strip: Image.Image) -> Pixels:
            return tones.to_8_bits(np.asarray(strip), white) ^ inverse

        return image, convert, most / white if bits == 16 and not inverse else 1.0
    if bits == 16 and not scaled and (samples := _dark_samples(image, data, frame)) is not None:
        white = tones.white_level([samples])
        return Image.fromarray(tones.to_8_bits(samples, white)), np.array, most / white
    return image, _converter(image), 1.0


def _reduced(image: Image.Image, convert: Converter, halvings: int) -> Pixels:
    """Convert and reduce strip by strip, so that a large scan is in memory only once."""
    strips = []
    for strip in _strips(image, image.height >> halvings << halvings):
        pixels = convert(strip)
        for _ in range(halvings):
            pixels = _halved(pixels)
        strips.append(pixels)
    return np.concatenate(strips)


def _strips(image: Image.Image, height: int) -> Iterator[Image.Image]:
    for top in range(0, height, _STRIP_ROWS):
        yield image.crop((0, top, image.width, min(top + _STRIP_ROWS, height)))


def _halved(pixels: Pixels) -> Pixels:
    if pixels.ndim == 3 and pixels.shape[2] == 4:
        return np.dstack([halve(pixels[:, :, ink].copy()) for ink in range(4)])
    return halve(pixels)


def _converter(image: Image.Image) -> Converter:
    mode = {"1": "L", "L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
    if image.has_transparency_data:
        level = tones.backdrop(image)
        return lambda strip: np.array(tones.flattened(strip, level, mode))
    return lambda strip: np.array(strip if strip.mode == mode else strip.convert(mode))


def _dark_samples(image: Image.Image, data: bytes, frame: int) -> NDArray[Any] | None:
    """Pillow keeps the top byte of 16-bit colour, which is too little of 14 bits or fewer."""
    extremes: Any = image.getextrema()
    if image.mode not in ("RGB", "RGBA") or max(top for _, top in extremes[:3]) >= 64:
        return None
    file, frames = np.frombuffer(data, np.uint8), (frame, frame + 1)
    read, found = cv2.imdecodemulti(file, cv2.IMREAD_UNCHANGED, None, frames)
    if not read or found[0].shape[:2] != (image.height, image.width):
        return None
    return np.atleast_3d(found[0])[:, :, 2::-1]
