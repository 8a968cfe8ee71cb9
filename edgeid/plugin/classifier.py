"""A classifier fits feature rows to species, and exports the result as an ONNX graph."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Protocol

from edgeid.imaging.arrays import Floats, Ints

__all__ = ["Classifier", "Estimator", "Fitted", "Floats", "Ints", "Settings"]

Settings = Mapping[str, Any]  # plain JSON values


class Estimator(Protocol):
    """A fitted scikit-learn estimator or Pipeline that gives probabilities."""

    n_features_in_: int

    def predict_proba(self, rows: Floats, /) -> Any: ...


class Fitted(ABC):
    """A classifier that has been fitted to some rows."""

    settings: Settings  # what the search chose, or what was given in its place
    operations: int  # for one row: support vectors x dimensions for an SVM, the like for others

    @abstractmethod
    def probabilities(self, rows: Floats) -> Floats:
        """Return float32 `[n, k]`, each row summing to 1."""

    def embedding(self, rows: Floats) -> Floats | None:
        """Return `[n, e]` if the classifier has a space where a species' pictures lie close."""
        return None

    @abstractmethod
    def export(self) -> bytes:
        """Return an ONNX graph from float32 `[n, d]` to `probabilities`, and any `embedding`."""


class Classifier(ABC):
    """Fits feature rows to species. One instance serves every thread."""

    takes_rows = False  # `fit` also takes `Rows` for its features, which spares a copy of them

    @abstractmethod
    def fit(
        self,
        features: Floats,
        labels: Ints,
        folds: Ints,
        seed: int,
        settings: Settings | None = None,
    ) -> Fitted | Estimator:
        """Fit float32 `[n, d]` features to labels in which each of `0 .. k - 1` occurs.

        Without `settings`, search for them by holding out each fold in turn. `folds` gives each
        row's fold; a row of fold -1 is never held out, and a fold may hold all rows of a species.
        With `settings`, use them and search for nothing.
        """

    def check(self, species: int, width: int) -> None:  # noqa: B027 - most have nothing to check
        """Raise ValueError if it cannot serve so many species and features.

        Training and the cascade study call this before they read any picture.
        """
