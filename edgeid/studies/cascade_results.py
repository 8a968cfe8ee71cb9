"""Sums up a cascade study over its replications. `Results` is what `--json` prints."""

from collections.abc import Iterator, Sequence
from statistics import fmean, median_low

import msgspec
import numpy as np

from edgeid.model.recipe import Recipe
from edgeid.studies.cascade import SystemRuns
from edgeid.studies.design import BEST, Design, HeadKey, System
from edgeid.studies.replication import Costs, SystemRun
from edgeid.studies.splits import TEST, Census, StudySet
from edgeid.studies.statistics import Gain, Spread, frontier
from edgeid.training.thresholds import cheapest_of_the_best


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


class SystemPair(msgspec.Struct, frozen=True):
    """One system's accuracy and cost beside another's."""

    system: SystemFigures
    against: SystemFigures
    difference: Gain
    classification_share: float  # of `against`'s cost
    global_share: float


class Results(msgspec.Struct, frozen=True):
    """Everything that a cascade study found."""

    schema: int
    census: Census
    classifier: str
    systems: list[SystemFigures]  # at the largest scale
    sweep: list[SystemFigures]  # at every scale
    headline: list[SystemPair]  # against the system without any saving
    extractors: list[SystemPair]  # against the first feature set
    options: list[SystemPair]  # against the system with every saving
    frontier: list[SystemFigures]  # each more accurate than every cheaper one
    recommended: SystemFigures

    @property
    def sets(self) -> list[str]:
        return list(dict.fromkeys(row.features for row in self.systems))

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(row.method for row in self.systems))


def summarise(design: Design, pictures: StudySet, runs: SystemRuns) -> Results:
    rows = {system: _row(system, own) for system, own in runs.items()}

    def compare(system: System, against: System) -> SystemPair:
        ours, theirs = rows[system], rows[against]
        rights = ([run.right for run in runs[own]] for own in (system, against))
        return SystemPair(
            ours,
            theirs,
            Gain.of(next(rights), next(rights), len(pictures.labels)),
            ours.costs.classification / (theirs.costs.classification or 1),
            ours.costs.global_ops / (theirs.costs.global_ops or 1),
        )

    largest, first = design.at(design.scales[-1]), design.sets[0]
    main = [
        system
        for system in runs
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
        recommended=rows[_recommended(pictures, runs)],
    )


def recommended_recipe(design: Design, pictures: StudySet, runs: SystemRuns) -> Recipe:
    system = _recommended(pictures, runs)
    heads = [
        HeadKey(same[0].extractor, same[0].level, median_low(head.scale for head in same))
        for same in zip(*(run.heads for run in runs[system]), strict=True)
    ]
    return design.recipe(system, heads)


def prediction_rows(pictures: StudySet, runs: SystemRuns) -> Iterator[Sequence[object]]:
    yield (
        *("features", "method", "scale", "fusion", "thresholds", "replication"),
        *("file", "species", "predicted", "probability", "level"),
    )
    for system, own in runs.items():
        for replication, (parts, run) in enumerate(zip(pictures.parts, own, strict=True), 1):
            tested = np.flatnonzero(parts == TEST)
            answers = run.predicted, run.probability.tolist(), run.level.tolist()
            for place, predicted, probability, level in zip(tested, *answers, strict=True):
                yield (
                    *(system.features, *system[1:], replication, pictures.files[place]),
                    *(pictures.species[pictures.labels[place]], pictures.species[predicted]),
                    *(round(probability, 4), level),
                )


def _recommended(pictures: StudySet, runs: SystemRuns) -> System:
    """Return the best trade-off on validation pictures, among the systems of a fixed scale.

    One that picks its scale on those same pictures would win by that alone.
    """
    systems = [system for system in runs if not isinstance(system.scale, str)]
    accuracies = [fmean(run.fair_accuracy for run in runs[system]) for system in systems]
    prices = [fmean(run.validation_ops for run in runs[system]) for system in systems]
    return systems[cheapest_of_the_best(accuracies, prices, len(pictures.labels))]


def _row(system: System, runs: Sequence[SystemRun]) -> SystemFigures:
    accuracies = [float(run.right.mean()) for run in runs]
    costs = [run.costs for run in runs]
    return SystemFigures(
        features=system.features,
        method=system.method,
        scale=system.scale,
        fusion=system.fusion,
        thresholds=system.thresholds,
        scales=[[head.scale for head in run.heads] for run in runs],
        accuracy=Spread.of(accuracies),
        accuracies=accuracies,
        validation_accuracy=fmean(run.fair_accuracy for run in runs),
        exits=np.mean([run.exits for run in runs], axis=0).tolist(),
        costs=Costs(*np.mean([msgspec.structs.astuple(own) for own in costs], axis=0).tolist()),
        classification_deviation=Spread.of([own.classification for own in costs]).deviation,
        global_deviation=Spread.of([own.global_ops for own in costs]).deviation,
    )
