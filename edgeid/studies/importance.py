"""How much a forest needs each feature: the leaf paper's equation 2."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgeid.imaging.arrays import Flags, Floats, Ints

BLOCK_VALUES = 1 << 22


def permutation_importance(
    trees: Sequence[tuple[Any, Flags]], features: Floats, labels: Ints, seed: int
) -> Floats:
    """Return each feature's rise in a tree's out-of-bag error when it is shuffled, as a mean.

    `trees` are those of a `forest` of exactly these rows, each with the rows that it left out.
    """
    random = np.random.default_rng(seed)
    rises = np.zeros(features.shape[1])
    for tree, left_out in trees:
        if not left_out.any():
            continue
        rows, truth = features[left_out], labels[left_out]
        answers = tree.value[:, 0].argmax(axis=1)
        before = np.mean(answers[tree.apply(rows)] != truth)
        used = np.unique(tree.feature[tree.feature >= 0])  # shuffling any other changes nothing
        step = max(BLOCK_VALUES // rows.size, 1)
        for columns in (used[start : start + step] for start in range(0, len(used), step)):
            copies = np.tile(rows, (len(columns), 1, 1))
            copies[np.arange(len(columns)), :, columns] = random.permuted(rows.T[columns], axis=1)
            after = answers[tree.apply(copies.reshape(-1, rows.shape[1]))]
            rises[columns] += (after.reshape(len(columns), -1) != truth).mean(axis=1) - before
    return rises / len(trees)


def shares(importance: Floats) -> Floats:
    """Return shares that sum to 1. A fall in error is chance, and counts as nothing."""
    gains: Floats = np.maximum(importance, 0)
    return gains / (gains.sum() or 1)


def ranking(importance: Floats) -> Ints:
    return np.argsort(-importance, kind="stable")


def tiers(importance: Floats) -> Ints:
    """Return each feature's third of the ranking, from 1: 12, 12 and 13 of 37."""
    return np.minimum(np.argsort(ranking(importance)) // max(len(importance) // 3, 1), 2) + 1
