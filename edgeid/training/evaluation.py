"""Sums up what a model said of labelled pictures."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import compress, pairwise
from typing import get_args

import numpy as np

from edgeid.model.model import Model
from edgeid.model.verdict import with_declaration
from edgeid.record import Declaration
from edgeid.training import evaluation_figures as figures
from edgeid.training.evaluation_figures import Evaluation, Rate, rate
from edgeid.training.evaluation_run import Outcome, run_model
from edgeid.training.grouping import grouped
from edgeid.training.jobs import Progress, silent
from edgeid.training.photos import Photo

WORST = 12
SLIP = 0.92  # how alike two names are when one is the other mistyped
BAND_EDGES = (0.0, 0.5, 0.7, 0.9, 0.97, 0.99, 1.0)


def evaluate(model: Model, photos: Sequence[Photo], progress: Progress = silent) -> Evaluation:
    return sum_up(model, run_model(model, photos, progress=progress))


def sum_up(model: Model, outcomes: Sequence[Outcome]) -> Evaluation:
    read = [outcome for outcome in outcomes if outcome.record.status != "error"]
    known = [outcome for outcome in read if outcome.known]
    unknown = [outcome for outcome in read if not outcome.known]
    unseen = [outcome for outcome in read if not model.trained_on(outcome.record.sha256 or "0")]
    species = _species(model, known)
    look_alikes = {row.species: row.look_alike for row in species}
    genera = model.manifest.genera
    with_genus = [outcome for outcome in known if outcome.record.genus]
    reasons = Counter(str(outcome.record.reason) for outcome in known if not outcome.named)
    errors = [outcome.record for outcome in outcomes if outcome.record.status == "error"]
    return Evaluation(
        model=model.name,
        model_sha256=model.sha256,
        pictures=len(outcomes),
        top1=_top1(known),
        top5=_share(known, _in_shortlist),
        coverage=_coverage(known),
        precision=_precision(known),
        precision_with_unknown=_precision(read),
        genus_precision=_share(with_genus, lambda one: one.record.genus == genera.get(one.species)),
        trained_on=len(read) - len(unseen),
        top1_not_trained_on=_top1(outcome for outcome in unseen if outcome.known),
        not_named=dict(reasons.most_common()),
        cost=_spent(read),
        levels=_levels(len(model.levels), known),
        calibration=_calibration(known),
        species=species,
        confusions=_confusions(known),
        unknown_named=_coverage(unknown),
        unknown_species=_unknown_species(model, unknown),
        declarations=figures.Declarations(
            _answers(model, known, lambda outcome: outcome.species),
            _answers(model, known, lambda outcome: look_alikes[outcome.species]),
        ),
        specimens=_specimens(model, known),
        worst_mistakes=[_mistake(outcome) for outcome in worst_mistakes(outcomes)],
        sheets=[outcome.record.path for outcome in read if outcome.several],
        errors=[figures.Unreadable(bad.path, bad.page, bad.reason, bad.message) for bad in errors],
    )


def worst_mistakes(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Return the wrong names first, and then the most confident wrong candidates."""
    wrong = [outcome for outcome in outcomes if outcome.first and not outcome.right]
    wrong.sort(key=lambda outcome: (not outcome.named, not outcome.known, -outcome.probability))
    return [outcome for outcome in wrong if outcome.known or outcome.named][:WORST]


def _in_shortlist(outcome: Outcome) -> bool:
    return any(candidate.species == outcome.species for candidate in outcome.record.candidates)


def _share(outcomes: Iterable[Outcome], holds: Callable[[Outcome], bool]) -> Rate:
    """Return how often something holds. Pictures of a specimen count for less as they agree."""
    specimens = grouped(outcomes, lambda outcome: outcome.specimen).values()
    counts = np.array([sum(map(holds, own)) for own in specimens], int)
    sizes = np.array([len(own) for own in specimens], int)
    count, of = int(counts.sum()), int(sizes.sum())
    if count in (0, of):  # all agree, which shows nothing of how far they are independent
        return rate(count, of, len(sizes))
    # So many independent pictures would scatter as much as the specimens do: Kish's design effect.
    scatter = np.square(counts - sizes * count / of).sum()
    independent = count * (of - count) / scatter if scatter else of
    return rate(count, of, float(np.clip(independent, len(sizes), of)))


def _top1(outcomes: Iterable[Outcome]) -> Rate:
    return _share(outcomes, lambda outcome: outcome.right)


def _coverage(outcomes: Iterable[Outcome]) -> Rate:
    return _share(outcomes, lambda outcome: outcome.named)


