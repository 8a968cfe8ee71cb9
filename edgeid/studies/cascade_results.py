"""Sums up a cascade study over its replications. `Results` is what `--json` prints."""

from collections.abc import Iterator, Sequence
from statistics import fmean, median_low

import msgspec
import numpy as np

from edgeid.model.recipe import Recipe
from edgeid.studies.cascade import SystemRuns
from edgeid.studies.design import BEST, Design, HeadKey, System
from edgeid.studies.pictures import Census, StudySet
from edgeid.studies.replication import Costs, SystemRun, mean_costs
from edgeid.studies.splits import TEST
from edgeid.studies.statistics import (
    Difference,
    Spread,
    cheapest_of_the_best,
    frontier,
    paired_difference,
    spread,
)


class SystemFigures(msgspec.Struct, frozen=True):
    """One system's figures over all replications. Costs are for a mean test picture."""

    features: str
    method: str
    scale: float | str
    fusion: str
    thresholds: str
    scales: list[list[float]]  # in each replication, those of its heads, level by level
    accuracy: Spread
    accuracies: list[float]
    validation_accuracy: float
    exits: list[float]
    costs: Costs
    classification_deviation: float | None
    global_deviation: float | None


class Comparison(msgspec.Struct, frozen=True):
    """One system's accuracy and cost beside another's."""

    system: SystemFigures
    against: SystemFigures
    difference: Difference
    classification_share: float  # of `against`'s cost
    global_share: float


class Results(msgspec.Struct, frozen=True):
    """Everything that a cascade study found."""

    schema: int
    census: Census
    classifier: str
    systems: list[SystemFigures]  # at the largest scale
    sweep: list[SystemFigures]  # at every scale
    headline: list[Comparison]  # against the system without any saving
    extractors: list[Comparison]  # against the first feature set
    options: list[Comparison]  # against the system with every saving
    frontier: list[SystemFigures]  # each more accurate than every cheaper one
    recommended: SystemFigures


def summarise(design: Design, pictures: StudySet, outcomes: SystemRuns) -> Results:
    rows = {system: _row(system, own) for system, own in outcomes.items()}

    def compare(system: System, against: System) -> Comparison:
        ours, theirs = rows[system], rows[against]
        rights = ([outcome.right for outcome in outcomes[own]] for own in (system, against))
        return Comparison(
            ours,
            theirs,
            paired_difference(next(rights), next(rights), len(pictures.labels)),
            ours.costs.classification / (theirs.costs.classification or 1),
            ours.costs.global_ops / (theirs.costs.global_ops or 1),
        )

    largest, first = design.at(design.scales[-1]), design.sets[0]
    main = [
        system
        for system in outcomes
        if system.extractors == design.sets[-1]
        and system.scale in (design.scales[-1], BEST)
        and system not in design.options
    ]
    sweep = [rows[system] for scale in design.scales for system in design.at(scale)]
    best = frontier([row.accuracy.mean for row in sweep], [row.costs.global_ops for row in sweep])
    return Results(
        schema=1,
        census=pictures.census,
        classifier=design.classifier.name,
        systems=[rows[system] for system in largest],
        sweep=sweep,
        headline=[compare(system, design.reference) for system in main],
        extractors=[
            compare(system, system._replace(extractors=first))
            for system in largest
            if system.extractors != first
        ],
        options=[compare(system, design.headline) for system in design.options],
        frontier=[sweep[place] for place in best],
        recommended=rows[_recommended(pictures, outcomes)],
    )


def recommended_recipe(design: Design, pictures: StudySet, outcomes: SystemRuns) -> Recipe:
    system = _recommended(pictures, outcomes)
    heads = [
        HeadKey(same[0].extractor, same[0].level, median_low(head.scale for head in same))
        for same in zip(*(outcome.heads for outcome in outcomes[system]), strict=True)
    ]
    return design.recipe(system, heads)


def prediction_rows(pictures: StudySet, outcomes: SystemRuns) -> Iterator[Sequence[object]]:
    yield (
        *("features", "method", "scale", "fusion", "thresholds", "replication"),
        *("file", "species", "predicted", "probability", "level"),
    )
    for system, own in outcomes.items():
        for replication, (parts, outcome) in enumerate(zip(pictures.parts, own, strict=True), 1):
            tested = np.flatnonzero(parts == TEST)
            answers = outcome.predicted, outcome.probability.tolist(), outcome.level.tolist()
            for place, predicted, probability, level in zip(tested, *answers, strict=True):
                yield (
                    *(system.features, *system[1:], replication, pictures.files[place]),
                    *(pictures.species[pictures.labels[place]], pictures.species[predicted]),
                    *(round(probability, 4), level),
                )


def _recommended(pictures: StudySet, outcomes: SystemRuns) -> System:
    """Return the best trade-off on validation pictures, among the systems of a fixed scale.

    One that picks its scale on those same pictures would win by that alone.
    """
    systems = [system for system in outcomes if not isinstance(system.scale, str)]
    accuracies = [
        fmean(outcome.fair_accuracy for outcome in outcomes[system]) for system in systems
    ]
    prices = [fmean(outcome.validation_ops for outcome in outcomes[system]) for system in systems]
    return systems[cheapest_of_the_best(accuracies, prices, len(pictures.labels))]


def _row(system: System, outcomes: Sequence[SystemRun]) -> SystemFigures:
    accuracies = [float(outcome.right.mean()) for outcome in outcomes]
    costs = [outcome.costs for outcome in outcomes]
    return SystemFigures(
        features=system.features,
        method=system.method,
        scale=system.scale,
        fusion=system.fusion,
        thresholds=system.thresholds,
        scales=[[head.scale for head in outcome.heads] for outcome in outcomes],
        accuracy=spread(accuracies),
        accuracies=accuracies,
        validation_accuracy=fmean(outcome.fair_accuracy for outcome in outcomes),
        exits=np.mean([outcome.exits for outcome in outcomes], axis=0).tolist(),
        costs=mean_costs(costs),
        classification_deviation=spread([own.classification for own in costs]).deviation,
        global_deviation=spread([own.global_ops for own in costs]).deviation,
    )
