"""Settles the recipe before any work starts, so that a mistake in it is found at once."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from edgeid.model.features import Feature
from edgeid.model.recipe import ClassifierSpec, ExtractorSpec, HeadSpec, Recipe
from edgeid.plugin.guards import GuardedClassifier
from edgeid.plugin.registry import Kind, Registry
from edgeid.training.photos import Photo

ENOUGH_COPIES = 600  # of a species, pictures and variations together
# The same for a large network. More made no clear difference on two sets of field pictures.
ENOUGH_COSTLY_COPIES = 12

PluginSpec = TypeVar("PluginSpec", ExtractorSpec, ClassifierSpec)


def variations_needed(photos: Sequence[Photo], most: int, *, costly: bool = False) -> int:
    """Many real pictures vary by themselves, and each variation costs as much as one of them."""
    usual = statistics.median_low(Counter(photo.species for photo in photos).values())
    if costly:
        return min(most, (ENOUGH_COSTLY_COPIES - 1) // usual)
    return min(most, max(1, (ENOUGH_COPIES - 1) // usual))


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