def _precision(outcomes: Iterable[Outcome]) -> Rate:
    return _top1(outcome for outcome in outcomes if outcome.named)


def _spent(outcomes: Sequence[Outcome]) -> figures.Spent:
    costs, count = [outcome.record.cost for outcome in outcomes], max(len(outcomes), 1)
    return figures.Spent(
        round(sum(cost.feature_ops for cost in costs) / count),
        round(sum(cost.classifier_ops for cost in costs) / count),
        round(sum(cost.ms for cost in costs) / count, 3),
    )


def _levels(count: int, known: Sequence[Outcome]) -> list[figures.LevelFigures]:
    left = grouped(known, lambda outcome: outcome.record.level)
    judged = sum(outcome.record.level is not None for outcome in known)
    return [
        figures.LevelFigures(
            level, rate(len(left[level]), judged), _top1(left[level]), _spent(left[level])
        )
        for level in range(1, count + 1)
    ]


def _calibration(known: Sequence[Outcome]) -> figures.Calibration:
    judged = [outcome for outcome in known if outcome.first]
    stated = np.array([outcome.probability for outcome in judged])
    right = np.array([outcome.right for outcome in judged], bool)
    places = np.digitize(stated, BAND_EDGES[1:-1])
    bands, gap = [], 0.0
    for place, (start, end) in enumerate(pairwise(BAND_EDGES)):
        if (inside := places == place).any():
            mean = round(float(stated[inside].mean()), 4)
            bands.append(figures.Band(start, end, mean, _top1(compress(judged, inside))))
            gap += abs(float(stated[inside].sum() - right[inside].sum()))
    return figures.Calibration(round(gap / len(judged), 4) if judged else None, bands)


def _species(model: Model, known: Sequence[Outcome]) -> list[figures.SpeciesFigures]:
    by_first = grouped(known, lambda outcome: outcome.first)
    return [
        figures.SpeciesFigures(
            name, _top1(its), _coverage(its), _precision(by_first[name]), _look_alike(model, its)
        )
        for name, its in sorted(grouped(known, lambda outcome: outcome.species).items())
    ]


def _look_alike(model: Model, own: Sequence[Outcome]) -> str | None:
    opinions = [outcome.probabilities for outcome in own if outcome.probabilities is not None]
    if not opinions:
        return None
    taken = np.sum(opinions, axis=0)
    taken[model.species.index(own[0].species)] = -1
    return model.species[int(taken.argmax())]


def _unknown_species(model: Model, unknown: Sequence[Outcome]) -> list[figures.UnknownSpecies]:
    return [
        figures.UnknownSpecies(
            name,
            _coverage(its),
            dict(Counter(str(outcome.first) for outcome in its if outcome.named).most_common()),
            next(iter(difflib.get_close_matches(name, model.species, 1, SLIP)), None),
        )
        for name, its in grouped(unknown, lambda outcome: outcome.species).items()
    ]


def _confusions(known: Sequence[Outcome]) -> list[figures.Confusion]:
    wrong = (outcome for outcome in known if outcome.first and not outcome.right)
    pairs = grouped(wrong, lambda outcome: (outcome.species, str(outcome.first))).items()
    confusions = [figures.Confusion(*pair, len(its), _coverage(its).count) for pair, its in pairs]
    return sorted(confusions, key=lambda pair: (-pair.pictures, -pair.identified, pair.species))


def _answers(
    model: Model, known: Sequence[Outcome], declare: Callable[[Outcome], str | None]
) -> figures.Answers:
    counts = Counter(
        with_declaration(outcome.record, name, model.manifest).declaration
        if (name := declare(outcome))
        else "cannot_tell"
        for outcome in known
    )
    return figures.Answers(*(rate(counts[answer], len(known)) for answer in get_args(Declaration)))


def _specimens(model: Model, known: Sequence[Outcome]) -> figures.Specimens | None:
    named = (outcome for outcome in known if outcome.photo.specimen)
    groups = grouped(named, lambda outcome: (outcome.species, outcome.photo.specimen)).values()
    if all(len(its) == 1 for its in groups):
        return None
    fused = [its[0]._replace(record=model.fuse([one.record for one in its])) for its in groups]
    return figures.Specimens(_top1(fused), _coverage(fused), _precision(fused))


def _mistake(outcome: Outcome) -> figures.Mistake:
    record, first = outcome.record, outcome.record.candidates[0]
    return figures.Mistake(
        record.path, record.page, outcome.species, first.species, first.probability, record.status
    )
