"""Judges two models on the same specimens, which neither of them was trained on."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence

import msgspec

from edgeid.files.stored import Stored
from edgeid.model.model import Model
from edgeid.names import plain
from edgeid.training.audit import FEWEST_PICTURES
from edgeid.training.folds import specimen_groups
from edgeid.training.photos import Photo

HELD_OUT_SHARE = 0.25


class Score(msgspec.Struct):
    """Counts of pictures. `right`, `wrong` and `unsure` add up to `pictures`."""

    pictures: int = 0
    right: int = 0
    wrong: int = 0
    unsure: int = 0
    best_guess_right: int = 0
    ms: float = 0.0  # in all


class Scores(msgspec.Struct, frozen=True):
    total: Score
    species: dict[str, Score]
    unknown: list[str]  # the species among those that the model was never taught


class Finding(msgspec.Struct, frozen=True):
    picture: str  # its id
    species: str
    message: str
    left_out: bool = False


class Comparison(Stored, frozen=True):
    old_sha256: str | None
    new_sha256: str
    old: Scores | None
    new: Scores
    old_rebuilt: bool  # it had seen the held-out pictures, so a copy was trained without them
    species: list[str]
    forgotten: list[str]
    pictures: int
    recipe: str
    enough: bool  # the pictures show that the target precision can be reached
    findings: list[Finding]


def hold_out(photos: Sequence[Photo], avoid: Collection[Photo] = ()) -> list[list[Photo]]:
    """Return whole specimens, about a quarter of each species, chosen by no model's results."""
    by_species: dict[str, dict[int, list[Photo]]] = defaultdict(lambda: defaultdict(list))
    for photo, group in zip(photos, specimen_groups(photos, 4).tolist(), strict=True):
        by_species[photo.species][group].append(photo)
    held = []
    for groups in by_species.values():
        total, taken = sum(map(len, groups.values())), 0
        for specimen in sorted(groups.values(), key=_lot):
            after = taken + len(specimen)
            leaves_enough = total - after >= max(FEWEST_PICTURES, total / 2)
            wanted = not taken or after <= total * HELD_OUT_SHARE
            if leaves_enough and wanted and not any(it in avoid for it in specimen):
                held.append(specimen)
                taken = after
    return held


def _lot(specimen: list[Photo]) -> bytes:
    first = specimen[0]
    name = f"{first.species}/{first.specimen or first.path.name}"
    return hashlib.sha256(name.encode(errors="replace")).digest()


def score(model: Model, photos: Sequence[Photo]) -> Scores:
    species, known = {it.species: Score() for it in photos}, set(map(plain, model.species))
    scores = Scores(Score(), species, [it for it in species if plain(it) not in known])
    for photo in photos:
        record = model.identify(photo.path)
        best = record.candidates[0].species if record.candidates else ""
        correct = plain(best) == plain(photo.species)
        named = record.status == "identified"
        for it in (scores.total, scores.species[photo.species]):
            it.pictures += 1
            it.right += named and correct
            it.wrong += named and not correct
            it.unsure += not named
            it.best_guess_right += correct
            it.ms = round(it.ms + record.cost.ms, 3)
    return scores
