"""Linear discriminant analysis with shrinkage, and one or several centres for each species."""

import numpy as np

from edgeid.classifiers.discriminant import Discriminant, Scorer
from edgeid.plugin.classifier import Floats, Ints
from edgeid.plugin.discriminant import Space
from edgeid.plugin.graph import Nodes
from edgeid.plugin.rows import Rows


class Linear(Discriminant):
    """Shrinkage discriminant analysis: the species with the nearest centre.

    `shrinkage` (towards independent features) and `centres` (for a species) list the values to
    search. Every species counts the same, however many pictures it has.
    """

    def __init__(
        self,
        shrinkage: tuple[float, ...] = (0.1, 0.3, 0.6),
        centres: tuple[int, ...] = (1, 3),
        dimensions: int = 128,
    ) -> None:
        super().__init__(shrinkage, centres, dimensions)

    def scorer(self, space: Space, rows: Rows, labels: Ints) -> Scorer:
        return _Nearest(space)


class _Nearest(Scorer):
    """Scores each species by how near the closest of its centres is."""

    def __init__(self, space: Space) -> None:
        counts = np.bincount(space.owners)
        # A species with fewer centres repeats them, so that one maximum serves all.
        places = (counts.cumsum() - counts)[:, None] + np.arange(counts.max()) % counts[:, None]
        centres = space.centres[places.ravel()]
        squares = (centres**2).sum(axis=1)
        unit = np.sqrt(squares.mean()) * 8 + 1e-9
        self._weights, self._offsets = centres.T / unit, -0.5 * squares / unit
        self._shape = np.array([-1, *places.shape])
        self.operations = centres.size

    def scores(self, embedding: Floats) -> Floats:
        each = embedding @ self._weights + self._offsets
        return np.asarray(each.reshape(self._shape).max(axis=2))

    def add_to(self, nodes: Nodes, embedding: str) -> str:
        each = nodes.add("Gemm", embedding, self._weights, self._offsets)
        return nodes.add("ReduceMax", nodes.add("Reshape", each, self._shape), axes=[2], keepdims=0)
