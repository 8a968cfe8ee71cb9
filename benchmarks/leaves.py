"""Leaf segmentation, the leaf paper's recipe, and the bundled model on other people's photos."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import edgeid
from benchmarks import sets
from benchmarks.figures import figure, heading, options
from edgeid.imaging.decode import open_picture
from edgeid.imaging.leaf.find import find_leaves
from edgeid.imaging.leaf.subject import Leaf
from edgeid.model.model import BUNDLED
from edgeid.model.recipe import Recipe, load_recipe
from edgeid.training.photos import Photo, find_photos
from edgeid.training.train import train

LEAF, OUTLINE = load_recipe("leaf"), load_recipe("outline")
PAPER_TARGETS = {"leafsnap": 78, "silhouettes": 85, "pink": 88}
SPELLINGS = {"Acer palmaturu": "Acer palmatum"}  # as `pink` has it


def found_in(picture: bytes, recipe: Recipe = LEAF) -> list[Leaf]:
    """Return the main leaf, if there is one, as a model of this recipe finds it."""
    sizes = recipe.max_pixels, recipe.top_scale()
    return find_leaves(open_picture(picture), *sizes, ground=recipe.ground)


def masked(pink: Path, part: str) -> Iterator[tuple[Photo, np.ndarray]]:
    """Yield each picture that has a mask, with that mask."""
    for photo in find_photos(pink / part):
        file = pink / "masks" / photo.path.parent.name / f"{photo.path.stem}.png"
        if file.exists():
            yield photo, np.atleast_3d(sets.pixels_of(file.read_bytes()))[..., 0] > 127


def overlap(leaves: list[Leaf], truth: np.ndarray) -> float:
    """Return the intersection over union."""
    ours = np.zeros(truth.shape, np.uint8)
    for leaf in leaves:
        cv2.fillPoly(ours, [np.round(leaf.picture_outline * 16).astype(np.int32)], 1, shift=4)
    return (truth & (ours > 0)).sum() / (truth | (ours > 0)).sum()


def overlaps(pink: Path, part: str) -> list[float]:
    pairs = masked(pink, part)
    return [overlap(found_in(photo.path.read_bytes(), OUTLINE), mask) for photo, mask in pairs]


def segmentation(data: Path) -> None:
    heading("Leaf segmentation")
    tuned, fresh = overlaps(data / "pink", "train"), overlaps(data / "pink", "test")
    for name, values in [("all masks", tuned + fresh), ("masks of test/ alone", fresh)]:
        note = f"{len(values)} masks, {np.mean(np.array(values) > 0.9):.0%} above 0.9"
        figure(f"pink: mean IoU, {name}", float(np.mean(values)), at_least=0.96, note=note)
    for name in ("leafsnap/test", "pressed", "phone"):
        pictures, _ = sets.labelled(data / name)
        found = [bool(found_in(picture)) for picture in pictures]
        figure(f"{name}: a leaf is found in", 100 * np.mean(found), "%")


def paper_recipe(data: Path) -> None:
    heading("leaf37: top-1 on test/")
    for name, target in PAPER_TARGETS.items():
        model = train(find_photos(data / name / "train"), "leaf37").model
        pictures, truth = sets.labelled(data / name / "test")
        right = sets.first_candidates(model, pictures) == truth
        figure(name, 100 * right.mean(), "%", at_least=target, note=f"{len(right)} pictures")


def bundled(data: Path) -> None:
    heading("The bundled model on photos of its species, from pink/test, leafsnap/test and pressed")
    model, outcomes = edgeid.load(), defaultdict(list)
    for part in ("pink/test", "leafsnap/test", "pressed"):
        for photo in find_photos(data / part):
            if (species := SPELLINGS.get(photo.species, photo.species)) in model.species:
                record = model.identify(photo.path)
                listed = [candidate.species for candidate in record.candidates]
                wrong = record.species not in (None, species)
                outcomes[species].append(
                    (listed[:1] == [species], species in listed, record.species == species, wrong)
                )
    means = {species: 100 * np.mean(rows, axis=0) for species, rows in sorted(outcomes.items())}
    for species, (_, top5, _, wrong) in means.items():
        note = f"{len(outcomes[species])} photos, {wrong:.0f}% given a wrong name"
        figure(f"{species}: top-5", top5, "%", note=note)
    top1, top5, named, wrong = np.mean(list(means.values()), axis=0)
    figure(f"mean of {len(means)} species: top-1", top1, "%")
    figure("top-5", top5, "%", at_least=60)
    figure("given the right name", named, "%")
    figure("given a wrong name", wrong, "%", at_most=5)
    figure("file", BUNDLED.stat().st_size / 1e6, " MB", at_most=3)


def main() -> None:
    args = options(__doc__).parse_args()
    sets.require(data=args.data)
    segmentation(args.data)
    bundled(args.data)
    paper_recipe(args.data)


if __name__ == "__main__":
    main()
