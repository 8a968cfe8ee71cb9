"""The report on a training: its speed, duplicates, likely wrong labels and thin species."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeid.errors import PhotosError
from edgeid.imaging.arrays import Floats, Ints
from edgeid.imaging.decode import open_picture, read_file
from edgeid.model.features import Vectors
from edgeid.model.looks import clear_look
from edgeid.model.model import Model
from edgeid.model.recipe import HeadSpec
from edgeid.record import cost_clock
from edgeid.training.copies import filed_twice
from edgeid.training.features import FeatureTable
from edgeid.training.grouping import (
    ENOUGH_PICTURES,
    ENOUGH_SPECIMENS,
    FEWEST_PICTURES,
    assign_folds,
    grouped,
)
from edgeid.training.photos import Photo
from edgeid.training.planning import Choice
from edgeid.training.ways import rare_ways, with_focus

NETWORK_PICTURES = 3  # to time a large network on, whose work is the same for any picture
# These only choose what is reported, and were set by eye.
OWN_BELOW, OTHER_ABOVE = 0.02, 0.8  # the probabilities at which a picture's label is doubted
OFTEN_MISSED = 0.8  # a species' top-1


class Suspect(NamedTuple):
    """A picture whose label may be wrong, since it was surely taken for another species."""

    photo: Photo
    looks_like: str
    probability: float


class Thin(NamedTuple):
    """A species that has few pictures or specimens, or is often missed."""

    species: str
    pictures: int
    specimens: int | None  # None where nothing names them
    accuracy: float


class Sheet(NamedTuple):
    """A file of several objects or pages: how many were learnt, and how many were not."""

    photo: Photo
    learnt: int
    passed_over: int  # cut off by the frame, unlike the leaves, or a page that shows nothing


class OtherWay(NamedTuple):
    """Pictures that were taken in a way that only some species were."""

    photos: list[Photo]
    how: str
    left_out: bool


@dataclass(frozen=True)
class Report:
    """What a person should know about a training run, beyond the manifest."""

    scale: float
    supported: bool  # the pictures show that the target precision can be reached
    level_ms: list[float]  # from a file's bytes to the end of each level, on this machine
    skipped: list[tuple[Photo, str]]  # each with the cause
    near_copies: list[tuple[Photo, Photo]]  # a picture, and a turned, resized or saved copy of it
    suspects: list[Suspect]
    thin: list[Thin]
    too_few: dict[str, int]  # the species that were left out, each with its usable pictures
    sheets: list[Sheet]
    frames_only: int  # pictures without a leaf, which only the network's fallback has learnt
    ways: list[OtherWay]
    colours: dict[str, str]  # the species whose colours are unlike the others', each with how
    choice: Choice | None  # why this recipe, if none was given
    top1_another_day: float | None  # where some species were taken on several days
    named: dict[str, float]  # the share of each species' held-out pictures that got a name

    def differences(self) -> list[str]:
        """Return a sentence for each way in which some species' pictures were taken differently."""
        sentences = []
        for way in self.ways:
            counts = Counter(photo.species for photo in way.photos)
            whose = ", ".join(f"{count} of {name}" for name, count in counts.items())
            sentences.append(
                f"{'Left out' if way.left_out else 'Check'} {len(way.photos)} pictures ({whose}): "
                f"they are {way.how}, and they look so different that other species taken that "
                "way would get these names. Take every species that way, or none."
            )
        return sentences + [
            f"The pictures of {name} are {how} those of the other species. The model "
            "gives this name only where it is sure of it without colour."
            for name, how in self.colours.items()
        ]


def other_ways(table: FeatureTable, head: HeadSpec, keep: bool) -> list[OtherWay]:
    """Return the ways that a classifier would learn as species. Unless kept, they are left out."""
    check_counts(table.photos, table.skipped)
    labels = table.labels
    sharpness = np.array([reading.measures.sharpness for reading in table.readings])
    facts = with_focus([reading.facts for reading in table.readings], sharpness, labels)
    rows = table.vectors(head)
    # One leaf's shape can lie far from all others, so there distance says nothing of the camera.
    whole_species = table.framing.subject == "frame"
    found, left = [], Counter(photo.species for photo in table.photos)
    for way in rare_ways(facts, rows, labels, assign_folds(table.photos, 0), whole_species):
        photos = list(compress(table.photos, way.pictures))
        species = Counter(photo.species for photo in photos)
        enough = sum(count >= FEWEST_PICTURES for count in (left - species).values()) >= 2
        found.append(OtherWay(photos, way.how, enough and not keep))
        left = left - species if enough else left
    return found


