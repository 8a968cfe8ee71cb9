"""A fit: the rows that are kept, and the distance from a new row to each species' nearest."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from edgeid.plugin.classifier import Fitted, Floats, Ints

FLOOR = np.float32(0.02)  # added to squared distances, of which 2 is typical
FAR = np.float32(1e30)
BLOCK_VALUES = 1 << 22


class Store:
    """Training rows, scaled so that features which vary little within a species count most."""

    def __init__(self, features: Floats, labels: Ints, least: int, most: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        members = [np.flatnonzero(labels == species) for species in np.unique(labels)]
        within = np.mean([features[own].var(axis=0, dtype="f8") for own in members], axis=0)
        overall = features.var(axis=0, dtype="f8")
        varies = np.ptp(features, axis=0) > 0
        scales = varies / np.sqrt(within + 0.1 * overall + 1e-30)
        self.scales = (scales / (np.sqrt(overall @ scales**2) or 1)).astype(np.float32)
        self.origin = features.mean(axis=0, dtype="f8").astype(np.float32)

        members = [random.permutation(own)[:most] for own in members]
        points = (features[np.concatenate(members)] - self.origin) * self.scales
        # |x - p|^2 is |x|^2 - 2 x.p + |p|^2. A last point, far from all, pads the smaller species.
        self.slopes = np.pad(-2 * points.T, [(0, 0), (0, 1)])
        self.offsets = np.append((points**2).sum(axis=1), FAR)
        counts = [len(own) for own in members]
        self.places = np.full((len(counts), max(*counts, least)), len(points))
        for row, count, end in zip(self.places, counts, np.cumsum(counts), strict=True):
            # A species with too few rows counts them again.
            row[: max(count, least)] = np.resize(np.arange(end - count, end), max(count, least))

    def nearest(self, rows: Floats, k: int) -> Floats:
        """Return `[n, species, k]`: the smallest squared distances, in rising order."""
        found = np.empty((len(rows), len(self.places), k), np.float32)
        step = max(BLOCK_VALUES // self.places.size, 1)
        for start in range(0, len(rows), step):
            points = (rows[start : start + step] - self.origin) * self.scales
            squares = (points @ self.slopes + self.offsets).take(self.places, axis=1)
            squares.sort(axis=2)
            found[start : start + step] = squares[..., :k] + (points**2).sum(axis=1)[:, None, None]
        return found


def log_shares(nearest: Floats, sharpness: float) -> Floats:
    """Return the logarithms of shares that fall as a power of each species' mean distance."""
    scores = np.float32(-sharpness) * np.log(nearest.mean(axis=2) + FLOOR)
    scores -= scores.max(axis=1, keepdims=True)
    return np.asarray(scores - np.log(np.exp(scores).sum(axis=1, keepdims=True)))


class Neighbours(Fitted):
    def __init__(self, store: Store, k: int, sharpness: float) -> None:
        self._store, self._k, self._sharpness = store, k, sharpness
        self.settings = {"k": k, "sharpness": sharpness}
        self.operations = store.slopes.size

    def probabilities(self, rows: Floats) -> Floats:
        return np.exp(log_shares(self._store.nearest(rows, self._k), self._sharpness))

    def export(self) -> bytes:
        store, node = self._store, helper.make_node
        constants = {
            "origin": store.origin,
            "scales": store.scales,
            "slopes": store.slopes,
            "offsets": store.offsets,
            "places": store.places.astype(np.int64),
            "k": np.array([self._k], np.int64),
            "floor": np.array(FLOOR),
            "power": np.array(-self._sharpness, np.float32),
        }
        nodes = [
            node("Sub", ["features", "origin"], ["centred"]),
            node("Mul", ["centred", "scales"], ["points"]),
            node("Gemm", ["points", "slopes", "offsets"], ["squares"]),
            node("Gather", ["squares", "places"], ["by_species"], axis=1),
            node("TopK", ["by_species", "k"], ["nearest", "which"], largest=0),
            node("ReduceMean", ["nearest"], ["mean"], axes=[2], keepdims=0),
            node("ReduceSumSquare", ["points"], ["length"], axes=[1]),
            node("Sum", ["mean", "length", "floor"], ["distances"]),
            node("Log", ["distances"], ["logs"]),
            node("Mul", ["logs", "power"], ["scores"]),
            node("Softmax", ["scores"], ["probabilities"], axis=1),
        ]
        width, species = len(store.origin), len(store.places)
        graph = helper.make_graph(
            nodes,
            "knn",
            [helper.make_tensor_value_info("features", TensorProto.FLOAT, [None, width])],
            [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [None, species])],
            [numpy_helper.from_array(array, name) for name, array in constants.items()],
        )
        # The defaults of onnx are newer than ONNX Runtime accepts.
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        return bytes(model.SerializeToString())
