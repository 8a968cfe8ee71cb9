"""Fits one head, and judges each picture with a copy of it that never saw that specimen."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgeid.imaging.arrays import Flags, Floats, Ints
from edgeid.model.novelty import Prototypes, Signals
from edgeid.model.recipe import ClassifierSpec
from edgeid.plugin.classifier import Fitted, Settings
from edgeid.plugin.guards import GuardedClassifier, GuardedFit
from edgeid.training.prototypes import fit_prototypes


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
    embeddings: Floats  # [pictures, embedding]
    features: Floats  # [pictures, features]
    prototypes: Prototypes
    known: Ints  # the species that it was fitted on

    def signals(self, picture: int, species: int) -> Signals:
        place = int(np.searchsorted(self.known, species))
        return self.prototypes.signals(self.embeddings[picture], self.features[picture], place)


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
    rows: Floats
    labelling: Labelling
    seed: int

    @cached_property
    def _seen(self) -> Flags:
        return _were_seen(self.rows)

    def fit(self, settings: Settings | None, copies: Flags | slice = slice(None)) -> GuardedFit:
        copies = self._seen & _as_flags(copies, len(self.rows))
        rows = self.rows[copies]
        labels = np.unique(self.labelling.labels[copies], return_inverse=True)[1]
        patches = rows.shape[1]
        return self.classifier.fit(
            _flat(rows),
            labels.repeat(patches),
            self.labelling.folds[copies].repeat(patches),
            self.seed,
            settings,
        )

    def opinions(self, fitted: Fitted, rows: Floats) -> Floats:
        """Return `[copies, patches, species]`, over the species that it was fitted on."""
        return fitted.probabilities(_flat(rows)).reshape(*rows.shape[:2], -1)

    def prototypes(self, fitted: Fitted, copies: Flags | slice = slice(None)) -> Prototypes:
        copies = self.labelling.original & _as_flags(copies, len(self.rows))
        embeddings, features = self._place(fitted, self.rows[copies])
        whitened = embeddings is not features
        return fit_prototypes(embeddings, features, self.labelling.labels[copies], whitened)

    def judge(self, settings: Settings, split: Split) -> Judged:
        return self.judge_rows(self.fit(settings, split.fit), self.rows[split.judge], split.fit)

    def judge_rows(
        self, fitted: Fitted, rows: Floats, fitted_on: Flags | slice = slice(None)
    ) -> Judged:
        known = np.unique(self.labelling.labels[fitted_on])
        opinions = np.zeros((*rows.shape[:2], self.labelling.species_count), np.float32)
        opinions[..., known] = self.opinions(fitted, rows)
        return Judged(
            opinions, *self._place(fitted, rows), self.prototypes(fitted, fitted_on), known
        )

    def export(self, fitted: GuardedFit, unseen: Floats) -> bytes:
        """Return the graph, if it answers as the classifier does on rows it was not fitted on."""
        return fitted.export_checked(_flat(unseen[_were_seen(unseen)]))

    def _place(self, fitted: Fitted, rows: Floats) -> tuple[Floats, Floats]:
        """Return each picture's embedding and features, as means over its patches."""
        features = rows.mean(axis=1)
        embedding = fitted.embedding(_flat(rows))
        if embedding is None:
            return features, features
        return embedding.reshape(*rows.shape[:2], -1).mean(axis=1, dtype=np.float32), features


def _were_seen(rows: Floats) -> Flags:
    """Return which copies have features, as a costly extractor sees only some variations."""
    return np.asarray(~np.isnan(rows[:, 0]).any(axis=1))


def _flat(rows: Floats) -> Floats:
    return np.ascontiguousarray(rows.reshape(-1, rows.shape[2]))


def _as_flags(copies: Flags | slice, count: int) -> Flags:
    return np.ones(count, bool) if isinstance(copies, slice) else copies
