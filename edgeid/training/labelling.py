"""Groups pictures by what they tell of themselves: copies, likeness and the day of taking.

Folds of neighbouring files flatter a set that holds few plants or days, since a classifier is
then judged on a plant that it has seen.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from edgeid.imaging.arrays import Floats, Ints
from edgeid.model.recipe import HeadSpec
from edgeid.plugin.discriminant import gains
from edgeid.training.copies import find_originals
from edgeid.training.features import FeatureTable
from edgeid.training.grouping import assign_folds, by_species
from edgeid.training.heads import Labelling
from edgeid.training.photos import Photo

# Pictures this near, as a share of the usual distance within their species, show one plant or
# block. At 0.6, distinct leaves were grouped too, and training grew too cautious.
ALIKE = 0.45
LARGEST_ALIKE = 0.3  # of a species, in one group
MOST_COMPARED = 1000  # pictures of one species at a time, as the pairs grow with their square
DAY_TURNS = 3  # each species' days are withheld in this many turns
LEAST_LEFT = 5  # pictures of its other days, for a species to be learnt without a day
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_:.]?(0[1-9]|1[0-2])[-_:.]?([0-3]\d)")


def label(table: FeatureTable, head: HeadSpec, seed: int) -> tuple[Labelling, Ints]:
    """Return each copy's species, fold and day, and the place of each picture's original."""
    sources = find_originals(table.photos, [reading.rings for reading in table.readings])
    distinct, source = np.unique(sources, return_inverse=True)
    photos = [table.photos[place] for place in distinct]
    rows = table.vectors(head)[distinct]
    folds = assign_folds(photos, seed, together=alike_groups(photos, rows))
    days = [day_of(table.readings[place].taken, table.photos[place].path) for place in distinct]
    original = np.isin(np.arange(len(table.owners)), table.originals)
    of_copy = source[table.owners]
    turns = day_turns(photos, days)[of_copy]
    labelling = Labelling(table.labels[table.owners], folds[of_copy], original, turns)
    return labelling, sources


def day_of(stated: str, path: Path) -> date | None:
    """Return the day on which a picture was taken, from its EXIF time or else from its name."""
    for text in (stated, path.stem):
        if found := _DATE.search(text):
            with suppress(ValueError):
                return date(*map(int, found.groups()))
    return None


def day_turns(photos: Sequence[Photo], days: Sequence[date | None]) -> Ints:
    """Return the turn in which each picture is withheld with its whole day, or -1 for none."""
    turns = np.full(len(photos), -1)
    for places in by_species(photos):
        counts = Counter(day for place in places if (day := days[place]))
        turn_of = {day: rank % DAY_TURNS for rank, (day, _) in enumerate(counts.most_common())}
        own = np.array([turn_of[day] if (day := days[place]) else -1 for place in places])
        left = np.array([np.sum(own != turn) for turn in range(DAY_TURNS)])
        turns[places] = np.where((left[own] >= LEAST_LEFT) & (len(counts) > 1), own, -1)
    return turns


def alike_groups(photos: Sequence[Photo], rows: Floats) -> Ints:
    """Return for each picture the first of those that probably show the same plant or block."""
    first, points = np.arange(len(photos)), rows * gains(rows)
    for places in by_species(photos):
        for part in np.array_split(places, -(-len(places) // MOST_COMPARED)):
            if len(part) < 3:
                continue
            distances, groups = pdist(points[part]), [[place] for place in part.tolist()]
            limit = ALIKE * np.median(distances)
            for one, other, distance, size in hierarchy.linkage(distances, "average"):
                if distance >= limit:
                    break
                groups.append(groups[int(one)] + groups[int(other)])
                if size <= LARGEST_ALIKE * len(part):
                    first[groups[-1]] = min(groups[-1])
    return first
