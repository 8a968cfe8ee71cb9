"""Each picture's features as one row of a CSV, with named columns."""

from collections.abc import Sequence

import numpy as np

from edgeid.files.rows import csv_text
from edgeid.model.features import build_features
from edgeid.model.recipe import Recipe
from edgeid.plugin.registry import Registry
from edgeid.studies.pictures import spec_labels
from edgeid.studies.splits import file_names
from edgeid.training.features import extract, fit_framing
from edgeid.training.photos import Photo
from edgeid.training.progress import Progress


def feature_table(
    photos: Sequence[Photo],
    recipe: Recipe,
    level: int | None,
    registry: Registry,
    progress: Progress,
) -> tuple[str, list[tuple[Photo, str]]]:
    """Return the CSV, and the skipped pictures. Of a recipe's `scales`, the largest is used."""
    recipe = recipe.spelt_out().at_scale(max(recipe.scales))
    heads = recipe.levels[level - 1].heads if level else recipe.heads()
    specs = [spec for head in heads for spec in head.extractors]
    built, labels = (
        build_features(specs, recipe.subject, registry),
        spec_labels(recipe.extractors()),
    )
    pairs = ((built[spec.key], head.grid) for head in heads for spec in head.extractors)
    wanted = list(dict.fromkeys(pairs))
    top_scale = max(spec.scale for spec in recipe.extractors())
    framing = fit_framing(photos, recipe.subject, recipe.max_pixels, top_scale)
    table = extract(photos, framing, wanted, progress=progress)
    columns = [
        f"{labels[feature.spec.key]}{f'.patch{patch}of{grid * grid}' * (grid > 1)}.{name}"
        for feature, grid in wanted
        for patch in range(1, grid * grid + 1)
        for name in feature.extractor.names
    ]
    lines = [csv_text([["file", "species", "specimen", *columns]])]
    numbers = ",%.9g" * len(columns) + "\n"  # nine digits give a float32 back exactly
    names = file_names(photos)
    for place, photo in enumerate(table.photos):
        row = np.concatenate([block[place].ravel() for block in table.blocks])
        lines.append(csv_text([[names[photo], photo.species, photo.specimen]])[:-1])
        lines.append(numbers % tuple(row.tolist()))
    return "".join(lines), table.skipped
