"""Puts a cascade together from a model's manifest and files."""

from collections.abc import Mapping

import numpy as np

from edgeid.model.archive import Archive
from edgeid.model.cascade import Head, Level
from edgeid.model.checks import ADVICE
from edgeid.model.colour import ColourCheck
from edgeid.model.fallback import GROUNDS, Fallback
from edgeid.model.features import Feature, Framing
from edgeid.model.manifest import LevelFit, Manifest
from edgeid.model.novelty import Prototypes
from edgeid.model.recipe import LevelSpec
from edgeid.plugin.registry import Registry
from edgeid.runtime import Graph

MISFIT = "its parts do not fit together"
COLOUR_WEIGHTS = "colour/weights"


def graph_file(level: int, head: int) -> str:
    return f"levels/{level + 1}/head-{head + 1}.onnx"


def prototype_array(level: int, part: str) -> str:
    return f"levels/{level + 1}/prototypes-{part}"


def reference_file(species: int) -> str:
    return f"references/{species}"


def framing_of(manifest: Manifest) -> Framing:
    recipe = manifest.recipe
    return Framing(
        recipe.subject, manifest.working_pixels, recipe.top_scale(), manifest.field, recipe.ground
    )


def planned_levels(manifest: Manifest) -> list[tuple[LevelSpec, LevelFit]]:
    """Return each level's spec and fit, and after them those of any fallback."""
    levels = list(zip(manifest.recipe.levels, manifest.levels, strict=True))
    if manifest.fallback:
        levels.append((LevelSpec(heads=levels[-1][0].heads[:1]), manifest.fallback.fit))
    return levels


def assemble(
    archive: Archive, features: Mapping[bytes, Feature], registry: Registry
) -> list[Level]:
    """Return the `planned_levels`. Missing or misfit parts raise KeyError or ValueError."""
    manifest = archive.manifest
    levels = []
    for number, (spec, fit) in enumerate(planned_levels(manifest)):
        if len(fit.thresholds) != len(manifest.species):
            raise ValueError(MISFIT)
        heads = [
            Head(
                [features[extractor.key] for extractor in head.extractors],
                head.grid,
                Graph(archive.files[graph_file(number, place)]),
                len(manifest.species),
                registry.title("classifier", head.classifiers[0].name),
            )
            for place, head in enumerate(spec.heads)
        ]
        parts = (archive.array(prototype_array(number, part)) for part in Prototypes._fields)
        prototypes = Prototypes(*(np.array(part, np.float32, order="C") for part in parts))
        operations = sum(
            head.grid**2 * its_fit.operations
            for head, its_fit in zip(spec.heads, fit.heads, strict=True)
        )
        operations += prototypes.embedded.size + prototypes.weights.size
        if manifest.colour and not number:
            operations += archive.array(COLOUR_WEIGHTS).size
        weights = None if fit.weights is None else np.array(fit.weights, np.float32)
        levels.append(Level(heads, spec.fusion, fit, prototypes, operations, weights))
    return levels


def colour_check(archive: Archive, first: Head) -> ColourCheck | None:
    """Return the colour check, if the model has one. Its kernel checks no bounds, so this does."""
    rule, species = archive.manifest.colour, len(archive.manifest.species)
    if rule is None:
        return None
    weights = np.array(archive.array(COLOUR_WEIGHTS), np.float32, order="C")
    rows, scores = weights.shape
    width = sum(feature.width for feature in first.features)
    lengths = {len(rule.least_support), len(rule.doubts), species}
    if rows != width + 1 or scores <= species or len(lengths) > 1 or set(rule.doubts) - set(ADVICE):
        raise ValueError(MISFIT)
    return ColourCheck(rule, weights, first, min(feature.spec.scale for feature in first.features))


def fallback_of(archive: Archive, last: Level) -> Fallback | None:
    """Return the fallback, if the model has one. It is then the `last` of the assembled levels."""
    if not (fit := archive.manifest.fallback):
        return None
    grounds = archive.array(GROUNDS)
    if grounds.shape[1:] != last.prototypes.features.shape[2:]:
        raise ValueError(MISFIT)
    return Fallback(last, fit, grounds)


def check_shapes(levels: list[Level], species: int) -> None:
    """Raise ValueError unless the parts fit together; the novelty kernel checks no bounds."""
    for level in levels:
        widths = [sum(feature.width for feature in head.features) for head in level.heads]
        results = [
            head.run(np.zeros((1, width), np.float32))
            for head, width in zip(level.heads, widths, strict=True)
        ]
        axes, each = results[0][1].shape[1], level.prototypes.features.shape[1]
        patches, width = sum(head.grid**2 for head in level.heads), widths[0]
        wanted = [(axes, species * each), (axes,), (axes,), (species, each, width), (width,)]
        if (
            [part.shape for part in level.prototypes] != wanted
            or not each
            or (level.weights is not None and len(level.weights) != patches)
        ):
            raise ValueError(MISFIT)
