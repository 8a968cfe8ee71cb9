"""Drawn "woods": each species has its own grain, pores and tint."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

SPECIES = ["Dalbergia nigra", "Dalbergia fusca", "Tectona grandis", "Quercus robur"]


def texture(kind, seed, size=(128, 128)):
    """Return an RGB picture of species number `kind`; any number gives a species."""
    traits, random = np.random.default_rng([kind, 7]), np.random.default_rng([kind, seed, 1])
    width, height = size
    y, x = np.mgrid[:height, :width]
    angle = random.uniform(0, np.pi)
    period = 5 + 3.5 * (kind % 4) + traits.uniform(0, 1)
    grain = np.sin((x * np.cos(angle) + y * np.sin(angle)) * 2 * np.pi / period)
    noise = cv2.GaussianBlur(random.normal(size=(height, width)), (0, 0), traits.uniform(0.6, 1.6))
    gray = 120 + traits.uniform(10, 30) * grain + 16 * noise / noise.std()
    for _ in range(int(traits.uniform(2, 30) * width * height / 128**2)):
        centre = (int(random.integers(width)), int(random.integers(height)))
        cv2.circle(gray, centre, 2 + kind % 3, 40, -1)
    tint = np.array([1.2, traits.uniform(0.8, 1.05), traits.uniform(0.5, 0.8)])
    tint += random.normal(0, 0.015, 3)
    rgb = 120 * tint + (gray[..., None] - 120) * tint ** random.uniform(0.3, 1.5, 3)
    rgb *= random.uniform(0.9, 1.1)
    stains = cv2.GaussianBlur(random.normal(size=(height, width, 3)), (0, 0), 3)
    rgb *= 1 + 0.04 * stains / stains.std()
    return rgb.clip(0, 255).astype(np.uint8)


def encoded(pixels, kind="JPEG", **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, kind, **({"quality": 92} | options))
    return stream.getvalue()


def write_textures(folder, species=SPECIES, count=16, first_seed=0, **options):
    """Write one folder for each species, and return `folder`."""
    for kind, name in enumerate(species):
        (Path(folder) / name).mkdir(parents=True, exist_ok=True)
        for seed in range(first_seed, first_seed + count):
            data = encoded(texture(kind, seed), **options)
            (Path(folder) / name / f"{seed:03}.jpg").write_bytes(data)
    return Path(folder)
