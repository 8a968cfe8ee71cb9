"""A fit: the rows that are kept, and the distance from a new row to each species' nearest."""

import numpy as np

from edgeid.plugin.classifier import Fitted, Floats, Ints
from edgeid.plugin.graph import Nodes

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
    """The stored rows, with how many neighbours count and how sharply distance does."""

    def __init__(self, store: Store, k: int, sharpness: float) -> None:
        self._store, self._k, self._sharpness = store, k, sharpness
        self.settings = {"k": k, "sharpness": sharpness}
        self.operations = store.slopes.size

    def probabilities(self, rows: Floats) -> Floats:
        return np.exp(log_shares(self._store.nearest(rows, self._k), self._sharpness))

    def export(self) -> bytes:
        store, nodes = self._store, Nodes()
        points = nodes.add("Mul", nodes.add("Sub", "features", store.origin), store.scales)
        squares = nodes.add("Gemm", points, store.slopes, store.offsets)
        by_species = nodes.add("Gather", squares, store.places, axis=1)
        nearest, _ = nodes.add_several(2, "TopK", by_species, np.array([self._k]), largest=0)
        mean = nodes.add("ReduceMean", nearest, axes=[2], keepdims=0)
        length = nodes.add("ReduceSumSquare", points, axes=[1])
        logs = nodes.add("Log", nodes.add("Sum", mean, length, float(FLOOR)))
        shares = nodes.add("Softmax", nodes.add("Mul", logs, -float(self._sharpness)), axis=1)
        return nodes.classifier(len(store.origin), shares)
