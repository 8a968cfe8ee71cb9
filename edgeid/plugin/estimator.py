"""Makes a fitted scikit-learn estimator serve as a classifier's fit. skl2onnx exports it."""

import functools
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from edgeid.plugin.classifier import Estimator, Fitted, Floats, Settings
from edgeid.plugin.graph import OPSETS

__all__ = ["FittedEstimator"]

# The attributes in which estimators keep their parts, and the numbers that a row meets.
PARTS = (
    *("steps", "transformer_list", "best_estimator_", "estimators_", "final_estimator_"),
    *("calibrated_classifiers_", "estimator", "_predictors"),
    *("coef_", "coefs_", "support_vectors_", "_fit_X", "theta_", "feature_log_prob_"),
    *("rotations_", "components_", "scale_"),
)
LEAF_WEIGHTS = ("class_weights", "class_ids", "class_nodeids", "class_treeids")


class FittedEstimator(Fitted):
    """A fitted estimator or Pipeline, with the settings that a search chose for it.

    Its `operations` are the weights that a row is multiplied by, and the tree nodes that it passes.
    """

    def __init__(self, estimator: Estimator, settings: Settings | None = None) -> None:
        if not hasattr(estimator, "predict_proba"):
            raise TypeError(f"{type(estimator).__name__} has no `predict_proba`")
        self._estimator, self.settings = estimator, settings or {}
        self.operations = max(round(sum(map(_operations, _parts(estimator)))), 1)

    def probabilities(self, rows: Floats) -> Floats:
        with one_thread():
            return np.asarray(self._estimator.predict_proba(rows), np.float32)

    def export(self) -> bytes:
        from skl2onnx import convert_sklearn
        from skl2onnx.common.data_types import FloatTensorType

        _round_thresholds_down(self._estimator)
        rows = FloatTensorType([None, self._estimator.n_features_in_])
        model = convert_sklearn(
            self._estimator,
            "edgeid",  # or it draws a name, and no two files are the same
            [("features", rows)],
            target_opset=OPSETS,
            options={"zipmap": False},
        )
        del model.graph.output[0]  # the label, which is not always that of the best probability
        model.opset_import.sort(key=lambda opset: opset.domain)
        for node in model.graph.node:
            if node.op_type == "TreeEnsembleClassifier":
                _drop_zero_weights({field.name: field for field in node.attribute})
        return bytes(model.SerializeToString())


def as_fitted(given: Fitted | Estimator) -> Fitted:
    """Take what a classifier's `fit` returned."""
    return FittedEstimator(given) if hasattr(given, "get_params") else given  # type: ignore[arg-type,return-value]


def one_thread() -> AbstractContextManager[object]:
    """Keep scikit-learn's OpenMP loops on this thread, since each core has a job of its own."""
    limits: AbstractContextManager[object] = _openmp().limit(limits=1)
    return limits


@functools.cache
def _openmp() -> Any:
    import sklearn  # noqa: F401 - it loads the library that is looked for
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def _drop_zero_weights(fields: dict[str, Any]) -> None:
    """skl2onnx writes a weight for every species in every leaf, and nearly all of them are 0."""
    if len(fields["classlabels_int64s"].ints) > 2:  # with two, one weight stands for both
        kept = np.flatnonzero(np.array(fields["class_weights"].floats))
        for name in LEAF_WEIGHTS:
            values = fields[name].floats or fields[name].ints
            values[:] = np.array(values)[kept].tolist()


def _round_thresholds_down(estimator: Any) -> None:
    """Give histogram boosting's trees float32 thresholds, between the same float32 values.

    skl2onnx takes the nearest, which sends a value that lies just above a threshold the wrong way.
    """
    for part in _parts(estimator):
        if hasattr(part, "nodes"):
            exact = part.nodes["num_threshold"]
            near = exact.astype(np.float32)
            exact[:] = np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near)


def _parts(whole: Any) -> Iterator[Any]:
    """Yield an estimator's arrays of numbers, and its trees."""
    is_array = isinstance(whole, np.ndarray)
    if (is_array and whole.dtype != object) or hasattr(whole, "tree_") or hasattr(whole, "nodes"):
        yield whole
        return
    listed = is_array or isinstance(whole, list | tuple)
    for part in (
        whole if listed else [getattr(whole, name) for name in PARTS if hasattr(whole, name)]
    ):
        yield from _parts(part)


def _operations(part: Any) -> float:
    if isinstance(part, np.ndarray):
        return part.size
    passing = part.tree_.n_node_samples if hasattr(part, "tree_") else part.nodes["count"]
    return float(passing.sum() / passing[0])
