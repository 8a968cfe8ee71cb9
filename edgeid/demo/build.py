"""Rebuilds the bundled model: `python -m edgeid.demo.build DATA`."""

import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image

from edgeid.errors import EdgeIdError
from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.leaf.find import find_leaves
from edgeid.model.model import BUNDLED
from edgeid.training.photos import Photo, find_photos
from edgeid.training.train import Trained, train

CREDIT = (
    'Trained on "One-hundred plant species leaves" by Mallah, Cope and Orwell (2013), UCI Machine '
    "Learning Repository, reported as CC BY 4.0. Misspelt names are corrected, and the reference "
    "pictures are drawn from mean outlines. A demonstration that goes by shape alone: "
    "on a photo, expect a shortlist and not a name."
)

# The set's spelling, and the botanical one.
CORRECTIONS = {
    "Acer platanoids": "Acer platanoides",
    "Phildelphus": "Philadelphus sp.",
    "Prunus x shmittii": "Prunus x schmittii",
    "Quercus infectoria sub": "Quercus infectoria",
    "Quercus kewensis": "Quercus x kewensis",
    "Salix intergra": "Salix integra",
}

_PRECISION = 0.995  # photos are harder than the silhouettes that this is measured on
_REFERENCE_SIDE = 320
_OUTLINE_PIXELS = 100_000
_FORM_HARMONICS = 6  # what lies above is teeth and small lobes
_FINE = 4  # times the size at which a leaf is filled in, for smooth edges
_PAPER, _GREEN = (250, 250, 246), (62, 118, 56)


def build(photos: Sequence[Photo]) -> Trained:
    """Train the bundled model, with a drawn leaf as each species' reference picture."""
    photos = [
        replace(photo, species=CORRECTIONS.get(photo.species, photo.species)) for photo in photos
    ]
    photos.sort(key=lambda photo: (photo.species, photo.path.name))
    return train(
        photos, "outline", precision=_PRECISION, references=_references(photos), credit=CREDIT
    )


def _references(photos: Sequence[Photo]) -> dict[str, bytes]:
    outlines = defaultdict(list)
    for photo in photos:
        for leaf in find_leaves(photo.open(), _OUTLINE_PIXELS):
            outline = leaf.view(1.0).outline
            assert outline is not None
            outlines[photo.species].append(outline)
    references = {}
    for species, own in outlines.items():
        file = io.BytesIO()
        drawn = Image.fromarray(draw_leaf(mean_outline(own), _REFERENCE_SIDE, degrees=-90))
        drawn.quantize(16).save(file, "PNG", optimize=True)
        references[species] = file.getvalue()
    return references


def mean_outline(outlines: Sequence[Floats]) -> Floats:
    """Return the leaves' mean form with the teeth of the most typical, as a mean has none.

    The outlines have the same number of evenly spaced points, and run the same way round.
    """
    spectra = np.fft.fft(np.array(outlines) @ [1, 1j], axis=1)
    spectra[:, 0] = 0
    spectra /= np.abs(spectra[:, 1:2])
    typical = max(spectra, key=lambda one: sum(_aligned(spectrum, one)[1] for spectrum in spectra))
    mean = np.mean([_aligned(spectrum, typical)[0] for spectrum in spectra], axis=0)
    harmonics = np.abs(np.fft.fftfreq(len(mean), 1 / len(mean)))
    points = np.fft.ifft(np.where(harmonics <= _FORM_HARMONICS, mean, typical))
    return np.column_stack([points.real, points.imag])


def _aligned(spectrum: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, float]:
    """Return an outline's spectrum turned, mirrored and restarted to fit, and how well it does."""
    both = np.array([spectrum, spectrum.conj()])
    fits = np.fft.fft(target * both.conj(), axis=1)
    side, start = np.unravel_index(np.abs(fits).argmax(), fits.shape)
    best = fits[side, start]
    delay = np.exp(2j * np.pi * start * np.arange(len(target)) / len(target))
    return both[side] * delay * best / abs(best), float(abs(best) / np.linalg.norm(spectrum))


def draw_leaf(outline: Floats, side: int, degrees: float = 0.0) -> Pixels:
    """Return a square RGB picture of a green leaf on white paper."""
    points = outline @ np.array([1, 1j]) * np.exp(1j * np.radians(degrees))
    turned = np.column_stack([points.real, points.imag])
    turned -= (turned.min(axis=0) + turned.max(axis=0)) / 2
    corners = (turned / np.abs(turned).max() * 0.42 + 0.5) * side * _FINE
    cover = np.zeros((side * _FINE, side * _FINE), np.uint8)
    cv2.fillPoly(cover, [np.round(corners).astype(np.int32)], 1)
    share = cover.reshape(side, _FINE, side, _FINE, 1).mean(axis=(1, 3))
    pixels: Pixels = np.round(share * _GREEN + (1 - share) * _PAPER).astype(np.uint8)
    return pixels


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path) -> None:
    """Train the bundled model on DATA/silhouettes/train and DATA/silhouettes/test."""
    try:
        parts = [find_photos(data / "silhouettes" / part) for part in ("train", "test")]
        trained = build([photo for part in parts for photo in part])
        trained.save(BUNDLED)
    except EdgeIdError as error:
        raise click.ClickException(str(error)) from error
    click.echo(
        f"{BUNDLED}: {len(trained.model.species)} species, {len(trained.model.data):,} bytes"
    )


if __name__ == "__main__":
    main()
