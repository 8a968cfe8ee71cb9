"""Fits one head, and judges each picture with a copy of it that never saw that specimen."""

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from edgeid.imaging.arrays import Flags, Floats, Ints
from edgeid.imaging.clusters import cluster
from edgeid.model.novelty import Prototypes
from edgeid.model.recipe import ClassifierSpec
from edgeid.plugin.classifier import Fitted, Settings
from edgeid.plugin.guards import GuardedClassifier, GuardedFit
from edgeid.plugin.rows import Rows, Which

MOST_PROTOTYPES = 4  # of a species
PICTURES_A_PROTOTYPE = 5
ALL = slice(None)


@dataclass(frozen=True)
class Labelling:
    """The species, fold and kind of each copy in a table."""

    labels: Ints
    folds: Ints
    original: Flags  # not a variation
    days: Ints | None = None  # the turn in which it is withheld with its whole day, or -1

    @property
    def species_count(self) -> int:
        return int(self.labels.max()) + 1


class Split(NamedTuple):
    """The copies to fit a classifier on, and those that it then judges."""

    fit: Flags  # over the copies
    judge: Flags


class Judged(NamedTuple):
    """What a head made of pictures that it was not fitted on."""

    opinions: Floats  # [pictures, patches, species]
    embeddings: Rows  # [pictures, embedding]
    features: Rows  # [pictures, features]
    prototypes: Prototypes
    known: Ints  # the species that it was fitted on

    def signals(self, species: Ints) -> Floats:
        """Return each picture's novelty signals, given the species that it is taken for."""
        places = np.searchsorted(self.known, species).tolist()
        rows = (chain.from_iterable(own.parts()) for own in (self.embeddings, self.features))
        return np.array(list(map(self.prototypes.signals, *rows, places)))


def fold_splits(labelling: Labelling) -> list[Split]:
    return _splits(labelling, labelling.folds)


def day_splits(labelling: Labelling) -> list[Split]:
    """Withhold whole days of the species that have several, to see what carries over."""
    return [] if labelling.days is None else _splits(labelling, labelling.days)


def stranger_splits(labelling: Labelling) -> list[Split]:
    """Withhold each quarter of the species in turn, to see how an unknown one is answered."""
    count = labelling.species_count
    return _splits(labelling, labelling.labels % min(count, 4)) if count >= 3 else []


def _splits(labelling: Labelling, turns: Ints) -> list[Split]:
    """Withhold the copies of each turn. Those of turn -1 are never withheld."""
    withheld = [turns == turn for turn in np.unique(turns[turns >= 0])]
    return [Split(~own, own & labelling.original) for own in withheld]


@dataclass(frozen=True)
class Learner:
    """A classifier with a head's rows, `[copies, patches, features]`."""

    spec: ClassifierSpec
    classifier: GuardedClassifier
    rows: Rows
    labelling: Labelling
    seed: int

    def fit(self, settings: Settings | None, copies: Which = ALL) -> GuardedFit:
        # A costly extractor sees only some of the variations.
        places = self._among(copies, self.rows.filled())
        labels = np.unique(self.labelling.labels[places], return_inverse=True)[1]
        patches = self.rows.shape[1]
        return self.classifier.fit(
            self.rows.only(places).flat(),
            labels.repeat(patches),
            self.labelling.folds[places].repeat(patches),
            self.seed,
            settings,
        )

    def opinions(self, fitted: Fitted, rows: Rows) -> Floats:
        """Return `[copies, patches, species]`, over the species that it was fitted on."""
        return rows.flat().map(fitted.probabilities).reshape(*rows.shape[:2], -1)

    def prototypes(self, fitted: Fitted, copies: Which = ALL) -> Prototypes:
        places = self._among(copies, self.labelling.original)
        embeddings, features = _placed(fitted, self.rows.only(places))
        return _fit_prototypes(embeddings, features, self.labelling.labels[places])

    def judge(self, settings: Settings, split: Split) -> Judged:
        fitted = self.fit(settings, split.fit)
        return self.judge_rows(fitted, self.rows.only(split.judge), split.fit)

    def judge_rows(self, fitted: Fitted, rows: Rows, fitted_on: Which = ALL) -> Judged:
        known = np.unique(self.labelling.labels[fitted_on])
        opinions = np.zeros((*rows.shape[:2], self.labelling.species_count), np.float32)
        opinions[..., known] = self.opinions(fitted, rows)
        return Judged(opinions, *_placed(fitted, rows), self.prototypes(fitted, fitted_on), known)

    def _among(self, copies: Which, wanted: Flags) -> Ints:
        return np.arange(len(wanted))[copies][wanted[copies]]


def _placed(fitted: Fitted, rows: Rows) -> tuple[Rows, Rows]:
    """Return each picture's embedding and features, as means over its patches.

    The features stand in for an embedding that the classifier lacks.
    """
    features, patches = rows.means(), rows.flat()
    if fitted.embedding(patches[:1]) is None:
        return features, features
    each = patches.map(lambda part: np.asarray(fitted.embedding(part), np.float32))
    return Rows([each.reshape(*rows.shape[:2], -1)]).means(), features


def _fit_prototypes(embeddings: Rows, features: Rows, labels: Ints) -> Prototypes:
    """Sum up each species' pictures in a few prototypes, for the novelty check."""
    members = [np.flatnonzero(labels == species) for species in np.unique(labels)]
    deviation = features.moments()[1]
    weights = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 1e-7)
    origin = np.mean([embeddings[own].mean(axis=0) for own in members], axis=0)
    stretch = weights if embeddings is features else np.ones_like(origin)
    counts = [int(np.clip(len(own) // PICTURES_A_PROTOTYPE, 1, MOST_PROTOTYPES)) for own in members]
    groups = []
    for own, count in zip(members, counts, strict=True):
        clusters = cluster(features[own] * weights, count)
        # A species with fewer prototypes repeats them, so that all have the same number.
        groups += [own[clusters == place % (clusters.max() + 1)] for place in range(max(counts))]
    embedded = np.array([((embeddings[own] - origin) * stretch).mean(axis=0) for own in groups]).T
    centres = np.array([features[own].mean(axis=0) for own in groups])
    parts = (embedded, origin, stretch, centres.reshape(len(members), max(counts), -1), weights)
    return Prototypes(*(np.ascontiguousarray(part, np.float32) for part in parts))
