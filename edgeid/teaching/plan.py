"""What the taught pictures are good for: which species are ready, and what a model would forget."""

import hashlib
from collections import Counter
from collections.abc import Collection

import msgspec

from edgeid.model.model import Model
from edgeid.names import plain
from edgeid.teaching.library import Library, picture_id
from edgeid.training.grouping import (
    ENOUGH_PICTURES,
    ENOUGH_SPECIMENS,
    FEWEST_PICTURES,
    evenly,
    grouped,
)
from edgeid.training.photos import Photo

ASKED_PICTURES = 3  # of a renamed folder; the fewest that outvote one mislabelled picture


class Species(msgspec.Struct, frozen=True):
    """How far the teaching of one species has come."""

    name: str
    pictures: int
    specimens: int
    more_pictures: int  # still needed
    more_specimens: int
    known: bool  # the model in use was trained on some of these pictures
    included: bool  # in the next training
    cover: str | None  # a picture's id


class Plan(msgspec.Struct, frozen=True):
    """What the next training would learn and forget."""

    species: list[Species]
    forgotten: list[str]  # what the model in use knows, and the next one would not
    missing_pictures: int  # of those that the model in use was trained on
    new_pictures: int  # that the next training would add
    ready: bool
    fingerprint: str  # of the next training's pictures, each with its species and specimen


def plan_for(
    library: Library, model: Model | None, unusable: Collection[str] = ()
) -> tuple[Plan, list[Photo], list[Photo]]:
    """Return the plan, the pictures to train on, and those that the model was trained on.

    `unusable` are the ids of pictures that its training left out, which are thus not new.
    """
    photos = library.photos()
    by_species = grouped(photos, lambda photo: photo.species)
    filled = {plain(name) for name in by_species}
    by_species |= {name: [] for name in library.species() if plain(name) not in filled}
    hashes = {photo: library.sha256(photo.path) for photo in photos}
    seen = [photo for photo, sha256 in hashes.items() if model and model.trained_on(sha256)]
    learnt = {photo.species for photo in seen}
    species = [
        species_of(name, by_species[name], name in learnt) for name in sorted(by_species, key=plain)
    ]
    names = [taught.name for taught in species if taught.included]
    included = [photo for name in names for photo in by_species[name]]
    kept = set(map(plain, names))
    found = len({hashes[photo] for photo in seen if plain(photo.species) in kept})
    missing = max(sum(model.manifest.pictures) - found, 0) if model else 0
    # With every picture still here, a name that has gone was only changed.
    old_names = library.present_names(model.species if model and missing else ())
    lost = [name for name, now in old_names.items() if plain(now or name) not in kept]
    if model and lost:
        still_here = _renamed_by_hand(model, [photo for photo in seen if photo.species in names])
        lost = [name for name in lost if name not in still_here]
    unseen = set(included) - set(seen)
    filed = [(photo.species, photo.specimen or "", hashes[photo]) for photo in included]
    plan = Plan(
        species=species,
        forgotten=lost,
        missing_pictures=missing,
        new_pictures=sum(picture_id(photo.path) not in unusable for photo in unseen),
        ready=len(kept) >= 2,
        fingerprint=hashlib.sha256(ascii(sorted(filed)).encode()).hexdigest(),
    )
    return plan, included, seen


def _renamed_by_hand(model: Model, seen: list[Photo]) -> set[str]:
    """Return the model's species whose training pictures are now in a folder of another name.

    A model keeps no picture's label, but it recognises the pictures that it was trained on.
    """
    known, found = set(map(plain, model.species)), set[str]()
    strange = [photo for photo in seen if plain(photo.species) not in known]
    for own in grouped(strange, lambda photo: photo.species).values():
        records = [model.identify(photo.path) for photo in evenly(own, ASKED_PICTURES)]
        votes = Counter(record.candidates[0].species for record in records if record.candidates)
        found.update(name for name, _ in votes.most_common(1))
    return found


def species_of(name: str, photos: list[Photo], known: bool = False) -> Species:
    # A picture outside any specimen's folder can only be taken for a specimen of its own.
    specimens = len({photo.specimen or photo.path for photo in photos})
    more_pictures = max(ENOUGH_PICTURES - len(photos), 0)
    more_specimens = max(ENOUGH_SPECIMENS - specimens, 0)
    enough = not (more_pictures or more_specimens)
    return Species(
        name=name,
        pictures=len(photos),
        specimens=specimens,
        more_pictures=more_pictures,
        more_specimens=more_specimens,
        known=known,
        included=enough or (known and len(photos) >= FEWEST_PICTURES),
        cover=picture_id(photos[0].path) if photos else None,
    )
