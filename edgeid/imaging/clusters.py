"""Splits one species' rows into a few groups: its young and old leaves, say, or two lightings."""

import numpy as np

from edgeid.imaging.arrays import Floats, Ints

ROUNDS = 4


def cluster(rows: Floats, count: int) -> Ints:
    """Return each row's group, numbered from 0 with none empty. There are at most `count`.

    k-means, started by halving the widest group along its main axis. It uses no random numbers,
    and does not give a lone outlier a group of its own as a farthest-point start would.
    """
    groups = np.zeros(len(rows), np.int64)
    if count < 2:
        return groups
    spreads = [1.0]
    while len(spreads) < count and max(spreads) > 0:
        widest = int(np.argmax(spreads))
        members = np.flatnonzero(groups == widest)
        centred = rows[members] - rows[members].mean(axis=0)
        along = centred @ centred[(centred**2).sum(axis=1).argmax()]
        for _ in range(ROUNDS):
            along = centred @ (along / (np.abs(along).max() + 1e-30) @ centred)
        upper = along > 0
        groups[members[upper]] = len(spreads)
        spreads[widest] = _spread(centred[~upper])
        spreads.append(_spread(centred[upper]))
    for _ in range(ROUNDS):
        centres = group_means(rows, groups)
        groups = ((centres**2).sum(axis=1) - 2 * rows @ centres.T).argmin(axis=1)
    return np.unique(groups, return_inverse=True)[1]


def group_means(rows: Floats, groups: Ints) -> Floats:
    """Return the mean row of each group that has any."""
    members = (groups == np.unique(groups)[:, None]).astype(rows.dtype)
    means: Floats = members @ rows / members.sum(axis=1, keepdims=True)
    return means


def _spread(rows: Floats) -> float:
    return float(((rows - rows.mean(axis=0)) ** 2).sum()) if len(rows) > 1 else 0.0
