"""Kernel ridge regression on a discriminant embedding."""

import numpy as np

from edgeid.classifiers.discriminant import Discriminant, Scorer
from edgeid.imaging.clusters import cluster, group_means
from edgeid.plugin.classifier import Floats, Ints
from edgeid.plugin.discriminant import Space
from edgeid.plugin.graph import Nodes
from edgeid.plugin.rows import Rows

MOST_LANDMARKS_EACH = 16
RIDGE = 0.05
BLOCK_ROWS = 1024  # each has a kernel value for every landmark


class Kernel(Discriminant):
    """Discriminant analysis, then Gaussian kernels: curved borders for little more than `linear`.

    The kernels sit on at most about `landmarks` points, so the cost does not grow with the
    pictures. A larger `gamma` makes them narrower. Every species counts the same.
    """

    def __init__(
        self,
        shrinkage: tuple[float, ...] = (0.15, 0.5),
        centres: tuple[int, ...] = (3,),
        dimensions: int = 96,
        landmarks: int = 500,
        gamma: float = 1.0,
    ) -> None:
        super().__init__(shrinkage, centres, dimensions)
        if landmarks < 1 or not 0 < gamma <= 100:
            raise ValueError("landmarks must be 1 or more, and gamma above 0 and up to 100")
        self._landmarks, self._gamma = landmarks, gamma

    def scorer(self, space: Space, rows: Rows, labels: Ints) -> Scorer:
        counts = np.bincount(labels)
        each = int(np.clip(self._landmarks // len(counts), 2, MOST_LANDMARKS_EACH))
        points = rows.map(space.embed)
        members = (points[labels == species] for species in range(len(counts)))
        landmarks = np.concatenate([group_means(own, cluster(own, each)) for own in members])
        gamma = self._gamma / (2 * (space.centres**2).sum(axis=1).mean() + 1e-9)
        return _Ridge(landmarks, np.float32(gamma), points, labels)


class _Ridge(Scorer):
    """Scores each species by a weighted sum of Gaussian kernels around the landmarks."""

    def __init__(self, landmarks: Floats, gamma: np.float32, points: Floats, labels: Ints) -> None:
        from scipy import sparse

        # -gamma |x - l|^2 as one matrix product, less a term of x alone.
        self._gamma = gamma
        self._slopes, self._offsets = 2 * gamma * landmarks.T, -gamma * (landmarks**2).sum(axis=1)
        counts = np.bincount(labels)
        importance = np.sqrt(len(labels) / len(counts) / counts)
        normal = RIDGE * self._kernels(landmarks).astype(np.float64) + 1e-3 * np.eye(len(landmarks))
        sums = np.zeros((len(counts), len(landmarks)))
        for start in range(0, len(points), BLOCK_ROWS):
            own = labels[start : start + BLOCK_ROWS]
            kernels = self._kernels(points[start : start + BLOCK_ROWS]) * importance[own, None]
            normal += kernels.T @ kernels
            shape = len(counts), len(own)
            sums += sparse.csr_array((importance[own], (own, np.arange(len(own)))), shape) @ kernels
        # Each row's target is 1 for its species, less the mean over the species.
        wanted = (sums - sums.mean(axis=0)).T
        self._weights = np.linalg.solve(normal, wanted).astype(np.float32)
        self.operations = self._slopes.size + self._weights.size

    def _kernels(self, embedding: Floats) -> Floats:
        own = self._gamma * (embedding**2).sum(axis=1, keepdims=True)
        kernels: Floats = np.exp(embedding @ self._slopes + self._offsets - own)
        return kernels

    def scores(self, embedding: Floats) -> Floats:
        blocks = np.split(embedding, range(BLOCK_ROWS, len(embedding), BLOCK_ROWS))
        return np.concatenate([self._kernels(block) @ self._weights for block in blocks])

    def add_to(self, nodes: Nodes, embedding: str) -> str:
        nearness = nodes.add("Gemm", embedding, self._slopes, self._offsets)
        length = nodes.add("ReduceSumSquare", embedding, axes=[1])
        exponent = nodes.add("Sub", nearness, nodes.add("Mul", length, float(self._gamma)))
        return nodes.add("MatMul", nodes.add("Exp", exponent), self._weights)
