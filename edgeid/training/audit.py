"""What training noticed about the pictures: duplicates, likely wrong labels, thin species."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from edgeid.errors import PhotosError
from edgeid.imaging.arrays import Floats, Ints
from edgeid.training.features import Table
from edgeid.training.photos import Photo

FEWEST_PICTURES = 3
ENOUGH_PICTURES = 8
ENOUGH_SPECIMENS = 3
# Two sketches of one picture differ by less, in grey levels and as a share of their contrast.
ALIKE_LEVELS, ALIKE_SHARE = 1.5, 0.15


class Suspect(NamedTuple):
    photo: Photo
    looks_like: str
    probability: float


class Thin(NamedTuple):
    species: str
    pictures: int
    specimens: int | None  # None where nothing names them
    accuracy: float


def check_counts(photos: Sequence[Photo], skipped: Sequence[tuple[Photo, str]] = ()) -> list[str]:
    """Return the species in order, or refuse a set that cannot be trained on."""
    counts = Counter(photo.species for photo in photos)
    counts.update({photo.species: 0 for photo, _ in skipped})
    lost = [(photo, why) for photo, why in skipped if counts[photo.species] < FEWEST_PICTURES]
    counted = "usable " if lost else ""
    example = f" ({lost[0][0].path} was skipped: {lost[0][1].rstrip('.')})" if lost else ""
    if len(counts) < 2:
        found = f"only {next(iter(counts))!r} has" if counts else "none has"
        raise PhotosError(
            f"Training needs two species or more, but {found} {counted}pictures; "
            "give it a folder that holds one folder for each species."
        )
    if few := [f"{name!r} has {n}" for name, n in sorted(counts.items()) if n < FEWEST_PICTURES]:
        more = f" and {len(few) - 5} more species have too few" if len(few) > 5 else ""
        raise PhotosError(
            f"A species needs {FEWEST_PICTURES} {counted}pictures or more, but "
            f"{', '.join(few[:5])}{more}{example}; add pictures or leave the species out."
        )
    return sorted(counts)


def exact_copies(table: Table) -> dict[int, str]:
    """Return the pictures to leave out, by place, each with the cause."""
    same = defaultdict(list)
    for place, sample in enumerate(table.samples):
        same[sample.sha256].append(place)
    left_out = {}
    for first, *others in same.values():
        for other in others:
            left_out[other] = f"It is a copy of {table.photos[first].path}."
            if table.photos[other].species != table.photos[first].species:
                left_out[first] = (
                    f"It is also filed as another species: {table.photos[other].path}."
                )
    return left_out


def near_copies(table: Table) -> list[tuple[Photo, Photo]]:
    """Return pairs that are one picture saved twice: resized, say, or at another quality."""
    sketches = np.array([sample.sketch.ravel() for sample in table.samples], np.float32)
    sketches -= sketches.mean(axis=1, keepdims=True)
    # A tree is quick in few dimensions only, so it searches the main axes and the rest confirm.
    points = sketches @ np.linalg.eigh(sketches.T @ sketches)[1][:, -12:]
    nearest = KDTree(points).query(points, k=2)[1]
    pairs = np.unique(np.sort(nearest, axis=1), axis=0)
    gaps = (sketches[pairs[:, 0]] - sketches[pairs[:, 1]]).std(axis=1)
    alike = (gaps < ALIKE_LEVELS) & (gaps < ALIKE_SHARE * sketches[pairs[:, 0]].std(axis=1))
    return [(table.photos[first], table.photos[second]) for first, second in pairs[alike]]


def suspects(
    photos: Sequence[Photo], species: Sequence[str], labels: Ints, probabilities: Floats
) -> list[Suspect]:
    """Return the pictures that were confidently taken for another species, the surest first."""
    own, best = probabilities[np.arange(len(labels)), labels], probabilities.max(axis=1)
    doubted = np.flatnonzero((own < 0.02) & (best > 0.8))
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
        if len(own) < ENOUGH_PICTURES or 0 < len(named) < ENOUGH_SPECIMENS or thin.accuracy < 0.8:
            found.append(thin)
    return sorted(found, key=lambda thin: thin.accuracy)
