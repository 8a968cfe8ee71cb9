"""Rebuilds the bundled model: `python -m edgeid.demo.build DATA`."""

import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
from PIL import Image

from edgeid.demo.drawing import draw_leaf, mean_outline
from edgeid.errors import EdgeIdError
from edgeid.imaging.decode import open_picture, read_file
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


def build(photos: Sequence[Photo]) -> Trained:
    photos = [replace(it, species=CORRECTIONS.get(it.species, it.species)) for it in photos]
    photos.sort(key=lambda photo: (photo.species, photo.path.name))
    return train(
        photos, "outline", precision=_PRECISION, references=_references(photos), credit=CREDIT
    )


def _references(photos: Sequence[Photo]) -> dict[str, bytes]:
    outlines = defaultdict(list)
    for photo in photos:
        for leaf in find_leaves(open_picture(read_file(photo.path)), _OUTLINE_PIXELS):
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
