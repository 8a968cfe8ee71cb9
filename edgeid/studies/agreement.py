"""How far two sets of pictures rank the features alike: the leaf paper's tables 2 and 3."""

import warnings
from collections.abc import Sequence

import msgspec
import numpy as np
from scipy.stats import pearsonr, spearmanr

from edgeid.studies.features import Ranked

PAPER_TOP_TEN = (
    *("LPR", "P_Convexity", "A_Convexity", "Hu_2", "Curvature"),
    *("Hu_1", "GrayDev", "Hu_3", "texture0", "Rectangularity"),
)


class Joint(msgspec.Struct, frozen=True):
    name: str
    shares: tuple[float, float]
    tiers: tuple[int, int]
    group: int  # 1 is in both top tiers, and 5 in both bottom ones


class Agreement(msgspec.Struct, frozen=True):
    correlation: float | None  # Pearson's, of the shares; None if one set's are all equal
    rank_correlation: float | None  # Spearman's
    top_ten_overlap: int
    tier_overlaps: list[int]  # the features that both put in tier 1, 2 and 3
    features: list[Joint]  # by the sum of their shares


def agreement(first: Sequence[Ranked], second: Sequence[Ranked]) -> Agreement:
    others = {feature.name: feature for feature in second}
    pairs = [(feature, others[feature.name]) for feature in first]
    joint = [
        Joint(a.name, (a.share, b.share), (a.tier, b.tier), a.tier + b.tier - 1) for a, b in pairs
    ]
    shares = np.transpose([feature.shares for feature in joint])
    with warnings.catch_warnings(action="ignore"):  # constant shares give NaN
        linear, ranked = (float(measure(*shares).statistic) for measure in (pearsonr, spearmanr))
    return Agreement(
        correlation=None if np.isnan(linear) else linear,
        rank_correlation=None if np.isnan(ranked) else ranked,
        top_ten_overlap=len({it.name for it in first[:10]} & {it.name for it in second[:10]}),
        tier_overlaps=[sum(it.tiers == (tier, tier) for it in joint) for tier in (1, 2, 3)],
        features=sorted(joint, key=lambda feature: -sum(feature.shares)),
    )
