"""Sorts pictures into groups: by species, by specimen, and into folds.

Shots of one specimen are near copies of each other, so a fold keeps them together.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from edgeid.imaging.arrays import Ints
from edgeid.training.photos import Photo

Item = TypeVar("Item")
Key = TypeVar("Key")

FOLDS = 5
FEWEST_PICTURES = 3  # of a species, to learn it at all
ENOUGH_PICTURES, ENOUGH_SPECIMENS = 8, 3  # to learn it well


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items of each key, in the order of first sight. Any other key gives no items."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def evenly(items: Sequence[Item], most: int) -> Sequence[Item]:
    """Return at most so many of the items, at even steps from the first."""
    return items[:: math.ceil(len(items) / most)]


def specimen_groups(
    photos: Sequence[Photo], runs: int = FOLDS, together: Ints | None = None
) -> Ints:
    """Number the groups that must stay together; no group spans two species.

    A species without two named specimens is cut into `runs` runs of neighbouring files.
    Pictures with the same number in `together` stay in one run, as the leaves of a sheet do.
    """
    groups = np.empty(len(photos), np.int64)
    used = 0
    for places in by_species(photos):
        names = [photos[place].specimen for place in places]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        if len(numbers) > 1:
            own = np.array([numbers[name] for name in names])
        else:
            keys = [photos[at].path if together is None else together[at] for at in places]
            run_of, before = {}, 0
            for key, size in Counter(keys).items():
                middle = before + (size - 1) // 2
                run_of[key], before = middle * min(runs, len(keys)) // len(keys), before + size
            own = np.unique([run_of[key] for key in keys], return_inverse=True)[1]
        groups[places] = used + own
        used += own.max() + 1
    return groups


def assign_folds(
    photos: Sequence[Photo], seed: int, count: int = FOLDS, together: Ints | None = None
) -> Ints:
    """Return each picture's fold. Every species is spread as evenly as its specimens allow."""
    random = np.random.default_rng(seed)
    groups = specimen_groups(photos, count, together)
    folds = np.empty(len(photos), np.int64)
    for species in map(np.array, by_species(photos)):
        names, sizes = np.unique(groups[species], return_counts=True)
        filled = random.random(count) / 2  # breaks ties differently for each species
        for largest in np.argsort(-sizes, kind="stable"):
            fold = filled.argmin()
            folds[species[groups[species] == names[largest]]] = fold
            filled[fold] += sizes[largest]
    return np.unique(folds, return_inverse=True)[1]


def by_species(photos: Sequence[Photo]) -> list[list[int]]:
    return list(grouped(range(len(photos)), lambda place: photos[place].species).values())
