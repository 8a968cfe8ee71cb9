"""How much a forest needs each feature, and how far two sets agree on that: the leaf paper."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from scipy.stats import pearsonr, spearmanr

from edgeid.imaging.arrays import Flags, Floats, Ints

BLOCK_VALUES = 1 << 22

PAPER_TOP_TEN = (
    *("LPR", "P_Convexity", "A_Convexity", "Hu_2", "Curvature"),
    *("Hu_1", "GrayDev", "Hu_3", "texture0", "Rectangularity"),
)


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


class Ranked(msgspec.Struct, frozen=True):
    """One feature, with its importance and its cost."""

    name: str
    kind: str
    importance: float  # equation 2
    share: float
    tier: int
    ms: float  # to compute it alone


class Joint(msgspec.Struct, frozen=True):
    """One feature's place in both sets' rankings."""

    name: str
    shares: tuple[float, float]
    tiers: tuple[int, int]
    group: int  # 1 is in both top tiers, and 5 in both bottom ones


class Agreement(msgspec.Struct, frozen=True):
    """How far two sets of pictures rank the features alike."""

    correlation: float | None  # Pearson's, of the shares; None if one set's are all equal
    rank_correlation: float | None  # Spearman's
    top_ten_overlap: int
    tier_overlaps: list[int]  # the features that both put in tier 1, 2 and 3
    features: list[Joint]  # by the sum of their shares


def agreement(first: Sequence[Ranked], second: Sequence[Ranked]) -> Agreement:
    """Compare two rankings of the same features, as the leaf paper's tables 2 and 3 do."""
    others = {feature.name: feature for feature in second}
    pairs = [(feature, others[feature.name]) for feature in first]
    joint = [
        Joint(a.name, (a.share, b.share), (a.tier, b.tier), a.tier + b.tier - 1) for a, b in pairs
    ]
    tens = [{feature.name for feature in own[:10]} for own in (first, second)]
    columns = np.transpose([feature.shares for feature in joint])
    varied = np.ptp(columns, axis=1).all()
    return Agreement(
        correlation=float(pearsonr(*columns).statistic) if varied else None,
        rank_correlation=float(spearmanr(*columns).statistic) if varied else None,
        top_ten_overlap=len(tens[0] & tens[1]),
        tier_overlaps=[sum(both.tiers == (tier, tier) for both in joint) for tier in (1, 2, 3)],
        features=sorted(joint, key=lambda feature: -sum(feature.shares)),
    )