def check_counts(
    photos: Sequence[Photo], skipped: Sequence[tuple[Photo, str]] = ()
) -> dict[str, int]:
    """Return the species with too few pictures to learn, each with its count.

    A set that is left with fewer than two species is refused.
    """
    counts = Counter(photo.species for photo in set(photos))
    counts.update({photo.species: 0 for photo, _ in skipped})
    few = {name: count for name, count in sorted(counts.items()) if count < FEWEST_PICTURES}
    if len(counts) < 2:
        found = f"only {next(iter(counts))!r} has" if counts else "none has"
        raise PhotosError(
            f"Training needs two species or more, but {found} pictures; "
            "give it a folder that holds one folder for each species."
        )
    if len(counts) - len(few) < 2:
        lost = [(photo, why) for photo, why in skipped if photo.species in few]
        example = f" ({lost[0][0].path} was skipped: {lost[0][1].rstrip('.')})" if lost else ""
        listed = ", ".join(f"{name!r} has {count}" for name, count in list(few.items())[:5])
        more = f" and {len(few) - 5} more species have too few" if len(few) > 5 else ""
        raise PhotosError(
            f"Training needs two species with {FEWEST_PICTURES} {'usable ' if lost else ''}"
            f"pictures or more, but {listed}{more}{example}; add pictures."
        )
    return few


def sheets(table: FeatureTable) -> list[Sheet]:
    """Return the files that hold more than one object or page, the doubtful ones first."""
    last = dict(zip(table.photos, table.readings, strict=True))
    found = [
        Sheet(photo, reading.number + 1, reading.passed_over) for photo, reading in last.items()
    ]
    several = [sheet for sheet in found if sheet.learnt + sheet.passed_over > 1]
    return sorted(several, key=lambda sheet: -sheet.passed_over)


def exact_copies(table: FeatureTable) -> dict[int, str]:
    """Return the pictures to leave out, by place, each with the cause."""
    contents = [(reading.sha256, reading.number) for reading in table.readings]
    same = grouped(range(len(contents)), contents.__getitem__)
    left_out = {}
    for first, *others in same.values():
        for other in others:
            left_out[other] = f"It is a copy of {table.photos[first].path}."
            if table.photos[other].species != table.photos[first].species:
                left_out[first] = (
                    f"It is also filed as another species: {table.photos[other].path}."
                )
    return left_out


def near_copies(
    table: FeatureTable, originals: Ints, probabilities: Floats
) -> list[tuple[Photo, Photo]]:
    """Return each picture that is saved twice with its copy; first those under two species."""
    rings = [reading.rings for reading in table.readings]
    places = filed_twice(rings, table.labels, probabilities.argmax(axis=1))
    places += zip(originals.tolist(), range(len(originals)), strict=True)
    pairs = dict.fromkeys((table.photos[one], table.photos[other]) for one, other in places)
    return [(one, other) for one, other in pairs if one != other]


def suspects(
    photos: Sequence[Photo], species: Sequence[str], labels: Ints, probabilities: Floats
) -> list[Suspect]:
    """Return the pictures that were confidently taken for another species, the surest first."""
    own, best = probabilities[np.arange(len(labels)), labels], probabilities.max(axis=1)
    doubted = np.flatnonzero((own < OWN_BELOW) & (best > OTHER_ABOVE))
    return [
        Suspect(photos[place], species[np.argmax(probabilities[place]).item()], float(best[place]))
        for place in doubted[np.argsort(own[doubted] - best[doubted])].tolist()
    ]


def thin_species(
    photos: Sequence[Photo], species: Sequence[str], labels: Ints, probabilities: Floats
) -> list[Thin]:
    """Return the species with few pictures or specimens, or often missed; the worst first."""
    right = probabilities.argmax(axis=1) == labels
    found = []
    for label, name in enumerate(species):
        own = np.flatnonzero(labels == label).tolist()
        named = {photos[place].specimen for place in own} - {None}
        thin = Thin(name, len(own), len(named) or None, float(right[own].mean()))
        few = len(own) < ENOUGH_PICTURES or 0 < len(named) < ENOUGH_SPECIMENS
        if few or thin.accuracy < OFTEN_MISSED:
            found.append(thin)
    return sorted(found, key=lambda thin: thin.accuracy)


def level_ms(model: Model, paths: Sequence[Path]) -> list[float]:
    """Return the median CPU time from a file's bytes to the end of each level."""
    times = []
    for path in paths[:NETWORK_PICTURES] if model.network else paths:
        data = read_file(path)
        started = cost_clock()
        picture = open_picture(data)
        for subject in (
            model.framing.subjects(picture) or clear_look(picture, model.framing).subjects
        ):
            subject.measure()
            vectors, ends = Vectors(subject), []
            for level in model.levels:
                level.judge(vectors)
                ends.append((cost_clock() - started) * 1000)
            times.append(ends)
    medians: list[float] = np.median(times, axis=0).tolist()
    return medians
