"""The contract of a classifier."""

import msgspec
import numpy as np

from edgeid.imaging.arrays import Floats, Ints
from edgeid.plugin.classifier import Classifier, Fitted
from edgeid.plugin.estimator import as_fitted
from edgeid.plugin.guards import GuardedClassifier, array_fault, export_fault
from edgeid.plugin.testing.promises import on_threads, require, require_rows, without_raising

WIDTH = 8


def check_classifier(classifier: Classifier) -> None:
    """Fit plainly different species, many rows and few, and compare the graph with the fit."""
    for species in (2, 5):
        with without_raising(f"it must fit {species} species"):
            _check_fit(classifier, species)
            GuardedClassifier("it", classifier).check(species, WIDTH)
    # Cross-validation leaves a rare species one row, and a fold may hold all that it has.
    labels = np.array([0, 0, 0, 1, 1, 1, 2])
    features, unseen = _rows(labels)
    with without_raising("it must fit a species that has one row"):
        fitted = as_fitted(classifier.fit(features, labels, np.array([0, 1, -1, 0, 1, -1, 0]), 0))
        _check_answers(fitted, unseen, 3)


def _check_fit(classifier: Classifier, species: int) -> None:
    labels = np.arange(species).repeat(18)
    (features, unseen), folds = _rows(labels), np.arange(len(labels)) % 4 - 1
    before = features.copy()
    fitted = as_fitted(classifier.fit(features, labels, folds, 0))
    require(np.array_equal(features, before), "it must not write to the features, which are shared")
    found = _check_answers(fitted, unseen, species)
    require((found.argmax(axis=1) == labels).mean() > 0.8, f"it must tell {species} species apart")
    require(fitted.operations > 0, "`operations` must be above 0")
    with without_raising("`settings` must be plain JSON values"):
        settings = msgspec.json.decode(msgspec.json.encode(dict(fitted.settings)))
    repeated = as_fitted(classifier.fit(features, labels, folds, 0)).probabilities(unseen)
    require(np.allclose(repeated, found, atol=1e-6), "the same seed must give the same fit")

    def refit(order: Ints) -> Fitted:
        return as_fitted(classifier.fit(features, order[labels], folds, 0, settings))

    orders = [np.arange(species), np.arange(species)[::-1]]
    alone = [refit(order).probabilities(unseen) for order in orders]
    require((alone[0].argmax(axis=1) == labels).mean() > 0.8, "it must fit with its settings")
    together = [fit.probabilities(unseen) for fit in on_threads(refit, orders)]
    same = np.allclose(together, alone, atol=1e-6)
    require(same, "threads share it, so each fit must keep what it learnt to itself")


def _check_answers(fitted: Fitted, unseen: Floats, species: int) -> Floats:
    found = fitted.probabilities(unseen)
    require_rows("probabilities", found, (len(unseen), species), f"{species} species")
    shares = (found >= 0).all() and np.allclose(found.sum(axis=1), 1, atol=1e-3)
    require(shares, "each row of `probabilities` must be shares that sum to 1")
    far = np.isfinite(fitted.probabilities(unseen * 100)).all()
    require(far, "`probabilities` must give finite numbers for rows far from all that it has seen")
    if (embedding := fitted.embedding(unseen)) is not None:
        fault = array_fault("embeddings", embedding, len(unseen), None)
        require(not fault, f"`embedding` must give finite rows, but it {fault}")
    fault = export_fault(fitted.export(), fitted, unseen)
    require(not fault, f"the exported graph must answer as the fit does, but it {fault}")
    return found


def _rows(labels: Ints) -> tuple[Floats, Floats]:
    """Return rows to fit, and others of the same species."""
    noise = np.random.default_rng(labels.max() + 1).normal(size=(2, len(labels), WIDTH))
    features, unseen = (6 * np.eye(WIDTH)[labels] + noise).astype(np.float32)
    features[:, -1] = unseen[:, -1] = 1  # real features include constant ones
    return features, unseen
