"""One drawn scene, saved in the ways that cameras, scanners and editors save pictures."""

import io
import struct
import zlib

import cv2
import numpy as np
from PIL import Image

from edgeid.imaging.decode import open_picture


def scene(width=200, height=150, seed=0):
    """Smooth colour with some grain, so that every turn and flip of it differs."""
    random = np.random.default_rng(seed)
    coarse = random.integers(30, 225, (6, 8, 3), np.uint8)
    smooth = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    return np.clip(smooth + random.normal(0, 3, (height, width, 1)), 0, 255).astype(np.uint8)


def saved(pixels, kind, mode=None, **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    file = io.BytesIO()
    (image.convert(mode) if mode else image).save(file, kind, **options)
    return file.getvalue()


def decoded(data, page=0):
    return open_picture(data, page).pixels()


def difference(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()


def exif(**tags):
    numbers = {"make": 271, "model": 272, "orientation": 274, "x": 282, "y": 283, "unit": 296}
    block = Image.Exif()
    block.update({numbers[name]: value for name, value in tags.items()})
    return block.tobytes()


def png_chunk(name, content):
    checksum = zlib.crc32(name + content)
    return struct.pack(">I", len(content)) + name + content + struct.pack(">I", checksum)


def png_of(width, height, depth, colour_type, filtered_rows):
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(filtered_rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks)


# Red, green and blue as XYZ under D50.
SRGB = np.array([[0.4361, 0.2225, 0.0139], [0.3851, 0.7169, 0.0971], [0.1431, 0.0606, 0.7141]])
P3 = np.array([[0.5151, 0.2412, -0.0011], [0.2920, 0.6922, 0.0419], [0.1571, 0.0666, 0.7841]])


def in_display_p3(pixels):
    """Return the same colours as Display P3 values, and that profile."""
    from PIL import ImageCms

    shares = pixels / 255
    linear = np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)
    wide = (linear @ SRGB @ np.linalg.inv(P3)).clip(0, 1)
    shares = np.where(wide <= 0.0031308, wide * 12.92, 1.055 * wide ** (1 / 2.4) - 0.055)
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, primary in zip([b"rXYZ", b"gXYZ", b"bXYZ"], P3, strict=True):
        (place,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, place + 8, *(round(65536 * part) for part in primary))
    return np.rint(shares * 255).astype(np.uint8), bytes(profile)
