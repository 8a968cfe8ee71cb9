"""Reads a set's features once: for a study, with its splits kept in step, or for a CSV."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from edgeid.errors import PhotosError
from edgeid.files.rows import csv_text
from edgeid.imaging.arrays import Ints
from edgeid.model.features import Framing, build_features
from edgeid.model.recipe import ExtractorSpec, Recipe
from edgeid.plugin.registry import Registry
from edgeid.studies.splits import TRAIN, check_splits, file_names
from edgeid.training.audit import exact_copies
from edgeid.training.features import Table, Wanted, extract, fit_framing
from edgeid.training.photos import Photo
from edgeid.training.progress import Progress

log = logging.getLogger(__name__)


class Census(msgspec.Struct, frozen=True):
    """How many pictures a study used, and which it skipped."""

    pictures: int
    species: int
    working_pixels: int
    replications: int
    skipped: dict[str, str]  # each file with the cause

    def __str__(self) -> str:
        skipped = f" ({len(self.skipped)} skipped)" if self.skipped else ""
        return (
            f"{self.pictures:,} pictures{skipped} of {self.species} species, "
            f"{self.replications} replication{'s' * (self.replications > 1)}"
        )


@dataclass(frozen=True)
class StudySet:
    """The usable pictures of a study, with their features, labels and splits."""

    table: Table
    files: list[str]
    species: list[str]
    labels: Ints
    parts: Ints  # [replications, pictures]
    census: Census


def read_pictures(
    photos: Sequence[Photo], parts: Ints, framing: Framing, wanted: Wanted, progress: Progress
) -> StudySet:
    # A cluster's workers have another working folder.
    photos = [replace(photo, path=photo.path.absolute()) for photo in photos]
    table = extract(photos, framing, wanted, progress=progress)
    table = table.without(exact_copies(table))  # a copy could stand on both sides of a split
    names = file_names(photos)
    skipped = {names[photo]: cause for photo, cause in table.skipped}
    for name, cause in skipped.items():
        log.warning("Skipped %r: %s", name, cause)
    species, labels = np.unique([photo.species for photo in table.photos], return_inverse=True)
    if lost := {photo.species for photo in photos}.difference(species):
        raise PhotosError(f"No picture of {min(lost)!r} is usable; replace them or leave it out.")
    held_out = [part for part in np.unique(parts).tolist() if part != TRAIN]
    parts = parts[:, [names[photo] not in skipped for photo in photos]]
    check_splits(table.photos, parts, held_out)
    census = Census(len(labels), len(species), framing.working_pixels, len(parts), skipped)
    files = [names[photo] for photo in table.photos]
    return StudySet(table, files, species.tolist(), labels, parts, census)


def spec_labels(specs: Sequence[ExtractorSpec]) -> Mapping[bytes, str]:
    """Name each spec, by its key: the extractor, then its scale and a number only if needed."""
    labels: dict[bytes, str] = {}
    for spec in {spec.key: spec for spec in specs}.values():
        scaled = len({other.scale for other in specs if other.name == spec.name}) > 1
        label = plain = f"{spec.name}@{spec.scale:g}" if scaled else spec.name
        number = 1
        while label in labels.values():
            number += 1
            label = f"{plain}_{number}"
        labels[spec.key] = label
    return labels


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
    built = build_features(specs, recipe.subject, registry)
    labels = spec_labels(recipe.extractors())
    pairs = ((built[spec.key], head.grid) for head in heads for spec in head.extractors)
    wanted = list(dict.fromkeys(pairs))
    framing = fit_framing(
        photos, recipe.subject, recipe.max_pixels, recipe.top_scale(), recipe.ground
    )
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
