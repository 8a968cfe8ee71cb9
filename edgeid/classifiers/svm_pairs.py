"""One-against-one SVMs. libsvm solves them; the kernel values come from matrix products."""

import itertools
from typing import NamedTuple

import numpy as np

from edgeid.plugin.classifier import Floats, Ints

WHOLE_ROWS = 2048  # up to here, one kernel matrix serves every pair of species
GROUP_ROWS = 256  # beyond, species are solved in groups whose kernel matrix stays in the cache
MATRIX_ROWS = 4096  # two species with more rows than this leave the kernel to libsvm


class Pairs(NamedTuple):
    """One SVM for each pair of species.

    The decision for species i against j is `T[i, j] - T[j, i] + intercepts[i, j]`.

    `T[i, j]` sums kernel x `weights[:, j]` over the rows of species i, which are consecutive.
    """

    weights: Floats  # [rows, species], never negative
    intercepts: Floats  # [species, species]
    counts: Ints  # rows of each species

    def scores(self, kernel: Floats) -> Floats:
        """Return each species' worst decision against any other, capped at 0: `[n, species]`.

        If the decisions were differences of one score a species, a softmax of these would be the
        softmax of those scores. So it is as sharp for a hundred species as for two.
        """
        sums = np.empty((len(self.counts), len(kernel), len(self.counts)), np.float32)
        for species, (start, end) in enumerate(_spans(self.counts)):
            np.matmul(kernel[:, start:end], self.weights[start:end], out=sums[species])
        # Row j holds every species' decision against j, so the minimum runs along whole rows.
        against = sums.transpose(2, 1, 0) - sums
        against += self.intercepts.T[:, None]
        return np.asarray(against.min(axis=0))


def exponents(first: Floats, second: Floats) -> Floats:
    """Return minus the squared distance from each row of `first` to each of `second`."""
    products: Floats = (2 * first) @ second.T
    products -= np.einsum("ij,ij->i", first, first)[:, None]
    products -= np.einsum("ij,ij->i", second, second)
    return products


def gaussian(first: Floats, second: Floats) -> Floats:
    values = exponents(first, second)
    return np.exp(values, out=values)


def balanced(counts: Ints, c: float) -> Floats:
    """Return each species' penalty, such that one with few rows weighs as much as any other."""
    return np.asarray(c * counts.mean() / counts, float)


def solve(matrix: Floats, counts: Ints, penalties: Floats, kernel: str = "precomputed") -> Pairs:
    """Solve every pair of species, given their kernel matrix or, for "rbf", their rows."""
    # This is what `SVC.fit` calls. Its checks take longer than a small pair, and hold the GIL.
    from sklearn.svm import _libsvm

    species = len(counts)
    labels = np.repeat(np.arange(species), counts)
    _libsvm.set_verbosity_wrap(0)
    support, _, _, coefficients, offsets, *_ = _libsvm.fit(
        np.asarray(matrix, float),
        labels.astype(float),
        kernel=kernel,
        gamma=1,
        class_weight=penalties,
    )
    weights = np.zeros((len(labels), species), np.float32)
    # libsvm lists, for each support vector, the other species in order.
    rivals = np.arange(species - 1)[:, None]
    weights[support, rivals + (rivals >= labels[support])] = np.abs(coefficients)
    intercepts = np.zeros((species, species), np.float32)
    intercepts[np.triu_indices(species, 1)] = offsets
    return Pairs(weights, intercepts - intercepts.T, counts)


def fit_pairs(rows: Floats, counts: Ints, c: float) -> Pairs:
    """Fit rows that are sorted by species, with the kernel `exp(-|a - b|^2)`, in bounded memory."""
    penalties = balanced(counts, c)
    if len(rows) <= WHOLE_ROWS:
        return solve(gaussian(rows, rows), counts, penalties)
    labels = np.repeat(np.arange(len(counts)), counts)
    groups = _groups(counts)
    members = [np.flatnonzero(np.isin(labels, group)) for group in groups]
    own = [gaussian(rows[at], rows[at]) if len(at) < MATRIX_ROWS / 4 else None for at in members]
    weights = np.zeros((len(rows), len(counts)), np.float32)
    intercepts = np.zeros((len(counts), len(counts)), np.float32)
    for one, other in itertools.combinations(range(len(groups)), 2):
        species = np.array(groups[one] + groups[other])
        places = np.concatenate([members[one], members[other]])
        matrix, kernel = rows[places], "rbf"
        if len(places) <= MATRIX_ROWS:
            matrix, kernel = _joined(matrix, own[one], own[other]), "precomputed"
        solved = solve(matrix, counts[species], penalties[species], kernel)
        weights[np.ix_(places, species)] = solved.weights
        intercepts[np.ix_(species, species)] = solved.intercepts
    return Pairs(weights, intercepts, counts)


def _joined(rows: Floats, first: Floats | None, second: Floats | None) -> Floats:
    """Return the kernel matrix of two groups' rows, given each group's own if it was kept."""
    if first is None or second is None:
        return gaussian(rows, rows)
    between = gaussian(rows[: len(first)], rows[len(first) :])
    matrix, edge = np.empty((len(rows), len(rows))), len(first)
    matrix[:edge, :edge], matrix[:edge, edge:] = first, between
    matrix[edge:, :edge], matrix[edge:, edge:] = between.T, second
    return matrix


def _groups(counts: Ints) -> list[list[int]]:
    groups, size = [[0]], counts[0]
    for species in range(1, len(counts)):
        size += counts[species]
        if size > GROUP_ROWS:
            groups.append([])
            size = counts[species]
        groups[-1].append(species)
    return groups


def _spans(counts: Ints) -> "itertools.pairwise[tuple[int, int]]":
    return itertools.pairwise(itertools.accumulate(counts.tolist(), initial=0))
