"""What a file says about its pixels: which way is up, and how large they are."""

import math
import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from edgeid.imaging.arrays import Pixels

# Values that cameras, editors and screens write whatever the picture shows.
_NOMINAL_DPI = frozenset({72, 96, 100, 120, 144, 180, 192, 220, 230, 240, 300, 314, 350, 480})
_SCANNER = re.compile(
    r"scan|perfection|expression|opticpro|opticbook|\blide\b|\bsane\b|naps2|silverfast"
    r"|(office|desk|laser)jet|workforce",
    re.IGNORECASE,
)
_SCANNERS_DPI = 300  # the setting that most scanners start with
_PAGE_SLACK = 0.03  # inches
_SENSOR_SHAPES = (1, 5 / 4, 4 / 3, 3 / 2, 16 / 9)

_ORIENTATION, _X_RESOLUTION, _Y_RESOLUTION, _UNIT = 274, 282, 283, 296
DEVICE_TAGS = (271, 272, 305)  # make, model and software
_TEXT, _SHORT, _LONG, _RATIO = 2, 3, 4, 5
_DPI_PER_EXIF_UNIT = {2: 1.0, 3: 2.54}
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # OpenCV's code, for each orientation that has one


class Exif(NamedTuple):
    """What a file's EXIF says of its orientation, its resolution and the device that made it."""

    orientation: int = 1
    dpi: tuple[float, float] | None = None
    device: str = ""


def read_exif(block: bytes) -> Exif:
    """Read the first directory, as far as it is whole. Pillow takes ten times as long for this."""
    if not block:
        return Exif()
    block = block.removeprefix(b"Exif\0\0")
    order = "<" if block.startswith(b"II") else ">"
    numbers: dict[int, float] = {}
    names = []
    try:
        (start,) = struct.unpack_from(order + "I", block, 4)
        (count,) = struct.unpack_from(order + "H", block, start)
        for entry in range(start + 2, start + 2 + 12 * min(count, 200), 12):
            tag, kind, length, value = struct.unpack_from(order + "HHII", block, entry)
            if kind == _SHORT:
                (numbers[tag],) = struct.unpack_from(order + "H", block, entry + 8)
            elif kind == _LONG:
                numbers[tag] = value
            elif kind == _RATIO and value + 8 <= len(block):
                above, below = struct.unpack_from(order + "II", block, value)
                numbers[tag] = above / below if below else 0
            elif kind == _TEXT and tag in DEVICE_TAGS and length > 4:
                names.append(block[value : value + min(length, 200)].decode("latin-1"))
    except struct.error:
        pass  # damaged EXIF is common, and says nothing about the pixels
    unit = _DPI_PER_EXIF_UNIT.get(int(numbers.get(_UNIT, 2)), 0)
    dpi = numbers.get(_X_RESOLUTION, 0) * unit, numbers.get(_Y_RESOLUTION, 0) * unit
    orientation = int(numbers.get(_ORIENTATION, 1))
    return Exif(orientation if 1 <= orientation <= 8 else 1, dpi if unit else None, " ".join(names))


def upright(pixels: Pixels, orientation: int) -> Pixels:
    if orientation > 4:
        pixels = np.asarray(cv2.transpose(pixels))
    axis = _FLIPS.get(orientation)
    return pixels if axis is None else np.asarray(cv2.flip(pixels, axis))


def real_dpi(
    stated: Sequence[tuple[float, float] | None], device: str, width: int, height: int
) -> float | None:
    """Return the stated resolution that is a measurement. A common default is the last choice."""
    measured = (_measured(dpi, device, width, height) for dpi in stated if dpi)
    return min(filter(None, measured), key=_NOMINAL_DPI.__contains__, default=None)


def _measured(stated: tuple[float, float], device: str, width: int, height: int) -> float | None:
    across, down = stated
    if not (75 <= across + 0.5 < 1e8 and abs(across - down) <= 0.01 * across):
        return None
    if round(across) in _NOMINAL_DPI and not _is_a_scan(across, device, width, height):
        return None
    return float(round(across))  # formats that count in metres or centimetres store 599.9988


def _is_a_scan(dpi: float, device: str, width: int, height: int) -> bool:
    short, long = sorted((width / dpi, height / dpi))
    # A4, US Letter, or a flatbed's glass, which holds both.
    across, down = min(abs(short - 8.27), abs(short - 8.5)), min(abs(long - 11), abs(long - 11.69))
    if _SCANNER.search(device) or max(across, down) < _PAGE_SLACK:
        return True
    # Cameras and editors that write this resolution name themselves, unless the EXIF was removed.
    like_a_photo = any(math.isclose(long / short, shape, rel_tol=0.005) for shape in _SENSOR_SHAPES)
    return round(dpi) == _SCANNERS_DPI and not device.strip() and not like_a_photo
