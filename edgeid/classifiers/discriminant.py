"""What `linear` and `kernel` share: a discriminant embedding, and the search for its settings."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from edgeid.classifiers.temperature import fit_temperature, softmax, softmax_node
from edgeid.plugin.classifier import Classifier, Fitted, Floats, Ints, Settings
from edgeid.plugin.discriminant import FLOOR, Analysis, Space
from edgeid.plugin.graph import Nodes
from edgeid.plugin.rows import Rows

SEARCH_FOLDS = 3
MOST_HELD_OUT = 4000  # of a fold; each keeps a score for every species and setting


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

    takes_rows = True

    def __init__(
        self, shrinkage: tuple[float, ...], centres: tuple[int, ...], dimensions: int
    ) -> None:
        if not shrinkage or not all(0 < value <= 1 for value in shrinkage):
            raise ValueError("shrinkage must list values above 0 and up to 1")
        if not centres or min(centres) < 1 or dimensions < 1:
            raise ValueError("centres and dimensions must be 1 or more")
        self._shrinkages, self._centres, self._dimensions = shrinkage, centres, dimensions

    @abstractmethod
    def scorer(self, space: Space, rows: Rows, labels: Ints) -> Scorer: ...

    def fit(
        self,
        features: Floats | Rows,
        labels: Ints,
        folds: Ints,
        seed: int,
        settings: Settings | None = None,
    ) -> Fitted:
        rows = features if isinstance(features, Rows) else Rows([features])
        settings = settings or self._search(rows, labels, folds, seed)
        analysis = _analysis(rows, labels, settings["centres"])
        space = analysis.space(settings["shrinkage"], self._dimensions)
        return _Fit(space, self.scorer(space, rows, labels), settings)

    def _search(self, rows: Rows, labels: Ints, folds: Ints, seed: int) -> Settings:
        trials = list(search_trials(labels, folds, seed))
        if not trials:  # with nothing to hold out, the first settings stand
            return _settings(self._centres[0], self._shrinkages[0], 0.1)
        truth = np.concatenate([labels[held] for _, held in trials])
        tried = []
        for centres in self._centres:
            scores = np.empty((len(self._shrinkages), len(truth), labels.max() + 1), np.float32)
            ends = np.cumsum([len(held) for _, held in trials])
            for (kept, held), end in zip(trials, ends, strict=True):
                known, own = np.unique(labels[kept], return_inverse=True)
                analysis = _analysis(rows.only(kept), own, centres)
                for shrinkage, found in zip(self._shrinkages, scores, strict=True):
                    space = analysis.space(shrinkage, self._dimensions)
                    scorer = self.scorer(space, rows.only(kept), own)
                    given = scorer.scores(rows.only(held).map(space.embed))
                    found[end - len(held) : end] = given.min()
                    found[end - len(held) : end, known] = given
            for shrinkage, found in zip(self._shrinkages, scores, strict=True):
                temperature, loss = fit_temperature(found, truth)
                tried.append((loss, _settings(centres, shrinkage, temperature)))
        return min(tried, key=lambda trial: trial[0])[1]


def _settings(centres: int, shrinkage: float, temperature: float) -> Settings:
    return {"centres": centres, "shrinkage": shrinkage, "temperature": temperature}


def search_trials(labels: Ints, folds: Ints, seed: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield rows to fit and rows to score. Folds are merged, as fewer trials choose as well."""
    folds = np.where(folds < 0, -1, folds % SEARCH_FOLDS)
    for fold in np.unique(folds[folds >= 0]):
        kept = np.flatnonzero(folds != fold)
        known = np.unique(labels[kept])
        held = np.flatnonzero((folds == fold) & np.isin(labels, known))
        if len(known) > 1 and len(held):
            yield kept, np.sort(np.random.default_rng(seed).permutation(held)[:MOST_HELD_OUT])


def _analysis(rows: Rows, labels: Ints, centres: int) -> Analysis:
    mean, deviation = rows.moments()
    gain = np.where(deviation > 1e-7, 1 / (deviation + FLOOR * np.median(deviation) + 1e-12), 0)
    return Analysis(rows, labels, mean, gain, centres)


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
