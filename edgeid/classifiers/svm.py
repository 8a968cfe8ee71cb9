"""A support vector machine with a Gaussian kernel, set up as in the wood paper."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated

import msgspec
import numpy as np

from edgeid.classifiers.svm_pairs import Pairs, balanced, exponents, fit_pairs, gaussian, solve
from edgeid.classifiers.temperature import fit_temperature, softmax, softmax_node
from edgeid.plugin.classifier import Classifier, Fitted, Floats, Ints, Settings
from edgeid.plugin.graph import Nodes

Grid = Annotated[
    tuple[Annotated[float, msgspec.Meta(ge=1e-4, le=1e5)], ...],
    msgspec.Meta(min_length=1, max_length=32),
]

SEARCH_ROWS = 1600  # the search fits at most about this many rows, and holds out as many in all
SPECIES_ROWS = 12  # but never fewer than this for each species
BLOCK_VALUES = 1 << 21  # rows are scored in blocks of about this many kernel values
UNTESTED_TEMPERATURE = 0.2
ABSENT = -10.0  # the score of a species that a fold leaves nothing to learn from


class Svm(Classifier):
    """Scales each feature to [-1, 1], and searches a grid of `c` and `gamma` on held-out folds.

    `gamma` is in units of 1 / (the mean squared distance between two rows), so that one grid suits
    any number of features.
    """

    def __init__(self, c: Grid = (2.0, 16.0, 128.0), gamma: Grid = (0.1, 0.5, 2.0, 5.0)) -> None:
        self._c, self._gamma = sorted(c), sorted(gamma)

    def fit(
        self,
        features: Floats,
        labels: Ints,
        folds: Ints,
        seed: int,
        settings: Settings | None = None,
    ) -> "FittedSvm":
        order = np.argsort(labels, kind="stable")
        labels, spans = labels[order], np.ptp(features, axis=0)
        # Only distances matter, and float32 keeps them best around the mean.
        centre = features.mean(axis=0, dtype=float).astype(np.float32)
        scale = np.divide(2, spans, out=np.zeros_like(spans), where=spans > 1e-30)
        rows = (features[order] - centre) * scale
        unit = np.float32(np.sqrt(2 * rows.var(axis=0, dtype=float).sum()) or 1)
        rows /= unit
        if settings is None:
            settings = self._search(rows, labels, folds[order], np.random.default_rng(seed))
        stretch = np.float32(np.sqrt(settings["gamma"]))
        rows *= stretch
        pairs = fit_pairs(rows, np.bincount(labels), settings["c"])
        support = pairs.weights.any(axis=1)
        pairs = Pairs(pairs.weights[support], pairs.intercepts, np.bincount(labels[support]))
        return FittedSvm(centre, scale * stretch / unit, rows[support], pairs, settings)

    def _search(
        self, rows: Floats, labels: Ints, folds: Ints, random: np.random.Generator
    ) -> Settings:
        scores: dict[tuple[float, float], list[Floats]] = defaultdict(list)
        truth = []
        for kept, held in _trials(labels, folds, random):
            truth.append(labels[held])
            present, counts = np.unique(labels[kept], return_counts=True)
            within, across = exponents(rows[kept], rows[kept]), exponents(rows[held], rows[kept])
            for gamma in self._gamma:
                matrix, kernel = np.exp(gamma * within).astype(float), np.exp(gamma * across)
                pressed = True
                for c in self._c:
                    if pressed:  # once no weight reaches its bound, a larger C changes nothing
                        penalties = balanced(counts, c)
                        pairs = solve(matrix, counts, penalties)
                        bounds = np.repeat(penalties, counts)[:, None]
                        pressed = bool((pairs.weights > 0.999 * bounds).any())
                        scored = np.full((len(held), labels[-1] + 1), ABSENT, np.float32)
                        scored[:, present] = pairs.scores(kernel)
                    scores[c, gamma].append(scored)
        if not truth:
            c, gamma = self._c[len(self._c) // 2], self._gamma[len(self._gamma) // 2]
            return {"c": c, "gamma": gamma, "temperature": UNTESTED_TEMPERATURE}
        answers = np.concatenate(truth)
        fits = {key: _merit(np.concatenate(blocks), answers) for key, blocks in scores.items()}
        c, gamma = min(fits, key=lambda key: fits[key][0])
        return {"c": c, "gamma": gamma, "temperature": fits[c, gamma][1]}


class FittedSvm(Fitted):
    """The support vectors and the weights of every pair of species.

    Operations: support vectors x dimensions, the wood paper's equation 14.
    """

    def __init__(
        self, centre: Floats, scale: Floats, vectors: Floats, pairs: Pairs, settings: Settings
    ) -> None:
        self._centre, self._scale, self._vectors, self._pairs = centre, scale, vectors, pairs
        self.settings, self.operations = settings, vectors.size

    def probabilities(self, rows: Floats) -> Floats:
        rows = (rows - self._centre) * self._scale
        step = max(BLOCK_VALUES // max(len(self._vectors), self._pairs.intercepts.size), 128)
        blocks = np.split(rows, range(step, len(rows), step))
        scores = [self._pairs.scores(gaussian(block, self._vectors)) for block in blocks]
        return softmax(np.concatenate(scores), self.settings["temperature"])

    def export(self) -> bytes:
        nodes = Nodes()
        sharpened = softmax_node(nodes, self._scores(nodes), self.settings["temperature"])
        return nodes.classifier(self._vectors.shape[1], sharpened)

    def _scores(self, nodes: Nodes) -> str:
        weights, intercepts, counts = self._pairs
        rows = nodes.add("Mul", nodes.add("Sub", "features", self._centre), self._scale)
        lengths = np.square(self._vectors).sum(axis=1)
        products = nodes.add("Gemm", rows, 2 * self._vectors, -lengths, transB=1)
        own_length = nodes.add("ReduceSumSquare", rows, axes=[1])
        kernel = nodes.add("Exp", nodes.add("Sub", products, own_length))
        parts = nodes.add_several(len(counts), "Split", kernel, counts, axis=1)
        blocks = np.split(weights, np.cumsum(counts)[:-1])
        each = [nodes.add("MatMul", *factors) for factors in zip(parts, blocks, strict=True)]
        square = np.array([-1, *intercepts.shape])
        sums = nodes.add("Reshape", nodes.add("Concat", *each, axis=1), square)
        decisions = nodes.add("Sub", sums, nodes.add("Transpose", sums, perm=[0, 2, 1]))
        return nodes.add("ReduceMin", nodes.add("Add", decisions, intercepts), axes=[2], keepdims=0)


def _merit(scores: Floats, labels: Ints) -> tuple[float, float]:
    """Return the Brier score of sharpened probabilities, and the temperature.

    That is a smooth count of mistakes. The count itself is noisy, and log loss favours narrow
    kernels, which are wrong more often but less boldly.
    """
    temperature, _ = fit_temperature(scores, labels)
    misses = softmax(scores, temperature / 2)
    misses[np.arange(len(labels)), labels] -= 1
    return float(np.square(misses).sum(axis=1) @ (1 / np.bincount(labels)[labels])), temperature


def _trials(labels: Ints, folds: Ints, random: np.random.Generator) -> Iterator[tuple[Ints, Ints]]:
    """Yield rows to fit and rows to score, fold by fold, until enough have been scored."""
    scored, seen = 0, np.zeros(labels[-1] + 1, bool)
    for fold in np.unique(folds[folds >= 0]):
        kept = _sample(np.flatnonzero(folds != fold), labels, random)
        held = _sample(
            np.flatnonzero((folds == fold) & np.isin(labels, labels[kept])), labels, random
        )
        if len(held) and labels[kept[0]] != labels[kept[-1]]:
            yield kept, held
            scored += len(held)
            seen[labels[held]] = True
        if scored >= SEARCH_ROWS / 2 and seen.mean() > 0.5:
            return


def _sample(places: Ints, labels: Ints, random: np.random.Generator) -> Ints:
    """Thin out the species that have the most rows, and keep the order."""
    if len(places) <= SEARCH_ROWS:
        return places
    species = np.split(places, np.flatnonzero(np.diff(labels[places])) + 1)
    share = max(SEARCH_ROWS // len(species), SPECIES_ROWS)
    return np.sort(np.concatenate([random.permutation(rows)[:share] for rows in species]))
