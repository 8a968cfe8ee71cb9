"""Linear discriminant analysis with shrinkage, and one or several centres for each species."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edgeid.plugin.classifier import Classifier, Fitted, Floats, Ints, Settings
from edgeid.plugin.clusters import cluster

SHARPNESSES = np.geomspace(0.005, 2, 16)
SEARCH_ROWS = 4000  # held out, at most, for each setting


class Linear(Classifier):
    """Shrinkage discriminant analysis: one small matrix product for a picture.

    `shrinkage` (towards independent features) and `centres` (for a species) list the values to
    search. Every species counts the same, however many pictures it has.
    """

    def __init__(
        self,
        shrinkage: tuple[float, ...] = (0.1, 0.3, 0.6),
        centres: tuple[int, ...] = (1, 3),
        dimensions: int = 128,
    ) -> None:
        if not shrinkage or not all(0 < value <= 1 for value in shrinkage):
            raise ValueError("shrinkage must list values above 0 and up to 1")
        if not centres or min(centres) < 1 or dimensions < 1:
            raise ValueError("centres and dimensions must be 1 or more")
        self._shrinkages, self._centres, self._dimensions = shrinkage, centres, dimensions

    def fit(
        self,
        features: Floats,
        labels: Ints,
        folds: Ints,
        seed: int,
        settings: Settings | None = None,
    ) -> Fitted:
        settings = settings or self._search(features, labels, folds)
        (discriminant,) = self._solve(
            features, labels, settings["centres"], [settings["shrinkage"]]
        )
        return _Fit(discriminant, settings)

    def _search(self, features: Floats, labels: Ints, folds: Ints) -> Settings:
        losses = np.zeros((len(self._centres), len(self._shrinkages), len(SHARPNESSES)))
        for fold in np.unique(folds[folds >= 0]):
            known, fit_labels = np.unique(labels[folds != fold], return_inverse=True)
            held = np.flatnonzero((folds == fold) & np.isin(labels, known))
            if len(known) < 2 or not len(held):
                continue
            held = held[:: -(-(folds >= 0).sum() // SEARCH_ROWS)]
            truth = (np.arange(len(held)), np.searchsorted(known, labels[held]))
            for first, centres in enumerate(self._centres):
                solved = self._solve(features[folds != fold], fit_labels, centres, self._shrinkages)
                for second, discriminant in enumerate(solved):
                    scores = discriminant.scores(features[held])
                    for third, sharpness in enumerate(SHARPNESSES):
                        own = discriminant.shares(scores * np.float32(sharpness))[truth]
                        losses[first, second, third] -= np.log(own + 1e-3).sum()
        grid = itertools.product(self._centres, self._shrinkages, SHARPNESSES.tolist())
        best = list(grid)[losses.argmin()]
        return dict(zip(("centres", "shrinkage", "sharpness"), best, strict=True))

    def _solve(
        self, features: Floats, labels: Ints, centres: int, shrinkages: Sequence[float]
    ) -> Iterator["_Discriminant"]:
        from scipy import linalg

        mean, deviation = features.mean(axis=0), features.std(axis=0)
        # The floor keeps a bin that is almost always empty from being blown up into noise.
        gain = np.where(deviation > 1e-7, 1 / (deviation + 0.05 * np.median(deviation) + 1e-12), 0)
        rows = (features - mean) * gain
        means, owners = [], []
        for species in range(labels.max() + 1):
            own = np.flatnonzero(labels == species)
            groups = cluster(rows[own], min(centres, max(len(own) // 3, 1)))
            for group in range(groups.max() + 1):
                members = own[groups == group]
                means.append(rows[members].mean(axis=0))
                rows[members] -= means[-1]
                owners.append(species)
        within = rows.T @ rows / len(rows)
        target = (within.diagonal() + within.diagonal().mean()) / 2 + 1e-6
        middles = np.array(means) - np.mean(means, axis=0)
        for shrinkage in shrinkages:
            spread = within * np.float32(1 - shrinkage) + np.diag(target * np.float32(shrinkage))
            directions = linalg.cho_solve(linalg.cho_factor(spread, check_finite=False), middles.T)
            # The axes along which the centres differ most, in units of the spread within species.
            sizes, axes = linalg.eigh((middles @ directions).astype(np.float64))
            kept = np.flatnonzero(sizes > sizes.max() * 1e-5)[-self._dimensions :]
            projection = directions @ (axes[:, kept] / np.sqrt(sizes[kept])).astype(np.float32)
            if not len(kept):  # no feature tells any species apart
                projection = np.zeros((len(mean), 1), np.float32)
            yield _Discriminant(
                mean,
                (projection * gain[:, None]).astype(np.float32),
                np.array(means) @ projection,
                np.eye(labels.max() + 1, dtype=np.float32)[owners],
            )


@dataclass(frozen=True)
class _Discriminant:
    mean: Floats  # [features]
    projection: Floats  # [features, embedding]
    centres: Floats  # [centres, embedding]
    owners: Floats  # [centres, species], 1 where a centre is that species'

    @property
    def offsets(self) -> Floats:
        offsets: Floats = -0.5 * (self.centres**2).sum(axis=1)
        return offsets

    def embed(self, rows: Floats) -> Floats:
        return (rows - self.mean) @ self.projection

    def scores(self, rows: Floats) -> Floats:
        """Return minus half the squared distance to each centre, less a constant for each row."""
        return self.embed(rows) @ self.centres.T + self.offsets

    def shares(self, scores: Floats) -> Floats:
        weights = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -60)) @ self.owners
        shares: Floats = weights / weights.sum(axis=1, keepdims=True)
        return shares


class _Fit(Fitted):
    def __init__(self, discriminant: _Discriminant, settings: Settings) -> None:
        self._it, self.settings = discriminant, settings
        self._sharpness = np.float32(settings["sharpness"])
        self.operations = discriminant.projection.size + discriminant.centres.size

    def probabilities(self, rows: Floats) -> Floats:
        return self._it.shares(self._it.scores(rows) * self._sharpness)

    def embedding(self, rows: Floats) -> Floats:
        return self._it.embed(rows)

    def export(self) -> bytes:
        from onnx import TensorProto, helper, numpy_helper

        it = self._it
        constants = {
            "mean": it.mean,
            "projection": it.projection,
            "centres": it.centres.T * self._sharpness,
            "offsets": it.offsets * self._sharpness,
            "owners": it.owners,
        }
        nodes = [
            helper.make_node("Sub", ["rows", "mean"], ["centred"]),
            helper.make_node("MatMul", ["centred", "projection"], ["embedding"]),
            helper.make_node("Gemm", ["embedding", "centres", "offsets"], ["scores"]),
            helper.make_node("Softmax", ["scores"], ["shares"]),
            helper.make_node("MatMul", ["shares", "owners"], ["probabilities"]),
        ]
        widths = {
            "rows": len(it.mean),
            "probabilities": it.owners.shape[1],
            "embedding": it.projection.shape[1],
        }
        rows, *outputs = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, width])
            for name, width in widths.items()
        )
        tensors = [
            numpy_helper.from_array(array.astype(np.float32), name)
            for name, array in constants.items()
        ]
        graph = helper.make_graph(nodes, "linear", [rows], outputs, tensors)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        data: bytes = model.SerializeToString()
        return data
