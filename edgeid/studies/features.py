"""The leaf paper's experiments: which features matter, and how few are enough."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import compress
from statistics import fmean
from types import MappingProxyType
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from edgeid.errors import RecipeError
from edgeid.imaging.arrays import Floats, Ints
from edgeid.model.features import build_features, spec_labels
from edgeid.model.recipe import ClassifierSpec, ExtractorSpec, HeadSpec, LevelSpec, Recipe
from edgeid.plugin.guards import GuardedClassifier
from edgeid.plugin.registry import Registry
from edgeid.record import cost_clock
from edgeid.studies.estimate import Estimate, measure_pace, measure_times
from edgeid.studies.importance import Ranked, permutation_importance, ranking, shares, tiers
from edgeid.studies.splits import TEST, TRAIN, Census, read_pictures
from edgeid.studies.statistics import Spread
from edgeid.training.feature_table import recipe_layout
from edgeid.training.jobs import Progress, run_stage
from edgeid.training.photos import Photo
from edgeid.training.thresholds import cheapest_of_the_best

MOST_FEATURES = 2000
MOST_TIMED_APART = 64  # an extractor with more is a histogram, whose bins all come at once
PLAIN_VOTE = MappingProxyType({"temperature": 1.0})
KINDS = {"leaf-shape": "contour", "glcm": "texture"}  # as the paper calls them


class Subset(msgspec.Struct, frozen=True):
    """How well a forest does with only some of the features."""

    name: str
    count: int
    accuracy: Spread
    training_seconds: float


class SetResults(msgspec.Struct, frozen=True):
    """What the feature study found on one set of pictures."""

    name: str
    census: Census
    training_pictures: float
    opening_ms: float  # to decode a picture and find its subject
    ranking: list[Ranked]
    top: list[Subset]
    kinds: list[Subset]
    flattens_at: int  # the fewest features within a standard error of the best test accuracy


class Trial(NamedTuple):
    """One forest's test accuracy, its training time and perhaps each feature's importance."""

    accuracy: float
    seconds: float
    importance: Floats | None


class FeatureStudy:
    """Studies the features of a recipe's extractors, each over the whole subject."""

    def __init__(
        self,
        photos: Sequence[Photo],
        parts: Ints,
        recipe: Recipe,
        forest: ClassifierSpec,
        counts: Sequence[int],
        registry: Registry,
    ) -> None:
        self._photos, self._parts, self._spec = photos, parts, forest
        self._forest = GuardedClassifier.build(registry, forest.name, forest.options)
        self._recipe, self._framing, built = recipe_layout(recipe, photos, registry)
        specs, self._features = self._recipe.extractors(), list(built.values())
        self._columns = [
            (feature.spec, name) for feature in self._features for name in feature.extractor.names
        ]
        total = len(self._columns)
        if not 1 < total <= MOST_FEATURES:
            raise RecipeError(
                f"The study ranks 2 to {MOST_FEATURES} features, but the recipe has {total}."
            )
        self._counts = sorted({count for count in counts if count < total} | {total})
        labels, uses = spec_labels(specs), Counter(name for _, name in self._columns)
        self._kinds = [KINDS.get(labels[spec.key], labels[spec.key]) for spec, _ in self._columns]
        self._names = [
            name if uses[name] == 1 and not name.isdigit() else f"{labels[spec.key]}.{name}"
            for spec, name in self._columns
        ]
        self._measure(registry)

    def _measure(self, registry: Registry) -> None:
        widths = Counter(spec.key for spec, _ in self._columns)
        alone = [
            replace(spec, features=(name,)) if widths[spec.key] <= MOST_TIMED_APART else spec
            for spec, name in self._columns
        ]
        built = build_features([*alone, *self._recipe.extractors()], self._recipe.subject, registry)
        times = measure_times(self._photos, self._framing, list(built.values()), [1])
        ms = {key: times.preparing(own) + times.describing(own, 1) for key, own in built.items()}
        self._ms = [ms[spec.key] for spec in alone]
        self._opening_ms = times.opening(self._framing.top_scale)
        self._picture_ms = self._opening_ms + sum(ms[key] for key in widths)

    def estimate(self) -> Estimate:
        species, width = len({photo.species for photo in self._photos}), len(self._columns)
        rows = int((self._parts == TRAIN).sum(axis=1).mean())
        pace = measure_pace(self._forest, rows, width, species)
        forests = len(self._parts) * (len(self._counts) + len(self._features) + 1)
        seconds = forests * pace.fitting(rows)
        seconds += len(self._photos) * self._picture_ms / 1000
        # A tree has up to about one node a row, and each holds a float64 for every species.
        forest_bytes = self._spec.options["trees"] * rows * (8 * species + 64)
        return Estimate.of(seconds, 8 * len(self._photos) * width, forest_bytes)

    def run(self, name: str, seed: int, progress: Progress) -> SetResults:
        wanted = [(feature, 1) for feature in self._features]
        pictures = read_pictures(self._photos, self._parts, self._framing, wanted, progress)
        rows = pictures.table.rows([feature.spec for feature in self._features], 1).flat()[:]
        trial = partial(_trial, self._forest, pictures.labels, seed)
        jobs = [partial(trial, rows, parts, rank=True) for parts in pictures.parts]
        whole = run_stage("Ranking", jobs, progress)
        importances = np.array([trial.importance for trial in whole])
        # Each replication tests the ranking that its own training pictures gave.
        orders = [ranking(importance) for importance in importances]
        subsets = {f"top {n}": [order[:n] for order in orders] for n in self._counts[:-1]}
        kinds = {kind: np.flatnonzero(np.equal(self._kinds, kind)) for kind in self._kinds}
        subsets |= {kind: [columns] * len(orders) for kind, columns in kinds.items()}
        jobs = [
            partial(trial, rows, parts, columns=np.sort(columns))
            for own in subsets.values()
            for columns, parts in zip(own, pictures.parts, strict=True)
        ]
        trials = iter(run_stage("Trying fewer features", jobs, progress))
        tried = [
            _subset(key, len(own[0]), [next(trials) for _ in own]) for key, own in subsets.items()
        ]
        top = [*tried[: -len(kinds)], _subset("all", len(self._columns), whole)]
        trained = float((pictures.parts == TRAIN).sum(axis=1).mean())
        tested = [subset.accuracy.mean for subset in top], self._counts, round(len(rows) - trained)
        return SetResults(
            name=name,
            census=pictures.census,
            training_pictures=trained,
            opening_ms=self._opening_ms,
            ranking=self._ranked(importances.mean(axis=0)),
            top=top,
            kinds=tried[-len(kinds) :],
            flattens_at=self._counts[cheapest_of_the_best(*tested)],
        )

    def _ranked(self, importance: Floats) -> list[Ranked]:
        figures = importance.tolist(), shares(importance).tolist(), tiers(importance).tolist()
        features = list(map(Ranked, self._names, self._kinds, *figures, self._ms))
        return [features[place] for place in ranking(importance)]

    def recipe(self, results: SetResults) -> Recipe:
        """Return a recipe that computes only the best features, as many as are enough."""
        best = {feature.name for feature in results.ranking[: results.flattens_at]}
        kept = [*compress(self._columns, (name in best for name in self._names))]
        extractors: list[ExtractorSpec] = [
            replace(spec, features=names)
            for spec in self._recipe.extractors()
            if (names := tuple(name for owner, name in kept if owner == spec))
        ]
        head = HeadSpec(extractors=tuple(extractors), classifiers=(self._spec,))
        return replace(self._recipe, levels=(LevelSpec(heads=(head,)),))


def _trial(
    forest: GuardedClassifier,
    labels: Ints,
    seed: int,
    rows: Floats,
    parts: Ints,
    columns: Ints | slice = slice(None),
    rank: bool = False,
) -> Trial:
    train, test = parts == TRAIN, parts == TEST
    known, truth = np.ascontiguousarray(rows[train][:, columns]), labels[train]
    started = cost_clock()
    fitted: Any = forest.fit(known, truth, np.full(len(truth), -1), seed, PLAIN_VOTE).fitted
    seconds = cost_clock() - started
    right = fitted.probabilities(rows[test][:, columns]).argmax(axis=1) == labels[test]
    importance = permutation_importance(fitted.trees, known, truth, seed) if rank else None
    return Trial(float(right.mean()), seconds, importance)


def _subset(name: str, count: int, trials: Sequence[Trial]) -> Subset:
    accuracy = Spread.of([trial.accuracy for trial in trials])
    return Subset(name, count, accuracy, fmean(trial.seconds for trial in trials))
