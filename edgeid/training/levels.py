"""Cross-validates a recipe: chooses each head's classifier and settings, and the scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.optimize import minimize

from edgeid.imaging.arrays import Floats, Ints
from edgeid.model.fusion import fuse
from edgeid.model.recipe import Fusion, HeadSpec, LevelSpec, Recipe
from edgeid.plugin.classifier import Settings
from edgeid.plugin.guards import GuardedClassifier, GuardedFit
from edgeid.plugin.registry import Registry
from edgeid.training.features import FeatureTable
from edgeid.training.heads import (
    Judged,
    Labelling,
    Learner,
    Split,
    day_splits,
    fold_splits,
    stranger_splits,
)
from edgeid.training.jobs import Progress, run_stage
from edgeid.training.thresholds import cheapest_of_the_best

Result = TypeVar("Result")


class HeldOut(NamedTuple):
    """A level's answers for every picture, from classifiers that never saw it."""

    probabilities: Floats  # [pictures, species], not yet calibrated
    signals: Floats  # [pictures, novelty signals]


class OtherDays(NamedTuple):
    """A level's answers for pictures whose whole day was withheld."""

    answers: HeldOut
    labels: Ints


class TrainedHead(NamedTuple):
    """A head's chosen classifier, and what it made of each fold that it had not seen."""

    learner: Learner
    fitted: GuardedFit  # on every picture
    folds: list[Judged]


class TrainedLevel(NamedTuple):
    """A level's trained heads, with their fused answers for held-out pictures."""

    heads: list[TrainedHead]
    known: HeldOut  # with the picture's specimen withheld
    strangers: HeldOut | None  # with its whole species withheld; then the rare species' pictures
    weights: Floats | None
    other_days: OtherDays | None


