"""Discriminant analysis: the few directions in which species differ. Two classifiers use it."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edgeid.classifiers.temperature import fit_temperature, softmax, softmax_node
from edgeid.imaging.clusters import cluster, group_means
from edgeid.plugin.classifier import Classifier, Fitted, Floats, Ints, Settings
from edgeid.plugin.graph import Nodes

ROWS_A_CENTRE = 3  # at least, on average
SEARCH_FOLDS = 3
MOST_HELD_OUT = 8000  # of a fold; each keeps a score for every species and setting


class Space(NamedTuple):
    """An embedding in which the pictures around a centre spread about equally every way."""

    mean: Floats  # [features]
    projection: Floats  # [features, embedding]
    centres: Floats  # [centres, embedding]
    owners: Ints  # each centre's species, in order

    def embed(self, rows: Floats) -> Floats:
        return (rows - self.mean) @ self.projection


class Scorer(ABC):
    """From an embedding to a score for each species, where a lead of 1 is a clear one."""

    operations: int

    @abstractmethod
    def scores(self, embedding: Floats) -> Floats: ...

    @abstractmethod
    def add_to(self, nodes: Nodes, embedding: str) -> str:
        """Do the same in a graph."""


class Discriminant(Classifier):
    """A classifier that embeds the features, and leaves the scoring of species to a subclass."""

    def __init__(
        self, shrinkage: tuple[float, ...], centres: tuple[int, ...], dimensions: int
    ) -> None:
        if not shrinkage or not all(0 < value <= 1 for value in shrinkage):
            raise ValueError("shrinkage must list values above 0 and up to 1")
        if not centres or min(centres) < 1 or dimensions < 1:
            raise ValueError("centres and dimensions must be 1 or more")
        self._shrinkages, self._centres, self._dimensions = shrinkage, centres, dimensions

    @abstractmethod
    def scorer(self, space: Space, features: Floats, labels: Ints) -> Scorer: ...

    def fit(
        self,
        features: Floats,
        labels: Ints,
        folds: Ints,
        seed: int,
        settings: Settings | None = None,
    ) -> Fitted:
        settings = settings or self._search(features, labels, folds, seed)
        (space,) = self._spaces(features, labels, settings["centres"], [settings["shrinkage"]])
        return _Fit(space, self.scorer(space, features, labels), settings)

    def _search(self, features: Floats, labels: Ints, folds: Ints, seed: int) -> Settings:
        grid = list(itertools.product(self._centres, self._shrinkages))
        scores: list[list[Floats]] = [[] for _ in grid]
        truth = []
        # Folds are merged, as fewer and harder trials choose as well and cost less.
        folds = np.where(folds < 0, -1, folds % SEARCH_FOLDS)
        for fold in np.unique(folds[folds >= 0]):
            rows, (known, own) = (
                features[folds != fold],
                np.unique(labels[folds != fold], return_inverse=True),
            )
            held = np.flatnonzero((folds == fold) & np.isin(labels, known))
            if len(known) < 2 or not len(held):
                continue
            held = np.sort(np.random.default_rng(seed).permutation(held)[:MOST_HELD_OUT])
            truth.append(labels[held])
            spaces = (self._spaces(rows, own, count, self._shrinkages) for count in self._centres)
            for found, space in zip(scores, itertools.chain.from_iterable(spaces), strict=True):
                given = self.scorer(space, rows, own).scores(space.embed(features[held]))
                found.append(np.full((len(given), labels.max() + 1), given.min(), np.float32))
                found[-1][:, known] = given
        fits = [(0.1, 0.0)]  # with nothing to hold out, the first settings stand
        if truth:
            fits = [fit_temperature(np.concatenate(own), np.concatenate(truth)) for own in scores]
        best = int(np.argmin([loss for _, loss in fits]))
        return {"centres": grid[best][0], "shrinkage": grid[best][1], "temperature": fits[best][0]}

    def _spaces(
        self, features: Floats, labels: Ints, centres: int, shrinkages: Sequence[float]
    ) -> Iterator[Space]:
        from scipy import linalg

        mean, deviation = features.mean(axis=0), features.std(axis=0)
        # The floor keeps a bin that is almost always empty from being blown up into noise.
        gain = np.where(deviation > 1e-7, 1 / (deviation + 0.05 * np.median(deviation) + 1e-12), 0)
        rows = features - mean
        rows *= gain
        parts = []
        for species in range(labels.max() + 1):
            own = np.flatnonzero(labels == species)
            groups = cluster(rows[own], min(centres, len(own) // ROWS_A_CENTRE))
            parts.append(group_means(rows[own], groups))
            rows[own] -= parts[-1][groups]
        means = np.concatenate(parts)
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        middle = group_means(means, owners).mean(axis=0)
        means -= middle
        within = rows.T @ rows / len(rows)
        target = (within.diagonal() + within.diagonal().mean()) / 2 + 1e-6
        for shrinkage in shrinkages:
            spread = within * np.float32(1 - shrinkage) + np.diag(target * np.float32(shrinkage))
            lower = linalg.cholesky(spread, lower=True, check_finite=False)
            axes = _main_axes(linalg.solve_triangular(lower, means.T, lower=True), self._dimensions)
            projection = linalg.solve_triangular(lower, axes, lower=True, trans="T")
            if not axes.size:  # no feature tells any species apart
                projection = np.zeros((len(mean), 1), np.float32)
            origin = mean + np.divide(middle, gain, out=np.zeros_like(mean), where=gain > 0)
            yield Space(origin, projection * gain[:, None], means @ projection, owners)


def _main_axes(columns: Floats, most: int) -> Floats:
    """Return unit vectors along which the columns spread most, solving the smaller problem."""
    from scipy import linalg

    wide = columns.shape[1] > len(columns)
    products = columns @ columns.T if wide else columns.T @ columns
    sizes, axes = linalg.eigh(products.astype(np.float64), driver="evd")
    kept = np.flatnonzero(sizes > sizes.max() * 1e-5)[-most:]
    found = axes[:, kept] if wide else columns @ (axes[:, kept] / np.sqrt(sizes[kept]))
    return np.asarray(found, np.float32)


class _Fit(Fitted):
    """A fitted embedding with its scorer."""

    def __init__(self, space: Space, scorer: Scorer, settings: Settings) -> None:
        self._space, self._scorer = space, scorer
        self.settings = settings
        self.operations = space.projection.size + scorer.operations

    def probabilities(self, rows: Floats) -> Floats:
        return softmax(self._scorer.scores(self.embedding(rows)), self.settings["temperature"])

    def embedding(self, rows: Floats) -> Floats:
        return self._space.embed(rows)

    def export(self) -> bytes:
        nodes, space = Nodes(), self._space
        embedding = nodes.add("MatMul", nodes.add("Sub", "features", space.mean), space.projection)
        scores = self._scorer.add_to(nodes, embedding)
        probabilities = softmax_node(nodes, scores, self.settings["temperature"])
        return nodes.classifier(len(space.mean), probabilities, embedding)
