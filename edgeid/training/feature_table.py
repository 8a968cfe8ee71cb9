"""The CSV of `edgeid features`: a row of features for each picture."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edgeid.errors import PhotosError
from edgeid.files.rows import csv_text
from edgeid.files.walk import is_picture_name, walk_pictures
from edgeid.model.features import Feature, Framing, build_features, column_names, spec_labels
from edgeid.model.model import Model
from edgeid.model.recipe import HeadSpec, Recipe
from edgeid.plugin.registry import Registry
from edgeid.training.features import extract, fit_framing
from edgeid.training.jobs import Progress
from edgeid.training.photos import Photo, find_photos

log = logging.getLogger(__name__)


class FeatureLayout(NamedTuple):
    """All that decides a picture's features."""

    recipe: Recipe  # spelt out, at one scale
    framing: Framing
    features: Mapping[bytes, Feature]  # by their specs' keys


def model_layout(model: Model) -> FeatureLayout:
    heads = [head for level in model.levels for head in level.heads]
    features = {feature.spec.key: feature for head in heads for feature in head.features}
    return FeatureLayout(model.manifest.recipe, model.framing, features)


def recipe_layout(
    recipe: Recipe, photos: Sequence[Photo], registry: Registry | None = None
) -> FeatureLayout:
    """Take the working size from the pictures, and the largest of the recipe's `scales`."""
    recipe = recipe.spelt_out().at_scale(max(recipe.scales))
    features = build_features(recipe.extractors(), recipe.subject, registry or Registry())
    framing = fit_framing(
        photos, recipe.subject, recipe.max_pixels, recipe.top_scale(), recipe.ground
    )
    return FeatureLayout(recipe, framing, features)


def pictures_at(place: Path, **patterns: Any) -> list[Photo]:
    """Return a labelled set's photos, or else a file's or a folder's, with an empty species."""
    if any(patterns.values()) or not (place.is_dir() or is_picture_name(place.name)):
        return find_photos(place, **patterns)
    paths = list(walk_pictures(place)) if place.is_dir() else [place]
    if 2 * sum(place in (path, path.parent) for path in paths) <= len(paths):
        try:
            return find_photos(place)
        except PhotosError:
            if not paths:
                raise
            log.warning("%r has no species folders, so the species are empty.", os.fspath(place))
    return [Photo(path, "") for path in paths]


def feature_table(
    files: Mapping[Photo, str],
    layout: FeatureLayout,
    heads: Sequence[HeadSpec],
    by_patch: bool,
    progress: Progress,
) -> tuple[str, list[tuple[Photo, str]]]:
    """Return the CSV of these heads' features, and the skipped pictures.

    `files` gives each photo's name. `by_patch` is for one head, and gives its graph's input rows
    one after another. Otherwise each extractor's patches stand together.
    """
    asked = [(layout.features[spec.key], head.grid) for head in heads for spec in head.extractors]
    wanted = list(dict.fromkeys(asked))
    table = extract(list(files), layout.framing, wanted, progress=progress)

    def in_order(blocks: Sequence[Any]) -> Any:
        if by_patch:
            return np.concatenate([blocks[wanted.index(pair)] for pair in asked], axis=1).ravel()
        return np.concatenate(blocks, axis=None)

    labels = spec_labels(layout.recipe.extractors())
    columns = in_order([column_names(feature, grid, labels) for feature, grid in wanted]).tolist()
    lines = [csv_text([["file", "species", "specimen", *columns]])]
    numbers = ",%.9g" * len(columns) + "\n"  # nine digits give a float32 back exactly
    for place, photo in enumerate(table.photos):
        row = in_order([block[place] for block in table.blocks])
        lines.append(csv_text([[files[photo], photo.species, photo.specimen]])[:-1])
        lines.append(numbers % tuple(row.tolist()))
    return "".join(lines), table.skipped
