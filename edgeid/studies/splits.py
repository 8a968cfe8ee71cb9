"""A study's pictures, and their splits into three parts, drawn or read from a file."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from edgeid.errors import PhotosError
from edgeid.files.rows import read_table
from edgeid.imaging.arrays import Ints
from edgeid.model.features import Framing
from edgeid.studies.design import MOST_REPEATS, Method
from edgeid.training.audit import exact_copies
from edgeid.training.copies import read_originals
from edgeid.training.features import FeatureTable, Wanted, extract
from edgeid.training.grouping import by_species, specimen_groups
from edgeid.training.jobs import Progress
from edgeid.training.photos import Photo, file_names

PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
COLUMNS = ("file", "replication", "part")

# Given the pictures of a species, returns how many of them each part should get.
SplitSizes = Callable[[int], dict[int, float]]

log = logging.getLogger(__name__)


def cascade_sizes(count: int) -> dict[int, float]:
    return {TRAIN: 0.5 * count, VALIDATION: 0.2 * count, TEST: 0.3 * count}


def feature_sizes(training: int, count: int) -> dict[int, float]:
    kept = training if count >= 2 * training else count / 2
    return {TRAIN: kept, TEST: count - kept}


def draw_splits(
    photos: Sequence[Photo], sizes: SplitSizes, method: Method, repeats: int, seed: int
) -> Ints:
    """Return each picture's part, `[repeats, pictures]`. Every species is in every part.

    Unless the split is random, a turned or resized copy goes where its original does.
    """
    originals = read_originals(photos) if method == "specimen" else np.arange(len(photos))
    distinct, original_of = np.unique(originals, return_inverse=True)
    photos = [photos[place] for place in distinct]
    groups = (
        specimen_groups(photos, len(photos)) if method == "specimen" else np.arange(len(photos))
    )
    species = by_species(photos)
    if len(species) < 2:
        raise PhotosError(f"A study needs two species or more, but all are {photos[0].species!r}.")
    parts = np.empty((repeats, len(photos)), np.int8)
    for number, places in enumerate(species):
        _, group_of, counts = np.unique(groups[places], return_inverse=True, return_counts=True)
        wanted = sizes(len(places))
        _check_groups(photos[places[0]].species, len(places), len(counts), len(wanted))
        # Without named specimens, neighbouring files stay together: each part is one run.
        in_runs = method == "specimen" and len({photos[place].specimen for place in places}) < 2
        for repeat in range(repeats):
            random = np.random.default_rng([seed, repeat, number])
            order = random.permutation(len(counts))
            if in_runs:
                order = np.roll(np.sort(order), order[0])[:: random.choice([-1, 1])]
            part_of_group = np.empty(len(counts), np.int8)
            part_of_group[order] = _cut(counts[order], wanted, random)
            parts[repeat, places] = part_of_group[group_of]
    return parts[:, original_of]


def _check_groups(species: str, pictures: int, groups: int, parts: int) -> None:
    needs = f"Splitting a species in {parts} parts needs {parts}"
    if pictures < parts:
        raise PhotosError(
            f"{needs} pictures, but {species!r} has {pictures}, copies aside; "
            "add some or leave it out."
        )
    if groups < parts:
        raise PhotosError(
            f"{needs} specimens, but {species!r} has {groups}; add some, or give --split random, "
            "which flatters the results."
        )


def _cut(counts: Ints, wanted: dict[int, float], random: np.random.Generator) -> Ints:
    """Cut a row of groups as near to the wanted sizes as can be, with no part left empty."""
    reached = np.cumsum(counts)
    ends = [0]
    for later, size in zip(range(len(wanted))[::-1], np.cumsum([*wanted.values()]), strict=True):
        # A random nudge rounds each share up as often as it should, over the species.
        nearest = int(np.abs(reached - size - random.uniform(-0.49, 0.49)).argmin()) + 1
        ends.append(min(max(nearest, ends[-1] + 1), len(counts) - later))
    return np.repeat([*wanted], np.diff(ends))


def split_rows(photos: Sequence[Photo], parts: Ints) -> Iterator[Sequence[object]]:
    yield COLUMNS
    names = file_names(photos)
    for replication, own in enumerate(parts, 1):
        for photo, part in zip(photos, own, strict=True):
            yield names[photo], replication, PARTS[part]


def load_splits(path: Path, photos: Sequence[Photo]) -> Ints:
    """Read what `split_rows` gave. Every picture needs a part in every replication."""
    names = list(file_names(photos).values())
    places = {name.strip(): place for place, name in enumerate(names)}
    found: dict[int, Ints] = defaultdict(lambda: np.full(len(names), -1, np.int8))
    for row in read_table(path, COLUMNS):
        where, part = f"{path}, line {row.line}", row["part"].casefold()
        place = places.get(row["file"], places.get(row["file"].replace("\\", "/")))
        if place is None:
            raise PhotosError(
                f"{where}: {row['file']!r} is not among the pictures, which are named "
                f"like {names[0]!r}."
            )
        if part not in PARTS:
            raise PhotosError(f"{where}: the part {part!r} is not one of {', '.join(PARTS)}.")
        if not (number := re.fullmatch(r"(\d{1,9})([.,]0+)?", row["replication"])):
            raise PhotosError(
                f"{where}: the replication {row['replication']!r} is not a whole number."
            )
        own = found[int(number[1])]
        if len(found) > MOST_REPEATS:
            raise PhotosError(f"{path} is over the limit of {MOST_REPEATS} replications.")
        if own[place] not in (-1, PARTS.index(part)):
            raise PhotosError(f"{where} puts {row['file']!r} in a second part; keep one.")
        own[place] = PARTS.index(part)
    if not found:
        raise PhotosError(f"{path} has no rows below its header.")
    for replication, own in found.items():
        if own.min() < 0:
            raise PhotosError(
                f"{path} has no row for {names[own.argmin()]!r} in replication {replication}; "
                "add one, or draw new splits."
            )
    parts = np.array([found[key] for key in sorted(found)])
    check_splits(photos, parts, (VALIDATION, TEST))
    return parts


def check_splits(photos: Sequence[Photo], parts: Ints, held_out: Sequence[int]) -> None:
    """Refuse splits in which a species has nothing to train on, or a part is all but empty."""
    species = np.array([photo.species for photo in photos])
    for replication, own in enumerate(parts, 1):
        lacking = [
            f"training picture of {name!r}"
            for name in np.setdiff1d(species, species[own == TRAIN]).tolist()
        ]
        lacking += [
            f"pair of {PARTS[part]} pictures" for part in held_out if (own == part).sum() < 2
        ]
        if lacking:
            raise PhotosError(
                f"Replication {replication} has no usable {lacking[0]}; add pictures or split anew."
            )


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
    species, labels = sorted({photo.species for photo in table.photos}), table.labels
    if lost := {photo.species for photo in photos}.difference(species):
        raise PhotosError(f"No picture of {min(lost)!r} is usable; replace them or leave it out.")
    held_out = [part for part in np.unique(parts).tolist() if part != TRAIN]
    parts = parts[:, [names[photo] not in skipped for photo in photos]]
    check_splits(table.photos, parts, held_out)
    census = Census(len(labels), len(species), framing.working_pixels, len(parts), skipped)
    files = [names[photo] for photo in table.photos]
    return StudySet(table, files, species, labels, parts, census)
