"""Splits one species' rows into a few groups: its young and old leaves, say, or two lightings."""

import numpy as np

from edgeid.imaging.arrays import Floats, Ints

ROUNDS = 5


def cluster(rows: Floats, count: int) -> Ints:
    """Return each row's group, numbered from 0 with none empty. There are at most `count`.

    k-means, started by halving the widest group along its main axis. It uses no random numbers,
    and does not give a lone outlier a group of its own as a farthest-point start would.
    """
    groups = np.zeros(len(rows), np.int64)
    for _ in range(count - 1):
        parts = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
        widest = max(parts, key=lambda part: rows[part].var(axis=0).sum() * len(part))
        centred = rows[widest] - rows[widest].mean(axis=0)
        along = centred @ centred[(centred**2).sum(axis=1).argmax()]
        for _ in range(ROUNDS):
            along = centred @ (along @ centred)
            along /= np.abs(along).max() + 1e-30
        groups[widest[along > 0]] = len(parts)
        for _ in range(ROUNDS):
            centres = np.array([rows[groups == group].mean(axis=0) for group in np.unique(groups)])
            groups = ((centres**2).sum(axis=1) - 2 * rows @ centres.T).argmin(axis=1)
        groups = np.unique(groups, return_inverse=True)[1]
    return groups
