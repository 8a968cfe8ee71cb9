"""Reads a study's pictures once, and keeps their splits in step with those that were usable."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from edgeid.errors import PhotosError
from edgeid.imaging.arrays import Ints
from edgeid.model.features import Framing
from edgeid.model.recipe import ExtractorSpec
from edgeid.studies.splits import TRAIN, check_splits, file_names
from edgeid.training.audit import exact_copies
from edgeid.training.features import Table, Wanted, extract
from edgeid.training.photos import Photo
from edgeid.training.progress import Progress

log = logging.getLogger(__name__)


class Census(msgspec.Struct, frozen=True):
    pictures: int
    species: int
    working_pixels: int
    replications: int
    skipped: dict[str, str]  # each file with the cause


@dataclass(frozen=True)
class Pictures:
    table: Table
    files: list[str]
    species: list[str]
    labels: Ints
    parts: Ints  # [replications, pictures]
    census: Census


def read_pictures(
    photos: Sequence[Photo], parts: Ints, framing: Framing, wanted: Wanted, progress: Progress
) -> Pictures:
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
    return Pictures(table, files, species.tolist(), labels, parts, census)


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
