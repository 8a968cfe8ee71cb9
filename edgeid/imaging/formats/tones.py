"""Brings colour profiles, inks, deep samples and transparency to plain 8-bit sRGB."""

import functools
import io
import itertools
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from edgeid.imaging.arrays import Pixels

_LIGHT = 170  # a subject whose darkest channel is above this would fade into white


def to_srgb(pixels: Pixels, profile: bytes) -> Pixels:
    """Convert RGB or CMYK. A profile that is damaged or made for other channels is ignored."""
    mode = "CMYK" if pixels.shape[2] == 4 else "RGB"
    transform = _transform(profile, mode) if profile else None
    if transform is None and mode == "RGB":
        return pixels
    image = Image.frombytes(mode, pixels.shape[1::-1], np.ascontiguousarray(pixels).data)
    return np.array(transform.apply(image) if transform else image.convert("RGB"))


@functools.lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return None where there is nothing to do, as for the many profiles that are sRGB."""
    try:
        transform = ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
        )
    except (OSError, ImageCms.PyCMSError):
        return None
    if mode == "RGB":
        probe = np.array([list(itertools.product(range(15, 256, 48), repeat=3))], np.uint8)
        if cv2.absdiff(np.asarray(transform.apply(Image.fromarray(probe))), probe).max() <= 2:
            return None
    return transform


def white_level(strips: Iterable[NDArray[Any]]) -> float:
    """Return the value that stands for white: cameras put 8, 10, 12 or 14 bits into 16 unscaled."""
    brightest, fractions, factors = 0.0, False, [256, 257]  # these make 16 bits of 8
    for samples in strips:
        brightest, fractions = max(brightest, float(samples.max())), samples.dtype.kind == "f"
        factors = [factor for factor in factors if not (samples % factor).any()]
    if fractions and brightest < 2:
        return 1.0
    levels = (65535,) if factors else (255, 1023, 4095, 16383, 65535)
    return next((level for level in levels if brightest <= level), brightest)


def to_8_bits(samples: NDArray[Any], white: float) -> Pixels:
    scaled = np.nan_to_num(samples.astype(np.float32)) * np.float32(255 / white)
    return np.asarray(np.rint(scaled.clip(0, 255)), np.uint8)


def backdrop(image: Image.Image) -> int:
    """Return the grey level to put behind a cut-out: white, unless the subject is light itself."""
    sample = np.asarray(image.resize((128, 128), Image.Resampling.NEAREST).convert("RGBA"))
    subject = sample[sample[:, :, 3] >= 128, :3]
    return 0 if len(subject) and subject.min(axis=1).mean() > _LIGHT else 255


def flattened(image: Image.Image, level: int, mode: str) -> Image.Image:
    cut_out = image.convert("RGBA")
    flat = Image.new("RGB", image.size, (level, level, level))
    flat.paste(cut_out, mask=cut_out)
    return flat.convert(mode)
