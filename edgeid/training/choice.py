"""Chooses between the leaf and the texture recipe: at a glance, or else by trying both."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from edgeid.errors import PictureError
from edgeid.imaging.content import texture_content
from edgeid.imaging.decode import open_picture, read_file
from edgeid.imaging.leaf.find import on_plain_background
from edgeid.model.features import build_features
from edgeid.model.recipe import Recipe, load_recipe
from edgeid.plugin.discriminant import held_out_scores
from edgeid.plugin.registry import Registry
from edgeid.training.features import extract, fit_framing
from edgeid.training.folds import by_species
from edgeid.training.grouping import evenly
from edgeid.training.labelling import label
from edgeid.training.photos import Photo
from edgeid.training.planning import resolve
from edgeid.training.progress import Progress, silent

GLANCED_AT = 40
PLAINLY_LEAVES = 0.85  # of the pictures show one thing on plain paper
FEW_LEAVES = 0.4  # of the pictures show a leaf with a trusted outline, on any ground
TRIED_SPECIES, TRIED_EACH = 20, 40
TRIED_PIXELS = 100_000  # at most, of a texture
# The whole frame also shows the ground, which often gives the species away in one person's
# pictures and in nobody else's. So it must make this much fewer errors than the leaf alone.
FEWER_ERRORS = 0.6


class Choice(NamedTuple):
    """A built-in recipe's name, with the words that follow "as" to say why."""

    recipe: str
    why: str


def choose_recipe(
    photos: Sequence[Photo],
    registry: Registry | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Choice:
    registry = registry or Registry()
    some = evenly(photos, GLANCED_AT)
    plain = []
    for photo in some:
        with suppress(PictureError):  # training lists it
            plain.append(on_plain_background(open_picture(read_file(photo.path))))
    if plain and np.mean(plain) >= PLAINLY_LEAVES:
        return Choice("leaf", "the pictures show a leaf on a plain background")
    leaf, texture = (resolve(load_recipe(name), registry) for name in ("leaf", "texture"))
    framing = fit_framing(some, "leaf", leaf.max_pixels, ground=leaf.ground)
    trusted = 0
    for photo in some:
        with suppress(PictureError):
            picture = open_picture(read_file(photo.path))
            inside = texture_content(picture, TRIED_PIXELS)  # an eyepiece's circle is no leaf
            found = framing.leaves(inside.picture if inside else picture)
            trusted += bool(found) and not found[0].doubtful
    if trusted < FEW_LEAVES * len(plain):
        return Choice("texture", "the pictures show a surface that fills the frame")
    species = evenly(by_species(photos), TRIED_SPECIES)
    tried = [photos[place] for places in species for place in evenly(places, TRIED_EACH)]
    errors = [_errors(tried, recipe, registry, seed, progress) for recipe in (leaf, texture)]
    as_leaves, as_frames = (f"{1 - count / len(tried):.0%}" for count in errors)
    why = f"a trial got {as_leaves} right by the leaf, and {as_frames} by the whole frame"
    return Choice("texture" if errors[1] + 1 < FEWER_ERRORS * errors[0] else "leaf", why)


def _errors(
    photos: Sequence[Photo], recipe: Recipe, registry: Registry, seed: int, progress: Progress
) -> int:
    """Count the pictures that a plain classifier gets wrong, or that the recipe must skip."""
    head = recipe.levels[-1].heads[0]
    features = build_features(head.extractors, recipe.subject, registry)
    most = min(recipe.max_pixels, TRIED_PIXELS)
    framing = fit_framing(photos, recipe.subject, most, ground=recipe.ground)
    wanted = [(feature, head.grid) for feature in features.values()]
    table = extract(
        photos, framing, wanted, variations=1, seed=seed, every_leaf=True, progress=progress
    )
    if len({photo.species for photo in table.photos}) < 2:
        return len(photos)
    labelling = label(table, head, seed)[0]
    rows = table.rows(head.extractors, head.grid).means()[:]
    scores = held_out_scores(rows, labelling.labels, labelling.folds)
    right = (scores.argmax(axis=1) == labelling.labels)[table.originals]
    return len(photos) - len({photo for photo, hit in zip(table.photos, right, strict=True) if hit})
