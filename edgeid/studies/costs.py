"""The wood paper's cost equations, for a mean picture, beside the work that is really done."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from edgeid.imaging.arrays import Floats


class HeadCost(NamedTuple):
    view: tuple[str, float]  # heads with the same extractor and scale share their codes
    feature_ops: float  # S x P x W, equation 13
    patches: int
    width: int  # D
    row_ops: float  # Γ x D, equation 14
    prepare_ms: float  # once for a view
    own_ms: float  # the patches' vectors and their classification


class Costs(msgspec.Struct, frozen=True):
    classifications: float  # equation 3
    classification: float  # classifications x Γ: equations 5 and 7
    feature_ops: float  # charged again at every level, as equation 17 does
    classifier_ops: float  # equation 15
    global_ops: float  # equations 16 and 17
    real_ops: float  # with each view's codes computed once
    ms: float  # measured CPU time


def system_costs(
    levels: Sequence[Sequence[HeadCost]], exits: Floats | Sequence[float], opening_ms: float
) -> Costs:
    """`exits` is the share of the pictures that leaves at each level; an SLF has one level."""
    reaching = np.cumsum(exits[::-1])[::-1].tolist()
    charged = [
        (share, head) for share, heads in zip(reaching, levels, strict=True) for head in heads
    ]
    first_uses = {head.view: (share, head) for share, head in reversed(charged)}.values()
    features = sum(share * head.feature_ops for share, head in charged)
    classifier = sum(share * head.patches * head.row_ops for share, head in charged)
    return Costs(
        classifications=sum(share * head.patches for share, head in charged),
        classification=sum(share * it.patches * it.row_ops / it.width for share, it in charged),
        feature_ops=features,
        classifier_ops=classifier,
        global_ops=features + classifier,
        real_ops=classifier + sum(share * head.feature_ops for share, head in first_uses),
        ms=opening_ms
        + sum(share * head.prepare_ms for share, head in first_uses)
        + sum(share * head.own_ms for share, head in charged),
    )


def mean_costs(costs: Sequence[Costs]) -> Costs:
    return Costs(*np.mean([msgspec.structs.astuple(it) for it in costs], axis=0).tolist())
