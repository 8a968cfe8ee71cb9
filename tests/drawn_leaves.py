"""Drawn leaves of six made-up species, as photos on paper.

pixels = photo("Acer fictum", seed=3)             # RGB, turned and varied by the seed
folder = write_photos(tmp_path, count=8)          # one folder a species
"""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

WHITE, GREY, PINK, BLUE, BLACK = (250,) * 3, (170,) * 3, (240, 90, 150), (90, 140, 220), (8,) * 3


class Form(NamedTuple):
    breadth: float  # as a share of the length
    egg: float  # above 0, the blade is broader near the stalk
    lobes: int
    depth: float  # of the cuts between the lobes
    colour: tuple[int, int, int]


SPECIES = {
    "Acer fictum": Form(0.95, 0.1, 5, 0.45, (150, 60, 40)),
    "Betula ficta": Form(0.65, 0.35, 36, 0.06, (90, 140, 50)),
    "Laurus ficta": Form(0.42, -0.1, 0, 0.0, (40, 90, 45)),
    "Quercus ficta": Form(0.55, -0.25, 11, 0.3, (70, 110, 35)),
    "Salix ficta": Form(0.16, 0.2, 0, 0.0, (110, 140, 90)),
    "Tilia ficta": Form(0.9, 0.25, 0, 0.0, (120, 150, 40)),
}


def outline(species, seed=0):
    """Return the blade as x, y: from its base at (-1, 0), to its tip near (1, 0)."""
    form, random = SPECIES[species], np.random.default_rng(seed)
    breadth, egg, depth = np.multiply(
        (form.breadth, form.egg, form.depth), random.normal(1, 0.04, 3)
    )
    angle = np.linspace(-np.pi, np.pi, 720, endpoint=False)
    x = np.cos(angle)
    y = breadth * np.sin(angle) * (1 - egg * x) * (1 - 0.35 * np.abs(x) ** 3)
    cuts = 1 - depth * np.abs(np.sin(form.lobes * angle / 2)) ** 1.5
    return np.column_stack([x * cuts, (y + random.normal(0, 0.015) * x * x) * cuts])


def draw(canvas, species, seed=0, *, centre, length, degrees=0.0, stalk=0.3, colour=None):
    """Draw a leaf onto a float RGB canvas. Return the blade's mask, without the stalk."""
    blade = outline(species, seed)
    turn = np.exp(1j * np.radians(degrees)) * length / 2

    def placed(points):
        spots = np.asarray(points, float) @ [1, 1j] * turn + complex(*centre)
        return np.round(np.column_stack([spots.real, spots.imag]) * 16).astype(np.int32)

    mask, veins = np.zeros((2, *canvas.shape[:2]), np.uint8)
    cv2.fillPoly(mask, [placed(blade)], 255, cv2.LINE_8, 4)
    cover, base = mask.copy(), blade[0, 0]
    if stalk:
        line = placed([(base + 0.05, 0), (base - stalk, 0.02), (base - 2 * stalk, 0.08)])
        cv2.polylines(cover, [line], False, 255, max(round(length / 90), 1), cv2.LINE_8, 4)
    ribs = [[(x, 0), (x + 0.4, side)] for x in np.arange(-0.8, 0.7, 0.25) for side in (-1, 1)]
    lines = [placed(rib) for rib in [[(-1, 0), (1, 0)], *ribs]]
    cv2.polylines(veins, lines, False, 255, max(round(length / 150), 1), cv2.LINE_AA, 4)
    shade = np.random.default_rng(seed).normal(1, 0.04) + veins[..., None] / 255 * 0.25
    alpha = cv2.GaussianBlur(cover, (0, 0), 0.6)[..., None] / 255
    canvas += alpha * (shade * (colour or SPECIES[species].colour) - canvas)
    return mask > 0


def scene(species, seed=0, *, size=(320, 240), paper=WHITE, shadow=0.0, uneven=0.1, **options):
    """Return a photo and its blade's mask. `options` go to `draw`, and the seed picks the rest."""
    random = np.random.default_rng([seed, list(SPECIES).index(species)])
    width, height = size
    options = {
        "centre": np.multiply(size, random.uniform(0.47, 0.53, 2)),
        "length": min(size) * random.uniform(0.5, 0.56),
        "degrees": random.uniform(0, 360),
    } | options
    canvas = np.ones((height, width, 3)) * paper
    if shadow:
        cast = np.roll(draw(canvas.copy(), species, seed, **options), height // 40, axis=(0, 1))
        canvas *= 1 - shadow * cv2.GaussianBlur(cast * 1.0, (0, 0), height / 100)[..., None]
    mask = draw(canvas, species, seed, **options)
    canvas *= 1 - uneven * np.linspace(0, 1, width)[:, None] ** 2
    return finish(canvas, seed), mask


def finish(canvas, seed=0):
    """Return a float canvas as a camera would: with a little noise, in 8 bits."""
    noise = np.random.default_rng(seed).normal(0, 1.5, (*canvas.shape[:2], 1))
    return np.clip(canvas + noise, 0, 255).astype(np.uint8)


def photo(species, seed=0, **options):
    return scene(species, seed, **options)[0]


def write_photos(folder, count=8, *, species=tuple(SPECIES), first_seed=0, **options):
    """Write `count` JPEGs for each species, each species in its own folder. Return `folder`."""
    for name in species:
        (Path(folder) / name).mkdir(parents=True, exist_ok=True)
        for seed in range(first_seed, first_seed + count):
            picture = Image.fromarray(photo(name, seed, **options))
            picture.save(Path(folder) / name / f"leaf-{seed:03}.jpg", quality=92)
    return Path(folder)