@dataclass(frozen=True)
class CrossValidation:
    """A set's features and folds, on which the levels of a recipe are trained and judged."""

    table: FeatureTable
    labelling: Labelling
    registry: Registry
    seed: int
    progress: Progress
    rare: FeatureTable  # the pictures of species with too few to learn, which serve as strangers

    def levels(self, recipe: Recipe) -> list[TrainedLevel]:
        """Train every level. A head that several levels share is trained once."""
        specs = [
            head for place, head in enumerate(recipe.heads()) if head not in recipe.heads()[:place]
        ]
        heads = self._heads(specs)
        splits = stranger_splits(self.labelling)
        settled = [(head.learner, head.fitted.settings) for head in heads]
        strangers = self._judge("Withholding species", settled, splits)
        days = day_splits(self.labelling)
        later = self._judge("Withholding days", settled, days) if days else []
        levels = []
        for level in recipe.levels:
            places = [specs.index(head) for head in level.heads]
            own = [heads[place] for place in places]
            folds, withheld = [head.folds for head in own], [strangers[place] for place in places]
            weights = None
            if level.weighted:  # a head that knows only the day of its pictures should count less
                tried = [
                    judged + (later[at] if days else [])
                    for judged, at in zip(folds, places, strict=True)
                ]
                weights = self._weights(level, tried, fold_splits(self.labelling) + days)
            known = self._fuse(level, folds, fold_splits(self.labelling), weights)
            unknown = self._fuse(level, withheld, splits, weights) if splits else None
            if self.rare.photos:
                rare = _fused(level, list(map(self._judge_rare, level.heads, own)), weights)
                both = zip(unknown, rare, strict=True) if unknown else zip(rare)
                unknown = HeldOut(*map(np.concatenate, both))
            other_days = None
            if days:
                answers = self._fuse(level, [later[place] for place in places], days, weights)
                judged = np.any([split.judge for split in days], axis=0)[self.labelling.original]
                answers = HeldOut(answers.probabilities[judged], answers.signals[judged])
                other_days = OtherDays(answers, self._truth[judged])
            levels.append(TrainedLevel(own, known, unknown, weights, other_days))
        return levels

    def best_scale(self, recipe: Recipe) -> float:
        """Return the smallest scale at which the last level is about as accurate as at any.

        Settings are searched once, at the middle scale, since features keep their meaning.
        """
        scales = sorted(set(recipe.scales))
        lasts = [recipe.at_scale(scale).levels[-1] for scale in scales]
        searched = [self._learners(head)[0] for head in lasts[len(lasts) // 2].heads]
        fits = self._fit("Searching settings", searched)
        splits = fold_splits(self.labelling)
        accuracies = []
        for scale, level in zip(scales, lasts, strict=True):
            learners = [self._learners(head)[0] for head in level.heads]
            pairs = [(learner, fit.settings) for learner, fit in zip(learners, fits, strict=True)]
            held_out = self._fuse(level, self._judge(f"Scale {scale:g}", pairs, splits), splits)
            accuracies.append(np.mean(held_out.probabilities.argmax(axis=1) == self._truth).item())
        pictures = len(self._truth)
        return scales[cheapest_of_the_best(accuracies, scales, pictures, recipe.scale_tolerance)]

    @property
    def _truth(self) -> Ints:
        return self.labelling.labels[self.labelling.original]

    def _learners(self, head: HeadSpec) -> list[Learner]:
        rows = self.table.rows(head.extractors, head.grid)
        return [
            Learner(
                spec,
                GuardedClassifier.build(self.registry, spec.name, spec.options),
                rows,
                self.labelling,
                self.seed,
            )
            for spec in head.classifiers
        ]

    def _heads(self, specs: Sequence[HeadSpec]) -> list[TrainedHead]:
        rivals = [self._learners(head) for head in specs]
        learners = [learner for own in rivals for learner in own]
        fits = self._fit("Fitting classifiers", learners)
        pairs = [(learner, fit.settings) for learner, fit in zip(learners, fits, strict=True)]
        folds = self._judge("Cross-validating", pairs, fold_splits(self.labelling))
        trained = iter(map(TrainedHead, learners, fits, folds))
        return [max([next(trained) for _ in own], key=self._merit) for own in rivals]

    def _truth_of(self, splits: Sequence[Split]) -> Ints:
        return np.concatenate([self.labelling.labels[split.judge] for split in splits])

    def _merit(self, head: TrainedHead) -> float:
        opinions = np.concatenate([judged.opinions.mean(axis=1) for judged in head.folds])
        return -log_loss(opinions, self._truth_of(fold_splits(self.labelling)))

    def _weights(self, level: LevelSpec, heads: list[list[Judged]], splits: list[Split]) -> Floats:
        opinions = [np.concatenate([judged.opinions for judged in folds]) for folds in heads]
        return fit_weights(opinions, self._truth_of(splits), level.fusion)

    def _fit(self, stage: str, learners: Sequence[Learner]) -> list[GuardedFit]:
        return self._run(stage, [partial(learner.fit, None) for learner in learners])

    def _judge(
        self, stage: str, learners: Sequence[tuple[Learner, Settings]], splits: Sequence[Split]
    ) -> list[list[Judged]]:
        jobs = [
            partial(learner.judge, settings, split)
            for learner, settings in learners
            for split in splits
        ]
        results = iter(self._run(stage, jobs))
        return [[next(results) for _ in splits] for _ in learners]

    def _judge_rare(self, spec: HeadSpec, head: TrainedHead) -> Judged:
        rows = self.rare.rows(spec.extractors, spec.grid).only(self.rare.originals)
        return head.learner.judge_rows(head.fitted, rows)

    def _fuse(
        self,
        level: LevelSpec,
        heads: list[list[Judged]],
        splits: list[Split],
        weights: Floats | None = None,
    ) -> HeldOut:
        probabilities = np.empty((len(self._truth), self.labelling.species_count), np.float32)
        signals = np.empty((len(self._truth), 4))
        for split, *judged in zip(splits, *heads, strict=True):
            pictures = self.table.owners[split.judge]
            probabilities[pictures], signals[pictures] = _fused(level, judged, weights)
        return HeldOut(probabilities, signals)

    def _run(self, stage: str, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        # The last are the largest, and starting them first keeps every core busy to the end.
        return run_stage(stage, jobs[::-1], self.progress)[::-1]


def _fused(level: LevelSpec, heads: Sequence[Judged], weights: Floats | None) -> HeldOut:
    opinions = np.concatenate([judged.opinions for judged in heads], axis=1)
    fused = fuse(opinions, level.fusion, weights)
    return HeldOut(fused.astype(np.float32), heads[0].signals(fused.argmax(axis=1)))


def log_loss(probabilities: Floats, labels: Ints) -> float:
    """Return the log loss, with a floor that keeps a few hopeless pictures from deciding it."""
    return -float(np.log(probabilities[np.arange(len(labels)), labels] + 0.01).mean())


def fit_weights(heads: Sequence[Floats], labels: Ints, rule: Fusion) -> Floats:
    """Return a weight for each patch of each head, given their `[pictures, patches, species]`."""
    patches = [head.shape[1] for head in heads]
    opinions = np.concatenate(heads, axis=1, dtype=np.float64)

    def weights(logs: Floats) -> Floats:
        return np.asarray(np.repeat(np.exp(logs) / patches, patches) * sum(patches) / len(heads))

    def loss(logs: Floats) -> float:
        # Equal weights stand unless the pictures speak against them.
        inequality = float(logs.var()) / len(labels)
        return log_loss(fuse(opinions, rule, weights(logs)), labels) + inequality

    best = weights(minimize(loss, np.zeros(len(heads)), bounds=[(-4, 1.5)] * len(heads)).x)
    return np.asarray(best / best.mean(), np.float32)
