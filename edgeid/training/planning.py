"""Chooses the recipe, and settles it before any work starts so that a mistake is found at once."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from edgeid.errors import PictureError
from edgeid.imaging.content import texture_content
from edgeid.imaging.leaf.find import on_plain_background
from edgeid.model.features import Feature, build_features
from edgeid.model.recipe import ClassifierSpec, ExtractorSpec, HeadSpec, Recipe, load_recipe
from edgeid.plugin.discriminant import held_out_scores
from edgeid.plugin.guards import GuardedClassifier
from edgeid.plugin.registry import Kind, Registry
from edgeid.training.features import extract, fit_framing
from edgeid.training.grouping import by_species, evenly
from edgeid.training.jobs import Progress, silent
from edgeid.training.labelling import label
from edgeid.training.photos import Photo

GLANCED_AT = 40
PLAINLY_LEAVES = 0.85  # of the pictures show one thing on plain paper
FEW_LEAVES = 0.4  # of the pictures show a leaf with a trusted outline, on any ground
TRIED_SPECIES, TRIED_EACH = 20, 40
TRIED_PIXELS = 100_000  # at most, of a texture
# The whole frame also shows the ground, which often gives the species away in one person's
# pictures and in nobody else's. So it must make this much fewer errors than the leaf alone.
FEWER_ERRORS = 0.6

# The copies of a species that are enough, pictures and variations together. A large set gets fewer,
# down to the least, which keeps a hundred species of a hundred pictures within a small Pi's memory.
ENOUGH_COPIES, LEAST_COPIES = 600, 300
MOST_VALUES = 28_000_000  # the features of all copies, beyond which a set is large
# The same for a large network. More made no clear difference on two sets of field pictures.
ENOUGH_COSTLY_COPIES = 12

PluginSpec = TypeVar("PluginSpec", ExtractorSpec, ClassifierSpec)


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
            plain.append(on_plain_background(photo.open()))
    if plain and np.mean(plain) >= PLAINLY_LEAVES:
        return Choice("leaf", "the pictures show a leaf on a plain background")
    leaf, texture = (resolve(load_recipe(name), registry) for name in ("leaf", "texture"))
    framing = fit_framing(some, "leaf", leaf.max_pixels, ground=leaf.ground)
    trusted = 0
    for photo in some:
        with suppress(PictureError):
            picture = photo.open()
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


def variations_needed(
    photos: Sequence[Photo], most: int, *, costly: bool = False, width: int = 1
) -> int:
    """Return how often to vary a picture of `width` features. Many pictures vary by themselves."""
    counts = Counter(photo.species for photo in photos)
    usual = statistics.median_low(counts.values())
    if costly:
        return min(most, (ENOUGH_COSTLY_COPIES - 1) // usual)
    enough = min(ENOUGH_COPIES, max(LEAST_COPIES, MOST_VALUES // (len(counts) * width)))
    return min(most, max(1, (enough - 1) // usual))


def resolve(recipe: Recipe, registry: Registry) -> Recipe:
    """Spell out every option, so that a plugin's later defaults cannot change the model."""

    def resolved(kind: Kind, spec: PluginSpec) -> PluginSpec:
        return replace(spec, options=resolved_options(registry, kind, spec))

    def head(spec: HeadSpec) -> HeadSpec:
        extractors = tuple(resolved("extractor", own) for own in spec.extractors)
        classifiers = tuple(resolved("classifier", own) for own in spec.classifiers)
        return replace(spec, extractors=extractors, classifiers=classifiers)

    return recipe.spelt_out().with_heads(head)


def check_classifiers(
    recipe: Recipe, features: Mapping[bytes, Feature], species: int, registry: Registry
) -> None:
    """Refuse a classifier that could not be fitted or exported once the pictures are read."""
    for head in recipe.at_scale(recipe.scales[0]).heads():
        width = sum(features[spec.key].width for spec in head.extractors)
        for spec in head.classifiers:
            GuardedClassifier.build(registry, spec.name, spec.options).check(species, width)


def resolved_options(
    registry: Registry, kind: Kind, spec: ExtractorSpec | ClassifierSpec
) -> dict[str, object]:
    """Return a plugin's options with its defaults, as a model stores them."""
    resolved = registry.resolve(kind, spec.name, spec.options)
    resolved.pop("assets", None)
    as_stored: dict[str, object] = msgspec.json.decode(msgspec.json.encode(resolved, enc_hook=str))
    return as_stored
