"""Sums up what a model said of labelled pictures."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import pairwise
from typing import TypeVar, get_args

import numpy as np

from edgeid.model.model import Model
from edgeid.model.verdict import with_declaration
from edgeid.record import Declaration
from edgeid.training import evaluation_figures as figures
from edgeid.training.evaluation_figures import Evaluation, Rate, rate
from edgeid.training.evaluation_run import Outcome, run_model
from edgeid.training.photos import Photo
from edgeid.training.progress import Progress, silent

WORST = 12
SLIP = 0.92  # how alike two names are when one is the other mistyped
BAND_EDGES = (0.0, 0.5, 0.7, 0.9, 0.97, 0.99, 1.0)

Key = TypeVar("Key", bound=Hashable)


def evaluate(model: Model, photos: Sequence[Photo], progress: Progress = silent) -> Evaluation:
    return sum_up(model, run_model(model, photos, progress=progress))


def sum_up(model: Model, outcomes: Sequence[Outcome]) -> Evaluation:
    read = [it for it in outcomes if it.record.status != "error"]
    known = [it for it in read if it.known]
    unknown = [it for it in read if not it.known]
    unseen = [it for it in read if not model.trained_on(it.record.sha256 or "0")]
    species = _species(model, known)
    look_alikes = {it.species: it.look_alike for it in species}
    genera = model.manifest.genera
    return Evaluation(
        model=model.name,
        model_sha256=model.sha256,
        pictures=len(outcomes),
        top1=_top1(known),
        top5=_share(any(c.species == it.species for c in it.record.candidates) for it in known),
        coverage=_coverage(known),
        precision=_precision(known),
        precision_with_unknown=_precision(read),
        genus_precision=_share(
            it.record.genus == genera.get(it.species) for it in known if it.record.genus
        ),
        trained_on=len(read) - len(unseen),
        top1_not_trained_on=_top1(it for it in unseen if it.known),
        not_named=dict(
            Counter(str(it.record.reason) for it in known if not it.named).most_common()
        ),
        cost=_spent(read),
        levels=_levels(len(model.levels), known),
        calibration=_calibration(known),
        species=species,
        confusions=_confusions(known),
        unknown_named=_coverage(unknown),
        unknown_species=_unknown_species(model, unknown),
        declarations=figures.Declarations(
            _answers(model, known, lambda it: it.species),
            _answers(model, known, lambda it: look_alikes[it.species]),
        ),
        specimens=_specimens(model, known),
        worst_mistakes=[_mistake(it) for it in worst_mistakes(outcomes)],
        errors=[
            figures.Unreadable(it.record.path, it.record.page, it.record.reason, it.record.message)
            for it in outcomes
            if it.record.status == "error"
        ],
    )


def worst_mistakes(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Return the wrong names first, and then the most confident wrong candidates."""
    wrong = [it for it in outcomes if it.first and not it.right and (it.known or it.named)]
    wrong.sort(key=lambda it: (not it.named, not it.known, -it.record.candidates[0].probability))
    return wrong[:WORST]


def _share(flags: Iterable[bool]) -> Rate:
    counts = Counter(flags)
    return rate(counts[True], counts.total())


def _top1(outcomes: Iterable[Outcome]) -> Rate:
    return _share(it.right for it in outcomes)


def _coverage(outcomes: Iterable[Outcome]) -> Rate:
    return _share(it.named for it in outcomes)


def _precision(outcomes: Iterable[Outcome]) -> Rate:
    return _top1(it for it in outcomes if it.named)


