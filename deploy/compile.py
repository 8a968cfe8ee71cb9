"""Compiles every kernel into numba's cache, by doing each kind of work once on drawn pictures.

numba compiles a kernel for the types that it is called with, so only real work finds them all.
`compile.py KEPT` starts from the cache of the same sources in another place, if KEPT exists.
"""

import hashlib
import importlib
import io
import logging
import os
import pkgutil
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numba.core.dispatcher import Dispatcher
from PIL import Image, ImageDraw, ImageOps

import edgeid
from edgeid.extractors.cnn import as_planes
from edgeid.extractors.lpq import Lpq
from edgeid.imaging.arrays import Pixels
from edgeid.imaging.decode import open_picture
from edgeid.imaging.leaf.sizes import map_meets_frame
from edgeid.imaging.leaf.subject import Leaf
from edgeid.imaging.leaf.touching import _are_lobes, _asymmetry
from edgeid.imaging.leaf.trace import trace_leaves
from edgeid.model.model import Model
from edgeid.model.probe import draw_probe, draw_ruled_probe
from edgeid.model.recipe import built_in_names
from edgeid.training.photos import find_photos
from edgeid.training.train import train


def main(kept: Path) -> None:
    adopt(kept)
    logging.disable(logging.WARNING)  # advice on the drawn pictures is of no use to anyone
    leaf = Image.open(io.BytesIO(draw_probe()))
    with tempfile.TemporaryDirectory() as folder:
        write_species(leaf, Path(folder, "photos"))
        photos, file = find_photos(Path(folder, "photos")), Path(folder, "drawn.edgeid")
        for recipe in built_in_names():
            print(f"  the recipe {recipe}", file=sys.stderr)
            train(photos, recipe, thumbnails=True).save(file)
            identify_all(edgeid.load(file), leaf)
    # No built-in recipe has these, and a network would have to be downloaded.
    subject = edgeid.load().framing.subjects(open_picture(draw_probe()))[0]
    view = subject.view(1.0)
    as_planes(view.rgb)
    Lpq(decorrelate=True).codes(view)
    # Only a leaf with a stalk is asked whether that leaves the frame.
    assert isinstance(subject, Leaf)
    map_meets_frame(*subject._blade[2:])
    # Only a lobed leaf, or leaves that overlap, are looked at this closely.
    outline = subject._blade.outline
    _are_lobes(outline, (0, 1), outline, outline)
    _asymmetry(outline)
    # A leaf whose stem is lost between its leaflets.
    trace_leaves(np.diag([0, 255, 0, 255, 0]).astype(np.uint8).repeat(9, 0).repeat(9, 1), 128.0)
    # A kernel that comes from the cache holds those that it calls, which then look uncompiled.
    for name in () if kept.exists() else uncompiled():
        print(f"{name} is left to be compiled at its first use.", file=sys.stderr)


def adopt(kept: Path) -> None:
    """numba names a cache's folders after the sources' paths, and checks their content itself."""
    for package in (file.parent for file in Path(*edgeid.__path__).rglob("__init__.py")):
        name = f"{package.name}_{hashlib.sha1(bytes(package)).hexdigest()}"
        for folder in kept.glob(f"{package.name}_{'?' * 40}"):
            shutil.copytree(folder, Path(os.environ["NUMBA_CACHE_DIR"], name), dirs_exist_ok=True)


def write_species(leaf: Image.Image, folder: Path) -> None:
    for species, height in enumerate((320, 200)):
        (folder / str(species)).mkdir(parents=True)
        for number in range(8):
            paper = Image.new("RGB", (320, 320), (228, 228, 228))
            paper.paste(leaf.resize((320 - 4 * number, height)), (0, (320 - height) // 2))
            turned = paper.rotate(40 * number, Image.Resampling.BICUBIC, fillcolor=(228, 228, 228))
            turned.save(folder / str(species) / f"{number}.jpg")


def identify_all(model: Model, leaf: Image.Image) -> None:
    for picture in pictures(leaf):
        for found in (
            model.examine(picture, measure=True),
            *model.examine_all(picture, each_leaf=True),
        ):
            if found.record.status == "error":
                sys.exit(f"{model.name} fails on a drawn picture: {found.record.message}")
        model.examine(picture, region=(0.02, 0.02, 0.96, 0.96))


def pictures(leaf: Image.Image) -> Iterator[bytes | Pixels]:
    """Yield files and camera frames: of one leaf, two, and one within borders, in several modes.

    The first lies on ruled paper, and the next two touch a shadow and a ruler.
    """
    yield draw_ruled_probe()
    crowded = Image.new("RGB", (320, 320), (170, 170, 170))
    ImageDraw.Draw(crowded).ellipse((42, 76, 202, 276), (68, 68, 68))
    ImageDraw.Draw(crowded).ellipse((30, 60, 190, 260), (25, 25, 25))
    yield np.array(crowded)
    ImageDraw.Draw(crowded).rectangle((189, 30, 230, 290), (25, 25, 25))
    yield np.array(crowded)
    pair = Image.fromarray(np.tile(np.array(leaf), (1, 2, 1)))
    eyepiece = Image.new("L", leaf.size)
    ImageDraw.Draw(eyepiece).ellipse((0, 0, *leaf.size), 255)
    in_circle = Image.composite(leaf, Image.new("RGB", leaf.size), eyepiece)
    for colour in (leaf, pair.resize((1280, 720)), ImageOps.expand(in_circle, 20, "white")):
        grey = colour.convert("L")
        yield from (np.array(colour), np.array(grey))
        for image in (colour, grey, grey.convert("1", dither=Image.Dither.NONE)):
            image.save(file := io.BytesIO(), "PNG", compress_level=1)
            yield file.getvalue()


def uncompiled() -> Iterator[str]:
    for found in pkgutil.walk_packages(edgeid.__path__, "edgeid."):
        if found.name.split(".")[1] in ("imaging", "extractors", "model", "daemon"):
            for name, value in vars(importlib.import_module(found.name)).items():
                is_kernel = isinstance(value, Dispatcher) and value.__module__ == found.name
                if is_kernel and not value.signatures and "inline" not in value.targetoptions:
                    yield f"{found.name}.{name}"


if __name__ == "__main__":
    main(Path(sys.argv[1]))
