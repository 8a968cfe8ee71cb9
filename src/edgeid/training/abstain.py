"""Fits the rules for saying "unsure", from held-out answers alone."""

import numpy as np

from edgeid.imaging.arrays import Flags, Floats, Ints
from edgeid.model.cascade import calibrate
from edgeid.model.novelty import NoveltyRule, Signals, kinship

POWERS = np.geomspace(0.05, 20, 80)
LEAST_SURE = 0.7  # a species is never named below this, however easy training was
CAUTION = 0.6  # the share of the allowed errors that training may use up; the field adds more
STRANGERS_NAMED = 0.08
MOST_GIVEN_UP = 0.15  # of the right answers, to keep unknown species from being named


def fit_power(probabilities: Floats, labels: Ints) -> float:
    """Return the power that calibrates best. It keeps the order of the species."""
    count, species = probabilities.shape
    # As if one more picture had been wrong, so that a flawless small set does not give certainty.
    doubt = 1 / (count + 2)
    runners_up = np.argsort(probabilities, axis=1)[:, -2]
    losses = []
    for power in POWERS:
        # The floor keeps one mislabelled picture from flattening every probability.
        logs = np.log(calibrate(probabilities, power) + 1e-3 / species)
        each = np.arange(count)
        losses.append(-((1 - doubt) * logs[each, labels] + doubt * logs[each, runners_up]).sum())
    return float(POWERS[np.argmin(losses)])


def fit_novelty(signals: Floats, right: Flags, strangers: Floats | None) -> NoveltyRule:
    """`signals` are those of held-out pictures, and `strangers` of withheld species."""
    usual = signals[right] if right.any() else signals
    middle, high = (Signals(*row) for row in np.quantile(usual, [0.5, 0.95], axis=0))
    kinships = [kinship(Signals(*row)) for row in usual]
    least = np.quantile(kinships, 0.02)
    if strangers is not None:
        needed = np.quantile([kinship(Signals(*row)) for row in strangers], 1 - STRANGERS_NAMED)
        least = np.clip(needed, least, np.quantile(kinships, MOST_GIVEN_UP))
    return NoveltyRule(
        usual_distance=float(middle.distance),
        distance_span=float(max(1.5 * (high.distance - middle.distance), 0.3)),
        usual_residual=float(middle.residual),
        residual_span=float(max(1.5 * (high.residual - middle.residual), 0.3)),
        least_kinship=float(least),
    )


def fit_sure_above(probabilities: Floats, right: Flags, precision: float) -> tuple[float, bool]:
    """Return the least probability to name a species at, and whether the pictures support it.

    The arguments are the best species' probability, and whether it was right, for each picture
    that the novelty check lets through.
    """
    order = np.argsort(-probabilities)
    ranked, named = probabilities[order], np.arange(1, len(order) + 1)
    errors = np.maximum(np.cumsum(~right[order]), np.cumsum(1 - ranked))
    # Half an error is added, so that a handful of right answers proves nothing.
    good = (errors + 0.5) / named <= (1 - precision) * CAUTION
    if not good.any():
        return max(precision, LEAST_SURE), False
    return float(max(ranked[good].min(), min(LEAST_SURE, precision))), True
