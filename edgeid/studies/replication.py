"""One replication of the cascade study: fit every head, then put the systems together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from edgeid.imaging.arrays import Flags, Floats, Ints
from edgeid.model.fusion import fuse
from edgeid.model.recipe import Fusion
from edgeid.plugin.classifier import Settings
from edgeid.record import cost_clock
from edgeid.studies.costs import Costs, HeadCost, system_costs
from edgeid.studies.design import BEST, EACH, LEVELS, Design, Head, System
from edgeid.studies.splits import TEST, TRAIN, VALIDATION
from edgeid.studies.statistics import cheapest_of_the_best
from edgeid.training.heads import Learner
from edgeid.training.thresholds import choose_thresholds, exit_levels


class Opinions(NamedTuple):
    """`[pictures, patches, species]` each."""

    validation: Floats  # from a classifier of the training pictures
    test: Floats  # from one of the training and validation pictures together
    settings: Settings
    row_ops: int
    ms: float  # for a picture's patches


class Outcome(NamedTuple):
    """What a system made of one replication. The arrays run over its test pictures."""

    heads: list[Head]
    validation_accuracy: float
    validation_ops: float
    fair_accuracy: float  # on validation pictures, each with thresholds that others gave
    predicted: Ints
    probability: Floats
    level: Ints
    right: Flags
    exits: Floats  # the share that left at each level
    costs: Costs


def fit_head(learner: Learner, parts: Ints, settings: Settings | None) -> Opinions:
    """Without `settings`, they are searched for with the validation pictures held out."""
    final = learner.fit(settings, parts != TEST)
    trial = learner.fit(final.settings, parts == TRAIN)
    validation = learner.opinions(trial, learner.rows[parts == VALIDATION])
    started = cost_clock()
    test = learner.opinions(final, learner.rows[parts == TEST])
    ms = 1000 * (cost_clock() - started) / len(test)
    return Opinions(validation, test, final.settings, final.operations, ms)


@dataclass(frozen=True)
class Replication:
    design: Design
    opinions: Mapping[Head, Opinions]
    costs: Mapping[Head, HeadCost]
    opening_ms: Mapping[float, float]  # by scale
    validation_labels: Ints
    test_labels: Ints
    _outcomes: dict[System, Outcome] = field(default_factory=dict)

    def outcome(self, system: System) -> Outcome:
        if system.scale == BEST:
            return self.outcome(system._replace(scale=self._best_scale(system.extractors)))
        if system not in self._outcomes:
            self._outcomes[system] = self._judge(system)
        return self._outcomes[system]

    def _best_scale(self, extractors: tuple[str, ...]) -> float:
        """Return the one scale of a feature set: the best for its last method, on validation."""
        design = self.design
        tried = [
            self.outcome(design.system(extractors, design.methods[-1], it)) for it in design.scales
        ]
        accuracies = [outcome.validation_accuracy for outcome in tried]
        prices = [outcome.validation_ops for outcome in tried]
        count = len(self.validation_labels)
        return design.scales[cheapest_of_the_best(accuracies, prices, count, design.tolerance)]

    def _head(self, system: System, extractor: str, level: int) -> Head:
        if system.scale != EACH:
            return Head(extractor, level, float(system.scale))
        heads = [Head(extractor, level, scale) for scale in self.design.scales]
        guesses = [fuse(self.opinions[it].validation, system.fusion).argmax(axis=1) for it in heads]
        accuracies = (np.array(guesses) == self.validation_labels).mean(axis=1).tolist()
        count, tolerance = len(self.validation_labels), self.design.tolerance
        return heads[cheapest_of_the_best(accuracies, self.design.scales, count, tolerance)]

    def _judge(self, system: System) -> Outcome:
        numbers = LEVELS[system.method]
        levels = [[self._head(system, it, level) for it in system.extractors] for level in numbers]
        heads = [head for level in levels for head in level]
        costs = [[self.costs[head] for head in level] for level in levels]
        opening_ms = self.opening_ms[max(head.scale for head in heads)]
        own = [[self.opinions[head] for head in level] for level in levels]
        validation = _fused([[it.validation for it in level] for level in own], system.fusion)
        test = _fused([[it.test for it in level] for level in own], system.fusion)
        prices = [system_costs([level], [1], 0).global_ops for level in costs]

        def thresholds_from(pictures: slice) -> Floats:
            return choose_thresholds(
                validation[:, pictures],
                self.validation_labels[pictures],
                prices,
                tolerance=self.design.tolerance,
                by_species=system.thresholds == "species",
            )

        thresholds = thresholds_from(slice(None))
        crossed = np.empty_like(validation[0])
        for half in (0, 1):
            theirs = thresholds_from(slice(1 - half, None, 2))
            crossed[half::2] = _run(validation[:, half::2], theirs)[0]
        tried, _, tried_exits = _run(validation, thresholds)
        answers, left_at, exits = _run(test, thresholds)
        return Outcome(
            heads=heads,
            validation_accuracy=float(np.mean(tried.argmax(axis=1) == self.validation_labels)),
            validation_ops=system_costs(costs, tried_exits, 0).global_ops,
            fair_accuracy=float(np.mean(crossed.argmax(axis=1) == self.validation_labels)),
            predicted=answers.argmax(axis=1),
            probability=answers.max(axis=1),
            level=np.array(numbers)[left_at],
            right=answers.argmax(axis=1) == self.test_labels,
            exits=exits,
            costs=system_costs(costs, exits, opening_ms),
        )


def _fused(levels: Sequence[Sequence[Floats]], rule: Fusion) -> Floats:
    """Algorithm 1 for every level: `[levels, pictures, species]`."""
    return np.array([fuse(np.concatenate(heads, axis=1), rule) for heads in levels])


def _run(probabilities: Floats, thresholds: Floats) -> tuple[Floats, Ints, Floats]:
    """Algorithm 2: each picture's answer and level, and the share that leaves at each level."""
    levels, pictures, _ = probabilities.shape
    left_at = exit_levels(probabilities, thresholds)
    shares = np.bincount(left_at, minlength=levels) / pictures
    return probabilities[left_at, np.arange(pictures)], left_at, shares