def _grouped(
    outcomes: Iterable[Outcome], key: Callable[[Outcome], Key]
) -> dict[Key, list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[key(outcome)].append(outcome)
    return groups


def _spent(outcomes: Sequence[Outcome]) -> figures.Spent:
    costs, count = [it.record.cost for it in outcomes], max(len(outcomes), 1)
    return figures.Spent(
        round(sum(it.feature_ops for it in costs) / count),
        round(sum(it.classifier_ops for it in costs) / count),
        round(sum(it.ms for it in costs) / count, 3),
    )


def _levels(count: int, known: Sequence[Outcome]) -> list[figures.LevelFigures]:
    left = _grouped(known, lambda it: it.record.level)
    judged = sum(it.record.level is not None for it in known)
    return [
        figures.LevelFigures(
            level, rate(len(left[level]), judged), _top1(left[level]), _spent(left[level])
        )
        for level in range(1, count + 1)
    ]


def _calibration(known: Sequence[Outcome]) -> figures.Calibration:
    judged = [it for it in known if it.first]
    stated = np.array([it.record.candidates[0].probability for it in judged])
    right = np.array([it.right for it in judged], bool)
    places = np.digitize(stated, BAND_EDGES[1:-1])
    bands, gap = [], 0.0
    for place, (start, end) in enumerate(pairwise(BAND_EDGES)):
        if (inside := places == place).any():
            mean = round(float(stated[inside].mean()), 4)
            bands.append(figures.Band(start, end, mean, _share(right[inside].tolist())))
            gap += abs(float(stated[inside].sum() - right[inside].sum()))
    return figures.Calibration(round(gap / len(judged), 4) if judged else None, bands)


def _species(model: Model, known: Sequence[Outcome]) -> list[figures.SpeciesFigures]:
    by_first = _grouped(known, lambda it: it.first)
    return [
        figures.SpeciesFigures(
            name, _top1(its), _coverage(its), _precision(by_first[name]), _look_alike(model, its)
        )
        for name, its in sorted(_grouped(known, lambda it: it.species).items())
    ]


def _look_alike(model: Model, of_one_species: Sequence[Outcome]) -> str | None:
    opinions = [it.probabilities for it in of_one_species if it.probabilities is not None]
    if not opinions:
        return None
    taken = np.sum(opinions, axis=0)
    taken[model.species.index(of_one_species[0].species)] = -1
    return model.species[int(taken.argmax())]


def _unknown_species(model: Model, unknown: Sequence[Outcome]) -> list[figures.UnknownSpecies]:
    return [
        figures.UnknownSpecies(
            name,
            _coverage(its),
            dict(Counter(str(it.first) for it in its if it.named).most_common()),
            next(iter(difflib.get_close_matches(name, model.species, 1, SLIP)), None),
        )
        for name, its in _grouped(unknown, lambda it: it.species).items()
    ]


def _confusions(known: Sequence[Outcome]) -> list[figures.Confusion]:
    wrong = (it for it in known if it.first and not it.right)
    confusions = [
        figures.Confusion(species, taken_for, len(its), _coverage(its).count)
        for (species, taken_for), its in _grouped(
            wrong, lambda it: (it.species, str(it.first))
        ).items()
    ]
    return sorted(confusions, key=lambda it: (-it.pictures, -it.identified, it.species))


def _answers(
    model: Model, known: Sequence[Outcome], declare: Callable[[Outcome], str | None]
) -> figures.Answers:
    counts = Counter(
        with_declaration(it.record, name, model.manifest).declaration
        if (name := declare(it))
        else "cannot_tell"
        for it in known
    )
    return figures.Answers(**{it: rate(counts[it], len(known)) for it in get_args(Declaration)})


def _specimens(model: Model, known: Sequence[Outcome]) -> figures.Specimens | None:
    groups = _grouped(
        (it for it in known if it.photo.specimen), lambda it: (it.species, it.photo.specimen)
    ).values()
    if all(len(its) == 1 for its in groups):
        return None
    fused = [its[0]._replace(record=model.fuse([it.record for it in its])) for its in groups]
    return figures.Specimens(_top1(fused), _coverage(fused), _precision(fused))


def _mistake(outcome: Outcome) -> figures.Mistake:
    record, first = outcome.record, outcome.record.candidates[0]
    return figures.Mistake(
        record.path, record.page, outcome.species, first.species, first.probability, record.status
    )
