"""Judges two models on the same specimens, which neither of them was trained on."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Literal

import msgspec

from edgeid.files.atomic import Stored
from edgeid.training.evaluation_comparison import Difference
from edgeid.training.evaluation_figures import rate
from edgeid.training.evaluation_run import Outcome
from edgeid.training.grouping import FEWEST_PICTURES, grouped, specimen_groups
from edgeid.training.photos import Photo

HELD_OUT_SHARE = 0.25
ALIKE_WITHIN = 0.1  # of the pictures; chosen as the least difference that an operator would notice

Headline = Literal["better", "worse", "bolder", "warier", "alike", "too_few"]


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
    fingerprint: str = ""  # of the pictures that the new model was trained on, as in `Plan`
    difference: Difference | None = None
    outcome: Headline | None = None  # if the models share a species
    specimens: int = 0  # that were held out
    unsure_at_most: float | None = None  # the share of new specimens, with 95% confidence


def hold_out(photos: Sequence[Photo], avoid: Collection[Photo] = ()) -> list[Photo]:
    """Return about a quarter of each species, in whole specimens that no model's results chose."""
    by_species: dict[str, dict[int, list[Photo]]] = defaultdict(lambda: defaultdict(list))
    for photo, group in zip(photos, specimen_groups(photos, 4).tolist(), strict=True):
        by_species[photo.species][group].append(photo)
    held: list[Photo] = []
    for groups in by_species.values():
        total, taken = sum(map(len, groups.values())), 0
        for specimen in sorted(groups.values(), key=_shuffled):
            after = taken + len(specimen)
            leaves_enough = total - after >= max(FEWEST_PICTURES, total / 2)
            wanted = not taken or after <= total * HELD_OUT_SHARE
            if leaves_enough and wanted and not any(photo in avoid for photo in specimen):
                held += specimen
                taken = after
    return held


def _shuffled(specimen: list[Photo]) -> bytes:
    """Return a key that puts specimens in an order that is random, but always the same."""
    first = specimen[0]
    name = f"{first.species}/{first.specimen or first.path.name}"
    return hashlib.sha256(name.encode(errors="replace")).digest()


def headline(difference: Difference) -> Headline | None:
    """Weigh right, wrong and unsure answers into one finding. Only clear changes count."""
    right, wrong = difference.named_rightly, difference.named_wrongly
    if not right.pictures:
        return None
    more_right, more_wrong = (change.difference if change.clear else 0 for change in (right, wrong))
    if more_right * more_wrong > 0:
        return "bolder" if more_right > 0 else "warier"
    if more_right or more_wrong:
        return "better" if more_right > more_wrong else "worse"
    reach = max(abs(bound) for change in (right, wrong) for bound in (change.low, change.high))
    return "alike" if reach <= ALIKE_WITHIN else "too_few"


def unsure_at_most(total: Score, specimens: int) -> float | None:
    """Return the share that the test cannot rule out. Pictures of one specimen count as one."""
    return rate(total.unsure, total.pictures, specimens).high


def score(outcomes: Sequence[Outcome]) -> Scores:
    """Count a model's answers, in all and for each species."""
    by_species = grouped(outcomes, lambda outcome: outcome.photo.species)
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
