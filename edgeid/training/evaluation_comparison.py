"""Compares what two models said of the same pictures. `evaluate` and Teach both use it."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from edgeid.model.model import Model
from edgeid.training.evaluation import sum_up
from edgeid.training.evaluation_figures import SCHEMA, Evaluation, Figures
from edgeid.training.evaluation_run import Outcome, run_model
from edgeid.training.grouping import grouped
from edgeid.training.jobs import Progress, silent
from edgeid.training.photos import Photo

Pair = tuple[Outcome, Outcome]  # the old model's and the new one's, for one picture


class Change(Figures, frozen=True):
    """For how many of some pictures a thing is true, under the old model and under the new."""

    pictures: int
    old: int
    new: int
    gained: int  # the pictures for which it is true only under the new model
    lost: int
    difference: float  # new less old, as a share of the pictures
    low: float  # of the difference's 95% interval
    high: float
    clear: bool  # the interval leaves out 0


class SpeciesChange(Figures, frozen=True):
    """A species whose count of right first candidates, right names or wrong names changed."""

    species: str
    top1: Change
    named_rightly: Change
    named_wrongly: Change


class Difference(Figures, frozen=True):
    """How two models differ. Unless a name says otherwise, on the species that both know."""

    top1: Change
    named_rightly: Change
    named_wrongly: Change
    unknown_named: Change  # on the species that neither knows
    species: list[SpeciesChange]  # the greatest loss first
    only_old: list[str]  # the pictures' species that the old model knows and the new does not
    only_new: list[str]


class TwoEvaluations(Figures, frozen=True, kw_only=True):
    """What `evaluate --json` prints for two models."""

    schema: int = SCHEMA
    old: Evaluation
    new: Evaluation
    difference: Difference


def compare_models(
    old: Model, new: Model, photos: Sequence[Photo], progress: Progress = silent
) -> TwoEvaluations:
    before, after = (run_model(model, photos, progress=progress) for model in (old, new))
    return TwoEvaluations(
        old=sum_up(old, before), new=sum_up(new, after), difference=compare(before, after)
    )


def compare(old: Sequence[Outcome], new: Sequence[Outcome]) -> Difference:
    """Pair two results of `run_model` on the same photos. An error in either drops the pair."""
    pages = {(outcome.photo, outcome.record.page): outcome for outcome in old}
    pairs = [
        (before, after)
        for after in new
        if (before := pages.get((after.photo, after.record.page)))
        and "error" not in (before.record.status, after.record.status)
    ]

    def known(by_old: bool, by_new: bool) -> list[Pair]:
        return [pair for pair in pairs if (pair[0].known, pair[1].known) == (by_old, by_new)]

    shared = known(True, True)
    changed = []
    for species, own in sorted(grouped(shared, lambda pair: pair[1].species).items()):
        changes = _changes(own)
        if any(change.difference for change in changes):
            changed.append(SpeciesChange(species, *changes))
    changed.sort(key=lambda one: (one.top1.difference, one.named_rightly.difference))
    return Difference(
        *_changes(shared),
        unknown_named=_change(known(False, False), lambda outcome: outcome.named),
        species=changed,
        only_old=sorted({before.species for before, _ in known(True, False)}),
        only_new=sorted({after.species for _, after in known(False, True)}),
    )


def paired_interval(gains: Sequence[int], sizes: Sequence[int]) -> tuple[float, float]:
    """Return the 95% interval of a difference, given each specimen's net gain and its pictures.

    Pictures of one specimen tend to agree, so the specimens are the independent units. As in Bonett
    and Price's interval, one unit that is won and one that is lost are added, which keeps a few
    agreeing pictures from looking like proof.
    """
    from scipy.special import stdtrit

    if not sizes:
        return -1.0, 1.0
    usual = sum(sizes) / len(sizes)
    won, counts = np.array([*gains, usual, -usual]), np.array([*sizes, usual, usual])
    centre = won.sum() / counts.sum()
    error = math.sqrt(np.square(won - centre * counts).sum()) / counts.sum()
    reach = stdtrit(len(counts) - 1, 0.975) * error
    return round(max(float(centre - reach), -1.0), 4), round(min(float(centre + reach), 1.0), 4)


def _changes(pairs: Sequence[Pair]) -> tuple[Change, Change, Change]:
    return (
        _change(pairs, lambda outcome: outcome.right),
        _change(pairs, lambda outcome: outcome.named and outcome.right),
        _change(pairs, lambda outcome: outcome.named and not outcome.right),
    )


def _change(pairs: Sequence[Pair], holds: Callable[[Outcome], bool]) -> Change:
    specimens = defaultdict(list)
    for before, after in pairs:
        specimens[after.specimen].append(holds(after) - holds(before))
    steps = [step for own in specimens.values() for step in own]
    old, gained, lost = sum(holds(before) for before, _ in pairs), steps.count(1), steps.count(-1)
    low, high = paired_interval([*map(sum, specimens.values())], [*map(len, specimens.values())])
    difference = (gained - lost) / max(len(pairs), 1)
    clear = low > 0 or high < 0
    return Change(len(pairs), old, old + gained - lost, gained, lost, difference, low, high, clear)
