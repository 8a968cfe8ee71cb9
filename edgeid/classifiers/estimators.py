"""Any of scikit-learn's own classifiers, by its class name."""

import inspect
import math
import warnings
from typing import Any

import numpy as np

from edgeid.classifiers.discriminant import search_trials
from edgeid.errors import suggest
from edgeid.plugin.classifier import Classifier, Floats, Ints, Settings
from edgeid.plugin.estimator import FittedEstimator, one_thread
from edgeid.plugin.guards import export_fault

MOST_COMBINATIONS = 256  # each costs three fits, for each head
# Scaling does nothing for trees, and its rounding would move rows across their thresholds.
TREES = ("sklearn.tree", "sklearn.ensemble")
# The made-up rows of `check`: enough for an estimator's own five folds, and for 100 neighbours.
TRIAL_ROWS, TRIAL_ROWS_A_SPECIES = 120, 6


class Sklearn(Classifier):
    """One of scikit-learn's classifiers. Any other option is a parameter, or a list to search."""

    def __init__(
        self,
        estimator: str = "LogisticRegression",
        standardise: bool | None = None,
        **parameters: Any,
    ) -> None:
        self._kind = _classifier_named(estimator)
        defaults = {
            key: one.default for key, one in inspect.signature(self._kind).parameters.items()
        }
        if unknown := parameters.keys() - defaults.keys():
            key = min(unknown)
            raise ValueError(f"{estimator} has no parameter {key!r}. {suggest(key, defaults)}")
        self._seeded = "random_state" in defaults
        is_tree = self._kind.__module__.startswith(TREES)
        self._standardise = not is_tree if standardise is None else standardise
        self._grid = {key: _values(given, defaults[key]) for key, given in parameters.items()}
        if not 0 < math.prod(map(len, self._grid.values())) <= MOST_COMBINATIONS:
            raise ValueError(f"its lists must give 1 to {MOST_COMBINATIONS} combinations")

    def check(self, species: int, width: int) -> None:
        from sklearn.model_selection import ParameterGrid

        # Its warnings would be about rows that are not the user's.
        with one_thread(), warnings.catch_warnings(action="ignore"):
            for settings in ParameterGrid(self._grid):
                if fault := self._fault(settings, species, width):
                    given = ", ".join(f"{key}={value!r}" for key, value in settings.items())
                    raise ValueError(f"{self._kind.__name__}({given}) {fault}")

    def fit(
        self,
        features: Floats,
        labels: Ints,
        folds: Ints,
        seed: int,
        settings: Settings | None = None,
    ) -> FittedEstimator:
        with one_thread():
            if settings is None:
                settings = self._search(features, labels, folds, seed)
            return FittedEstimator(self._pipeline(settings, seed).fit(features, labels), settings)

    def _pipeline(self, settings: Settings, seed: int) -> Any:
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        estimator = self._kind(**{"random_state": seed} if self._seeded else {})
        return make_pipeline(
            *[StandardScaler()] * self._standardise, estimator.set_params(**settings)
        )

    def _search(self, features: Floats, labels: Ints, folds: Ints, seed: int) -> Settings:
        """Return the first of the combinations that get the most held-out rows right."""
        from sklearn.model_selection import ParameterGrid, cross_val_score

        grid: list[Settings] = list(ParameterGrid(self._grid))
        splits = list(search_trials(labels, folds, seed))
        if len(grid) == 1 or not splits:
            return grid[0]

        def accuracy(settings: Settings) -> float:
            pipeline = self._pipeline(settings, seed)
            scores = cross_val_score(pipeline, features, labels, cv=splits, error_score="raise")
            return float(scores.mean())

        return max(grid, key=accuracy)

    def _fault(self, settings: Settings, species: int, width: int) -> str | None:
        """Fit made-up rows, export the fit and compare the two, as training will."""
        pipeline = self._pipeline(settings, 0)
        if not hasattr(pipeline, "predict_proba"):
            cure = "set probability = true" if hasattr(pipeline[-1], "probability") else ""
            return f"gives no probabilities; {cure or 'choose another estimator or loss'}"
        # A few estimators need more rows of each species than there are features.
        for each in (max(TRIAL_ROWS_A_SPECIES, TRIAL_ROWS // species), width + 2):
            labels = np.arange(species).repeat(each)
            rows, unseen = _made_up_rows(labels, width)
            try:
                fitted = FittedEstimator(pipeline.fit(rows, labels))
                break
            except ValueError as error:
                refusal = error
        else:
            return f"cannot be fitted: {refusal}"
        try:
            graph = fitted.export()
        except Exception as error:  # noqa: BLE001 - its errors share no narrower base
            return f"is not converted by skl2onnx: {str(error).partition(chr(10))[0]}"
        fault = export_fault(graph, fitted, unseen[:: -(-len(unseen) // TRIAL_ROWS)])
        return fault and f"is not converted rightly: skl2onnx {fault}"


def _made_up_rows(labels: Ints, width: int) -> Floats:
    """Return two rows for each label. The species overlap, as sure answers hide a wrong graph."""
    random = np.random.default_rng(0)
    traits = random.random((labels.max() + 1, 4))[labels] + random.random((2, len(labels), 4))
    noise = random.random((2, len(labels), width))
    return np.asarray(traits @ random.random((4, width)) + noise / 2, np.float32)


def _classifier_named(name: str) -> Any:
    """Look the name up among scikit-learn's own, so that a recipe can import nothing else."""
    from sklearn.utils import all_estimators

    known = dict(all_estimators("classifier"))
    if name not in known:
        raise ValueError(f"scikit-learn has no classifier class {name!r}. {suggest(name, known)}")
    if any(one.default is one.empty for one in inspect.signature(known[name]).parameters.values()):
        raise ValueError(
            f"{name} wraps other estimators, which a recipe cannot give; "
            "return it from a plugin: edgeid plugins new NAME --kind classifier"
        )
    return known[name]


def _values(given: Any, default: Any) -> list[Any]:
    """Return the values to try. TOML has no None, so it is written as text."""
    several = isinstance(given, list | tuple)
    if several and isinstance(default, tuple):  # one value is a list, as `hidden_layer_sizes` is
        several = any(isinstance(value, list | tuple) for value in given)
    return [None if value == "None" else value for value in (given if several else [given])]
