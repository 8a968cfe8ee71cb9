"""Discriminant analysis: the few directions in which species differ.

Two built-in classifiers start from it, and training examines its own pictures with it.
"""

from typing import NamedTuple

import numpy as np

from edgeid.imaging.arrays import Floats, Ints
from edgeid.imaging.clusters import cluster, group_means
from edgeid.plugin.rows import PART_VALUES, Rows

ROWS_A_CENTRE = 3  # at least, on average
FLOOR = 0.05  # of a usual deviation; it keeps a nearly constant feature from becoming loud noise
PLAIN_SHRINKAGE = 0.3  # towards independent features; enough for a few pictures of each species
ABSENT = -1e6  # the score of a class that has no rows


class Space(NamedTuple):
    """An embedding in which the pictures around a centre spread about equally every way."""

    mean: Floats  # [features]
    projection: Floats  # [features, embedding]
    centres: Floats  # [centres, embedding]
    owners: Ints  # each centre's species, in order

    def embed(self, rows: Floats) -> Floats:
        return (rows - self.mean) @ self.projection


class Analysis:
    """The centres of each species' rows, and how the rows scatter around them.

    Rows are standardised as `(row - mean) * gain`. Each label from 0 to the largest must occur.
    """

    def __init__(self, rows: Rows, labels: Ints, mean: Floats, gain: Floats, centres: int) -> None:
        self._gain = gain
        self.within = np.zeros((len(mean), len(mean)), np.float32)
        found, waiting, last = [], [], labels.max()
        for species in range(last + 1):
            own = rows[np.flatnonzero(labels == species)]
            own -= mean
            own *= gain
            groups = cluster(own, min(centres, len(own) // ROWS_A_CENTRE))
            found.append(group_means(own, groups))
            own -= found[-1][groups]
            waiting.append(own)
            # One product for several small species is far quicker than one for each.
            if species == last or sum(part.size for part in waiting) >= PART_VALUES:
                differences = np.concatenate(waiting) if len(waiting) > 1 else own
                self.within += differences.T @ differences
                waiting.clear()
        self.within /= len(rows)
        self._owners = np.repeat(np.arange(len(found)), [len(own) for own in found])
        middle = group_means(np.concatenate(found), self._owners).mean(axis=0)
        self._centres = np.concatenate(found) - middle
        self._origin = mean + np.divide(middle, gain, out=np.zeros_like(mean), where=gain > 0)

    def space(self, shrinkage: float, dimensions: int, ignoring: Floats | None = None) -> Space:
        """Return the embedding. `ignoring` are differences of rows that say nothing of species."""
        from scipy import linalg

        target = (self.within.diagonal() + self.within.diagonal().mean()) / 2 + 1e-6
        spread = self.within * np.float32(1 - shrinkage) + np.diag(target * np.float32(shrinkage))
        if ignoring is not None:  # these can dwarf the rest, which float32 would lose
            spread = spread + scatter(ignoring * self._gain.astype(float))
        lower = linalg.cholesky(spread, lower=True, check_finite=False)
        axes = _main_axes(linalg.solve_triangular(lower, self._centres.T, lower=True), dimensions)
        projection = linalg.solve_triangular(lower, axes, lower=True, trans="T")
        if not axes.size:  # no feature tells any species apart
            projection = np.zeros((len(lower), 1), np.float32)
        centres = self._centres @ projection
        return Space(self._origin, projection * self._gain[:, None], centres, self._owners)


def _main_axes(columns: Floats, most: int) -> Floats:
    """Return unit vectors along which the columns spread most, solving the smaller problem."""
    from scipy import linalg

    wide = columns.shape[1] > len(columns)
    products = columns @ columns.T if wide else columns.T @ columns
    sizes, axes = linalg.eigh(products.astype(np.float64), driver="evd")
    kept = np.flatnonzero(sizes > sizes.max() * 1e-5)[-most:]
    found = axes[:, kept] if wide else columns @ (axes[:, kept] / np.sqrt(sizes[kept]))
    return np.asarray(found, np.float32)


def fit_nearest_mean(
    rows: Floats, labels: Ints, classes: int, ignoring: Floats | None = None
) -> Floats:
    """Return `[features + 1, classes]`: the weights of a plain classifier, then its offsets."""
    present, own = np.unique(labels, return_inverse=True)
    analysis = Analysis(Rows([rows]), own, rows.mean(axis=0), gains(rows), centres=1)
    space = analysis.space(PLAIN_SHRINKAGE, len(present), ignoring)
    slopes = space.projection.astype(float) @ space.centres.T
    weights = np.zeros((rows.shape[1] + 1, classes))
    weights[:-1, present], weights[-1] = slopes, ABSENT
    weights[-1, present] = -0.5 * (space.centres**2).sum(axis=1) - space.mean @ slopes
    return weights


def scores_of(rows: Floats, weights: Floats) -> Floats:
    return np.asarray(rows @ weights[:-1] + weights[-1])


def held_out_scores(
    rows: Floats, labels: Ints, folds: Ints, ignoring: Floats | None = None
) -> Floats:
    """Return each row's scores from a plain classifier that was fitted without its fold."""
    scores = np.zeros((len(rows), labels.max() + 1))
    for fold in np.unique(folds):
        if (fitted := folds != fold).any():
            weights = fit_nearest_mean(rows[fitted], labels[fitted], scores.shape[1], ignoring)
            scores[~fitted] = scores_of(rows[~fitted], weights)
    return scores


def gains(rows: Floats) -> Floats:
    """Return what standardises each feature."""
    deviation = rows.std(axis=0)
    return np.asarray(1 / (deviation + FLOOR * deviation.mean() + 1e-6))


def scatter(differences: Floats) -> Floats:
    return np.asarray(differences.T @ differences / len(differences))
