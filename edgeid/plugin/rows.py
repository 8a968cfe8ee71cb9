"""Rows of features that are read a part at a time, so that a large set is never held twice."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np

from edgeid.imaging.arrays import Flags, Floats, Ints

PART_VALUES = 1 << 20  # 4 MB, which is small beside a large set and still quick to multiply

Which = Ints | Flags | slice


class Rows:
    """Some rows of arrays that stand side by side. Indexing it copies the rows that are asked for.

    The arrays are `[rows, features]` or `[rows, patches, features]`.
    """

    def __init__(self, blocks: Sequence[Floats], places: Ints | None = None) -> None:
        self._blocks = blocks
        self._places = np.arange(len(blocks[0])) if places is None else places
        width = sum(block.shape[-1] for block in blocks)
        self.shape = (len(self._places), *blocks[0].shape[1:-1], width)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, which: Which) -> Floats:
        taken = [block[self._places[which]] for block in self._blocks]
        return taken[0] if len(taken) == 1 else np.concatenate(taken, axis=-1)

    def only(self, which: Which) -> "Rows":
        """Return some of the rows, without copying them."""
        return Rows(self._blocks, self._places[which])

    def flat(self) -> "Rows":
        """Return each patch as a row of its own."""
        patches = self.shape[1]
        places = self._places[:, None] * patches + np.arange(patches)
        return Rows([block.reshape(-1, block.shape[2]) for block in self._blocks], places.ravel())

    def means(self) -> "Rows":
        """Return each row's mean over its patches."""
        if self.shape[1] == 1:
            return self.flat()
        return Rows([self.map(lambda part: part.mean(axis=1))])

    def filled(self) -> Flags:
        """Return which rows have features. An array marks a row without them by NaN throughout."""
        firsts = [block[self._places, ..., 0] for block in self._blocks]
        return np.asarray(~np.isnan(np.column_stack(firsts)).any(axis=1))

    def parts(self) -> Iterator[Floats]:
        """Yield copies of the rows in order, a few at a time. No rows give one empty part."""
        step = max(PART_VALUES // int(np.prod(self.shape[1:])), 1)
        return (self[start : start + step] for start in range(0, max(len(self), 1), step))

    def map(self, function: Callable[[Floats], Floats]) -> Floats:
        """Return what a function that treats each row alone gives for all of them."""
        results = map(function, self.parts())
        first = next(results)
        whole, start = np.empty((len(self), *first.shape[1:]), first.dtype), 0
        for result in chain([first], results):
            whole[start : start + len(result)] = result
            start += len(result)
        return whole

    def moments(self) -> tuple[Floats, Floats]:
        """Return each feature's mean and standard deviation."""
        found = [(len(part), part.mean(axis=0), part.var(axis=0)) for part in self.parts()]
        counts, means, variances = (np.array(own, float) for own in zip(*found, strict=True))
        mean = np.average(means, axis=0, weights=counts)
        variance = np.average(variances + (means - mean) ** 2, axis=0, weights=counts)
        return mean.astype(np.float32), np.sqrt(variance).astype(np.float32)
