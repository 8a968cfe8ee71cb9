"""Reads a set's features once for a study, and keeps its splits in step."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from edgeid.errors import PhotosError
from edgeid.imaging.arrays import Ints
from edgeid.model.features import Framing
from edgeid.studies.splits import TRAIN, check_splits, file_names
from edgeid.training.audit import exact_copies
from edgeid.training.features import FeatureTable, Wanted, extract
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

    table: FeatureTable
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
