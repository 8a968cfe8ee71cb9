"""Judges two models on the same specimens, which neither of them was trained on."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence

import msgspec

from edgeid.files.stored import Stored
from edgeid.model.model import Model
from edgeid.training.audit import FEWEST_PICTURES
from edgeid.training.evaluation_run import Outcome, run_model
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
    """One model's counts on the pictures that were held out."""

    total: Score
    species: dict[str, Score]
    unknown: list[str]  # the species among those that the model was never taught


class Doubt(msgspec.Struct, frozen=True):
    """A picture that training left out, or that looks like another species."""

    picture: str  # its id
    species: str
    message: str
    left_out: bool = False


class Comparison(Stored, frozen=True):
    """The result of a training, which a person sees before switching to the new model."""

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
    findings: list[Doubt]


def hold_out(photos: Sequence[Photo], avoid: Collection[Photo] = ()) -> list[list[Photo]]:
    """Return whole specimens, about a quarter of each species, chosen by no model's results."""
    by_species: dict[str, dict[int, list[Photo]]] = defaultdict(lambda: defaultdict(list))
    for photo, group in zip(photos, specimen_groups(photos, 4).tolist(), strict=True):
        by_species[photo.species][group].append(photo)
    held = []
    for groups in by_species.values():
        total, taken = sum(map(len, groups.values())), 0
        for specimen in sorted(groups.values(), key=_shuffled):
            after = taken + len(specimen)
            leaves_enough = total - after >= max(FEWEST_PICTURES, total / 2)
            wanted = not taken or after <= total * HELD_OUT_SHARE
            if leaves_enough and wanted and not any(photo in avoid for photo in specimen):
                held.append(specimen)
                taken = after
    return held


def _shuffled(specimen: list[Photo]) -> bytes:
    """Return a key that puts specimens in an order that is random, but always the same."""
    first = specimen[0]
    name = f"{first.species}/{first.specimen or first.path.name}"
    return hashlib.sha256(name.encode(errors="replace")).digest()


def score(model: Model, photos: Sequence[Photo]) -> Scores:
    """Count a model's answers for these pictures, in all and for each species."""
    outcomes = run_model(model, photos)
    by_species = defaultdict(list)
    for outcome in outcomes:
        by_species[outcome.photo.species].append(outcome)
    unknown = [species for species, own in by_species.items() if not own[0].known]
    return Scores(
        _score(outcomes), {name: _score(own) for name, own in by_species.items()}, unknown
    )


def _score(outcomes: Sequence[Outcome]) -> Score:
    named = [outcome.right for outcome in outcomes if outcome.named]
    return Score(
        pictures=len(outcomes),
        right=named.count(True),
        wrong=named.count(False),
        unsure=len(outcomes) - len(named),
        best_guess_right=sum(outcome.right for outcome in outcomes),
        ms=round(sum(outcome.record.cost.ms for outcome in outcomes), 3),
    )
