"""A plain linear classifier, with which training examines its own pictures."""

import numpy as np
from scipy import linalg

from edgeid.imaging.arrays import Floats, Ints

SHRINKAGE = 0.3  # towards independent features; enough for a few pictures of each species
NEVER = -1e6  # the score of a class that has no rows


def fit_nearest_mean(
    rows: Floats, labels: Ints, classes: int, ignoring: Floats | None = None
) -> Floats:
    """Return `[features + 1, classes]`: the weights of a discriminant analysis, then its offsets.

    `ignoring` are differences between rows that say nothing of the class.
    """
    middle, gain = rows.mean(axis=0), gains(rows)
    counts = np.bincount(labels, minlength=classes)
    points = (rows - middle) * gain
    means = np.zeros((classes, rows.shape[1]), np.float32)
    np.add.at(means, labels, points / counts[labels, None].astype(np.float32))
    within = scatter(points - means[labels])
    target = (within.diagonal() + within.diagonal().mean()) / 2 + 1e-4
    spread = (1 - SHRINKAGE) * within + SHRINKAGE * np.diag(target)
    if ignoring is not None:
        spread += scatter(ignoring * gain)
    weights = linalg.solve(spread.astype(np.float64), means.T, assume_a="pos")
    offsets = -0.5 * (means.T * weights).sum(axis=0) - (middle * gain) @ weights
    return np.vstack([weights * gain[:, None], np.where(counts, offsets, NEVER)])


def scores_of(rows: Floats, weights: Floats) -> Floats:
    return np.asarray(rows @ weights[:-1] + weights[-1])


def held_out_scores(
    rows: Floats, labels: Ints, folds: Ints, ignoring: Floats | None = None
) -> Floats:
    """Return each row's scores from a classifier that was fitted without its fold."""
    scores = np.zeros((len(rows), labels.max() + 1))
    for fold in np.unique(folds):
        if (fitted := folds != fold).any():
            weights = fit_nearest_mean(rows[fitted], labels[fitted], scores.shape[1], ignoring)
            scores[~fitted] = scores_of(rows[~fitted], weights)
    return scores


def gains(rows: Floats) -> Floats:
    """Return what standardises each feature. A nearly constant one is not blown up into noise."""
    deviation = rows.std(axis=0)
    return np.asarray(1 / (deviation + 0.05 * deviation.mean() + 1e-6))


def scatter(differences: Floats) -> Floats:
    return np.asarray(differences.T @ differences / len(differences))
