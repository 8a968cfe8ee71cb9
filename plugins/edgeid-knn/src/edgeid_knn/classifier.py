"""Chooses the number of neighbours, and how sharply distance turns into probability."""

import numpy as np

from edgeid.plugin.classifier import Classifier, Floats, Ints, Settings
from edgeid_knn.neighbours import Neighbours, Store, log_shares

SHARPNESSES = (1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0, 24.0, 32.0)
UNSEARCHED_SHARPNESS = 8.0
MOST_HELD_OUT = 500  # rows of a fold; more would not change the choice


class Knn(Classifier):
    """Ranks the species by the mean squared distance to their `k` nearest training rows.

    A vote would give most species no share at all, and would favour those with many pictures.
    """

    def __init__(self, k: int | tuple[int, ...] = (1, 3, 5), rows_each: int = 200) -> None:
        self._ks = sorted({k} if isinstance(k, int) else set(k))
        self._rows_each = rows_each
        if not self._ks or not 1 <= self._ks[0] <= self._ks[-1] <= rows_each:
            raise ValueError(f"k must be from 1 to rows_each, which is {rows_each}")

    def fit(
        self,
        features: Floats,
        labels: Ints,
        folds: Ints,
        seed: int,
        settings: Settings | None = None,
    ) -> Neighbours:
        settings = settings or self._search(features, labels, folds, seed)
        store = Store(features, labels, settings["k"], self._rows_each, seed)
        return Neighbours(store, settings["k"], settings["sharpness"])

    def _search(self, features: Floats, labels: Ints, folds: Ints, seed: int) -> Settings:
        """Return the settings with the least log loss on held-out rows."""
        losses = np.zeros((len(self._ks), len(SHARPNESSES)))
        for fold in np.unique(folds[folds >= 0]):
            rest = folds != fold
            known = np.unique(labels[rest])
            held = np.flatnonzero(~rest & np.isin(labels, known))
            if not len(held):
                continue
            held = np.random.default_rng(seed).permutation(held)[:MOST_HELD_OUT]
            store = Store(features[rest], labels[rest], self._ks[-1], self._rows_each, seed)
            nearest = store.nearest(features[held], self._ks[-1])
            # So few rows without a mistake are not yet certainty.
            doubt = 1 / (len(labels) + 2)
            truth = (1 - doubt) * (labels[held, None] == known) + doubt / len(known)
            losses -= [
                [(truth * log_shares(nearest[..., :k], sharp)).sum() for sharp in SHARPNESSES]
                for k in self._ks
            ]
        if not losses.any():
            return {"k": self._ks[0], "sharpness": UNSEARCHED_SHARPNESS}
        row, column = divmod(int(losses.argmin()), len(SHARPNESSES))
        return {"k": self._ks[row], "sharpness": SHARPNESSES[column]}
