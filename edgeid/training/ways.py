"""Finds pictures that were taken in a way that only some species were, such as by another camera.

A classifier would learn that way as a mark of those species, and give their names to anything else
that is taken so. Files tell which pictures belong together, and features whether it matters.
"""

import io
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, JpegImagePlugin
from scipy import linalg, special

from edgeid.imaging.arrays import Flags, Floats, Ints
from edgeid.plugin.discriminant import (
    fit_nearest_mean,
    gains,
    held_out_scores,
    scatter,
    scores_of,
)
from edgeid.training.grouping import grouped

FEWEST = 5  # pictures, to be judged as a way of their own
MOST_WAYS = 12  # that are judged for each fact, the largest first
COMMON = 0.8  # of the species; a way that so many share gives no species away
USUAL = 0.75  # of the species, which the most common way must have for others to be judged by it
CHANCE = 0.001  # that so few pictures are recognised by bad luck
# How far pictures lie from the usual ones, where a withheld species lies at 1. Through a second
# camera woods lie at 1.1 to 1.8, and nine species in ten of one camera lie below 1.4.
UNLIKE, UNLIKE_ANY_SPECIES = 1.1, 1.4
SOFT = 0.5  # of the sharpness of the softer species
STANDARD_TABLE = 3688  # the sum of a JPEG's steps of brightness at quality 50


class Facts(NamedTuple):
    """How a picture was taken and saved, in words that follow "they are"."""

    camera: str
    size: str
    compression: str
    focus: str = "sharp"


class Way(NamedTuple):
    """Pictures that were taken unlike most, and that look so different that it matters."""

    pictures: Flags
    how: str


def facts_of(data: bytes, width: int, height: int) -> tuple[Facts, str]:
    """Return a file's facts, and the time of taking that it states."""
    camera, compression, taken = "from an unnamed camera", "not JPEGs", ""
    with suppress(SyntaxError, OSError, ValueError, KeyError):  # as Pillow refuses other files
        image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
        steps = sum(image.quantization[0]) / STANDARD_TABLE
        compression = f"JPEGs of quality {100 - 50 * steps if steps < 1 else 50 / steps:.0f}"
        exif = image.getexif()
        taken = str(exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal, ""))
        if name := str(exif.get(ExifTags.Base.Model, "")).strip("\0 "):
            camera = f"from the camera {name}"
    size = f"{max(width, height)} by {min(width, height)} pixels"
    return Facts(camera, size, compression), taken


def with_focus(facts: Sequence[Facts], sharpness: Floats, labels: Ints) -> list[Facts]:
    """Mark the blurred pictures, which no file says of itself."""
    medians = [np.median(sharpness[labels == species]) for species in np.unique(labels)]
    blurred = sharpness < SOFT * np.quantile(medians, 0.25)
    return [
        fact._replace(focus="blurred") if soft else fact
        for fact, soft in zip(facts, blurred, strict=True)
    ]


def rare_ways(
    facts: Sequence[Facts], rows: Floats, labels: Ints, folds: Ints, whole_species: bool
) -> list[Way]:
    """Return the ways that would be learnt as species.

    A species whose pictures are all of one way cannot be compared with itself, so it is judged by
    its distance from the others, and only if `whole_species`.
    """
    found: list[Way] = []
    count = labels.max() + 1
    for values in zip(*facts, strict=True):
        members = grouped(range(len(values)), values.__getitem__)
        covered = {value: len(set(labels[own])) / count for value, own in members.items()}
        usual = max(members, key=lambda value: (covered[value], len(members[value])))
        rare = [
            value
            for value in sorted(members, key=lambda value: -len(members[value]))
            if value != usual and covered[value] < COMMON and len(members[value]) >= FEWEST
        ]
        if not rare or covered[usual] < USUAL:
            continue
        own = members[usual]
        judge = _UsualPictures(rows[own], labels[own], folds[own], count)
        for value in rare[:MOST_WAYS]:
            pictures = np.isin(np.arange(len(labels)), members[value])
            for way in found:
                pictures &= ~way.pictures
            known = np.isin(labels, labels[own])
            misleading = np.zeros_like(pictures)
            if judge.fails_on(rows[pictures & known], labels[pictures & known]):
                misleading = pictures & known
            for species in (
                np.unique(labels[pictures & ~known]) if whole_species and count > 4 else []
            ):
                alone = pictures & (labels == species)
                if judge.lies_apart(
                    rows[alone], UNLIKE if misleading.any() else UNLIKE_ANY_SPECIES
                ):
                    misleading = misleading | alone
            if misleading.any():
                found.append(Way(misleading, f"{value}, where most are {usual}"))
    return found


class _UsualPictures:
    """Compares other pictures with those that were taken in the usual way."""

    def __init__(self, rows: Floats, labels: Ints, folds: Ints, count: int) -> None:
        self._rows, self._species = rows, np.unique(labels)
        self._weights = fit_nearest_mean(rows, labels, count)
        self._accuracy = np.mean(held_out_scores(rows, labels, folds).argmax(axis=1) == labels)
        # With few species, what is withheld is a fold.
        parts = np.searchsorted(self._species, labels) % 8 if len(self._species) > 3 else folds
        withheld = [_distances(rows[parts != part], rows[parts == part]) for part in set(parts)]
        self._usual_distance = np.median(np.concatenate(withheld))

    def lies_apart(self, rows: Floats, least: float) -> bool:
        if len(rows) < FEWEST:
            return False
        return bool(np.median(_distances(self._rows, rows)) > least * self._usual_distance)

    def fails_on(self, rows: Floats, labels: Ints) -> bool:
        """Say whether these pictures of species that it has are not recognised."""
        if not self.lies_apart(rows, UNLIKE):
            return False
        right = scores_of(rows, self._weights).argmax(axis=1) == labels
        # `bdtr` is the binomial distribution; scipy.stats takes half a second to import.
        unlucky = special.bdtr(right.sum(), len(right), self._accuracy) > CHANCE
        return bool(right.mean() < self._accuracy / 2 and not unlucky)


def _distances(rows: Floats, others: Floats) -> Floats:
    """Return how far each of `others` lies from the rows' middle, in units of their spread."""
    if not len(rows):
        return np.ones(len(others))
    middle, gain = rows.mean(axis=0), gains(rows)
    spread = scatter((rows - middle) * gain) + 0.1 * np.eye(len(gain))
    points = ((others - middle) * gain).T
    return np.asarray(np.sqrt((linalg.solve(spread, points, assume_a="pos") * points).sum(axis=0)))
