"""Holds extractors and classifiers to their contracts, at work and in the test kit alike.

A `..._fault` function returns the rest of a sentence that starts with the plugin's title.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from edgeid.errors import EdgeIdError, PluginError
from edgeid.imaging.arrays import Floats, Ints
from edgeid.plugin.classifier import Classifier, Fitted, Settings
from edgeid.plugin.estimator import as_fitted
from edgeid.plugin.registry import Registry, in_words
from edgeid.plugin.rows import Rows
from edgeid.runtime import Graph

EXPORT_TOLERANCE = 5e-3


def array_fault(what: str, given: object, rows: int, columns: int | None) -> str | None:
    """Ask for finite numbers shaped `(rows, columns)`, of any width if `columns` is None."""
    if not isinstance(given, np.ndarray) or given.dtype.kind not in "fiub":
        kind = f"an array of {given.dtype}" if hasattr(given, "dtype") else type(given).__name__
        return f"gave its {what} as {kind}, and not as a NumPy array of numbers"
    if given.ndim != 2 or given.shape != (rows, columns or given.shape[1]):
        return f"gave {what} shaped {given.shape} where ({rows}, {columns or 'any'}) is expected"
    # The product is quicker than the full test, which only an overflow needs.
    if not math.isfinite(np.vdot(given, given)) and not np.isfinite(given).all():
        return f"gave NaN or infinity among its {what}"
    return None


def export_fault(data: bytes, fitted: Fitted, rows: Floats) -> str | None:
    """Compare a graph with its fit, on these rows and on one alone, as identifying runs it."""
    expected = {"probabilities": fitted.probabilities(rows), "embedding": fitted.embedding(rows)}
    try:
        graph = Graph(data)
        for name, own in expected.items():
            same = (name in graph.outputs) == (own is not None)
            if same and own is not None:
                same = all(
                    _near(graph.run(rows[:count], [name])[0], own[:count]) for count in (None, 1)
                )
            if not same:
                return f"exports a graph that does not give the {name} that its fit gives"
    except EdgeIdError as error:
        return f"exports a graph that cannot be used: {in_words(error)}"
    return None


def _near(exported: Floats, own: Floats) -> bool:
    allowed = EXPORT_TOLERANCE * max(1, np.abs(own).max())
    return exported.shape == own.shape and bool(np.abs(exported - own).max() <= allowed)


def failure(title: str, error: Exception) -> PluginError:
    return PluginError(f"{title} failed: {in_words(error)}.")


@contextmanager
def entered(title: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise failure(title, error) from error


def refuse(title: str, fault: str | None) -> None:
    if fault:
        raise PluginError(f"{title} {fault}.")


@dataclass(frozen=True)
class GuardedClassifier(Classifier):
    """Turns any fault of a classifier into a `PluginError` that names it and its package."""

    title: str
    classifier: Classifier

    @classmethod
    def build(
        cls, registry: Registry, name: str, options: Mapping[str, object]
    ) -> "GuardedClassifier":
        return cls(registry.title("classifier", name), registry.build("classifier", name, options))

    def check(self, species: int, width: int) -> None:
        try:
            if hasattr(self.classifier, "check"):  # a plugin need not inherit from `Classifier`
                self.classifier.check(species, width)
        except ValueError as error:
            why = " ".join(str(error).split()).rstrip(".")
            raise PluginError(f"{self.title} cannot be used: {why}.") from error
        except Exception as error:
            raise failure(self.title, error) from error

    def fit(
        self,
        features: Floats | Rows,
        labels: Ints,
        folds: Ints,
        seed: int,
        settings: Settings | None = None,
    ) -> "GuardedFit":
        given: Any = features
        if isinstance(features, Rows) and not getattr(self.classifier, "takes_rows", False):
            given = features[:]
        with entered(self.title):
            fitted = as_fitted(self.classifier.fit(given, labels, folds, seed, settings))
            return GuardedFit(self.title, fitted, int(labels.max()) + 1)


class GuardedFit(Fitted):
    """A fit whose answers are checked, and whose faults name the plugin."""

    def __init__(self, title: str, fitted: Fitted, species: int) -> None:
        self._title, self.fitted, self._species = title, fitted, species
        self.settings, self.operations = dict(fitted.settings), int(fitted.operations)
        msgspec.json.encode(self.settings)  # fails now, and not when the model is saved

    def probabilities(self, rows: Floats) -> Floats:
        with entered(self._title):
            given = self.fitted.probabilities(rows)
        refuse(self._title, array_fault("probabilities", given, len(rows), self._species))
        return given

    def embedding(self, rows: Floats) -> Floats | None:
        with entered(self._title):
            given = self.fitted.embedding(rows)
        if given is not None:
            refuse(self._title, array_fault("embeddings", given, len(rows), None))
        return given

    def export(self) -> bytes:
        with entered(self._title):
            return self.fitted.export()

    def export_checked(self, unseen: Floats) -> bytes:
        """Return the graph, if it answers as the fit does on these rows."""
        data = self.export()
        refuse(self._title, export_fault(data, self, unseen))
        return data
