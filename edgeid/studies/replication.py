"""One replication of the cascade study: fit every head, put the systems together, cost them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np

from edgeid.imaging.arrays import Flags, Floats, Ints
from edgeid.model.fusion import fuse
from edgeid.model.recipe import Fusion
from edgeid.plugin.classifier import Settings
from edgeid.record import cost_clock
from edgeid.studies.design import BEST, EACH, LEVELS, Design, HeadKey, System
from edgeid.studies.splits import TEST, TRAIN, VALIDATION
from edgeid.training.heads import Learner
from edgeid.training.thresholds import cheapest_of_the_best, choose_thresholds, exit_levels


class HeadCost(NamedTuple):
    """What one head costs for a mean picture, in the terms of the wood paper's equations."""

    view: tuple[str, float]  # heads with the same extractor and scale share their codes
    feature_ops: float  # S x P x W, equation 13
    patches: int
    width: int  # D
    row_ops: float  # Γ x D, equation 14
    prepare_ms: float  # once for a view
    own_ms: float  # the patches' vectors and their classification


class Costs(msgspec.Struct, frozen=True):
    """What a system costs for a mean picture: by the paper's equations, and as really done."""

    classifications: float  # equation 3
    classification: float  # classifications x Γ: equations 5 and 7
    feature_ops: float  # charged again at every level, as equation 17 does
    classifier_ops: float  # equation 15
    global_ops: float  # equations 16 and 17
    real_ops: float  # with each view's codes computed once
    ms: float  # measured CPU time


def system_costs(
    levels: Sequence[Sequence[HeadCost]], exits: Floats | Sequence[float], opening_ms: float
) -> Costs:
    """Add up a system's heads. `exits` is the share of the pictures that leaves at each level."""
    reaching = np.cumsum(exits[::-1])[::-1].tolist()
    charged = [(reaching[number], head) for number, heads in enumerate(levels) for head in heads]
    first_uses = {head.view: (share, head) for share, head in reversed(charged)}.values()
    features = sum(share * head.feature_ops for share, head in charged)
    classifier = sum(share * head.patches * head.row_ops for share, head in charged)
    return Costs(
        classifications=sum(share * head.patches for share, head in charged),
        classification=sum(share * own.patches * own.row_ops / own.width for share, own in charged),
        feature_ops=features,
        classifier_ops=classifier,
        global_ops=features + classifier,
        real_ops=classifier + sum(share * head.feature_ops for share, head in first_uses),
        ms=opening_ms
        + sum(share * head.prepare_ms for share, head in first_uses)
        + sum(share * head.own_ms for share, head in charged),
    )


class Opinions(NamedTuple):
    """What one fitted head says of the held-out pictures, as `[pictures, patches, species]`."""

    validation: Floats  # from a classifier of the training pictures
    test: Floats  # from one of the training and validation pictures together
    settings: Settings
    row_ops: int
    ms: float  # for a picture's patches


class SystemRun(NamedTuple):
    """What a system made of one replication. The arrays run over its test pictures."""

    heads: list[HeadKey]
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
    validation = learner.opinions(trial, learner.rows.only(parts == VALIDATION))
    started = cost_clock()
    test = learner.opinions(final, learner.rows.only(parts == TEST))
    ms = 1000 * (cost_clock() - started) / len(test)
    return Opinions(validation, test, final.settings, final.operations, ms)


@dataclass(frozen=True)
class Replication:
    """Puts each system together from the heads that were fitted on one split, and judges it."""

    design: Design
    opinions: Mapping[HeadKey, Opinions]
    costs: Mapping[HeadKey, HeadCost]
    opening_ms: Mapping[float, float]  # by scale
    validation_labels: Ints
    test_labels: Ints
    _runs: dict[System, SystemRun] = field(default_factory=dict)

    def run(self, system: System) -> SystemRun:
        if system.scale == BEST:
            return self.run(system._replace(scale=self._best_scale(system.extractors)))
        if system not in self._runs:
            self._runs[system] = self._judge(system)
        return self._runs[system]

    def _best_scale(self, extractors: tuple[str, ...]) -> float:
        """Return the one scale of a feature set: the best for its last method, on validation."""
        design = self.design
        systems = [design.system(extractors, design.methods[-1], scale) for scale in design.scales]
        tried = [*map(self.run, systems)]
        accuracies = [run.validation_accuracy for run in tried]
        prices = [run.validation_ops for run in tried]
        count = len(self.validation_labels)
        return design.scales[cheapest_of_the_best(accuracies, prices, count, design.tolerance)]

    def _head(self, system: System, extractor: str, level: int) -> HeadKey:
        if system.scale != EACH:
            return HeadKey(extractor, level, float(system.scale))
        heads = [HeadKey(extractor, level, scale) for scale in self.design.scales]
        opinions = np.array([self.opinions[head].validation for head in heads])
        right = fuse(opinions, system.fusion).argmax(axis=2) == self.validation_labels
        accuracies = right.mean(axis=1).tolist()
        count, tolerance = len(self.validation_labels), self.design.tolerance
        return heads[cheapest_of_the_best(accuracies, self.design.scales, count, tolerance)]

    def _judge(self, system: System) -> SystemRun:
        numbers = LEVELS[system.method]
        levels = [
            [self._head(system, name, level) for name in system.extractors] for level in numbers
        ]
        heads = [head for level in levels for head in level]
        costs = [[self.costs[head] for head in level] for level in levels]
        opening_ms = self.opening_ms[max(head.scale for head in heads)]
        own = [[self.opinions[head] for head in level] for level in levels]
        validation = _fused([[head.validation for head in level] for level in own], system.fusion)
        test = _fused([[head.test for head in level] for level in own], system.fusion)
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
            crossed[half::2] = _cascade(validation[:, half::2], theirs)[0]
        tried, _, tried_exits = _cascade(validation, thresholds)
        answers, left_at, exits = _cascade(test, thresholds)
        return SystemRun(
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


def _cascade(probabilities: Floats, thresholds: Floats) -> tuple[Floats, Ints, Floats]:
    """Algorithm 2: each picture's answer and level, and the share that leaves at each level."""
    levels, pictures, _ = probabilities.shape
    left_at = exit_levels(probabilities, thresholds)
    shares = np.bincount(left_at, minlength=levels) / pictures
    return probabilities[left_at, np.arange(pictures)], left_at, shares
