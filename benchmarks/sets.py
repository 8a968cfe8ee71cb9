"""The real picture sets, and edgeid and the peer trained on them."""

import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import script_at
from edgeid.imaging.arrays import Pixels
from edgeid.imaging.decode import open_picture
from edgeid.model.model import Model
from edgeid.training.photos import Photo, find_photos
from edgeid.training.train import train

TEXTURES = ("wood", "bark")
LEAVES = ("leafsnap", "silhouettes", "pink")
SETS = TEXTURES + LEAVES  # taken on a bench
FIELD = ("table", "branch", "weeds", "paper")


def require(**paths: Path | None) -> None:
    """End a benchmark, without failing, if it was not told where something is."""
    for name, path in paths.items():
        if path is None:
            print(f"Skipped: give --{name}, or set EDGEID_{name.upper()}.")
            sys.exit()


@cache
def trained(folder: Path) -> Model:
    return train(find_photos(folder)).model


@cache
def peer(script: Path, folder: Path) -> Any:
    """Return the `Peer` of the given script, trained on a folder."""
    return script_at(script).Peer(folder)


def labelled(photos: Path | Sequence[Photo]) -> tuple[list[bytes], np.ndarray]:
    photos = find_photos(photos) if isinstance(photos, Path) else photos
    return [photo.path.read_bytes() for photo in photos], np.array(
        [photo.species for photo in photos]
    )


def first_candidates(model: Model, pictures: Sequence[bytes]) -> np.ndarray:
    records = map(model.identify, pictures)
    return np.array(
        [record.candidates[0].species if record.candidates else "" for record in records]
    )


def names_given(model: Model, pictures: Sequence[bytes]) -> np.ndarray:
    """Return the species of each picture that was identified, and "" for the others."""
    return np.array([model.identify(picture).species or "" for picture in pictures])


def pixels_of(picture: bytes) -> Pixels:
    return open_picture(picture).pixels()


def geometric_mean(values: Sequence[float]) -> float:
    return float(np.exp(np.mean(np.log(values))))
