"""Fits the rules for saying "unsure", from held-out answers alone."""

from collections.abc import Sequence

import numpy as np

from edgeid.imaging.arrays import Flags, Floats, Ints
from edgeid.model.cascade import Step
from edgeid.model.fusion import calibrate
from edgeid.model.novelty import NoveltyRule, Signals, log_odds
from edgeid.training.levels import HeldOut
from edgeid.training.thresholds import NEVER

POWERS = np.geomspace(0.1, 10, 41)
LEAST_SURE = 0.7  # a species is never named below this, however easy training was
MOST_SURE = 0.995  # one mislabelled picture of another day must not end all naming
CAUTION = 0.6  # the share of the allowed errors that training may use up; the field adds more
FEWEST_RIGHT = 10  # fewer right answers in a row could be luck
# A lone mistake is passed over if this share of the pictures is then named, with at most this many
# times the allowed errors. Both were checked on small draws of wood, bark and leaves.
LONE_AMONG, LONE_ERRORS = 1 / 3, 2
STRANGERS_NAMED = 0.08
FEWEST_STRANGERS = 9  # to fit weights to; the smallest set that can withhold a species has as many
# The shares of the right answers that may be given up, to keep unknown species from being named.
LEAST_GIVEN_UP, MOST_GIVEN_UP = 0.06, 0.2
# If more strangers than this are still named, this further share may be given up. On later pictures
# of two field sets, that took the wrong names from 4-6% to about 2%.
MOST_STRANGERS_NAMED, GIVEN_UP_AGAIN = 0.12, 0.15
GIVEN_UP_FOR_FEW = 0.3  # over the number of species
# Of the strangers that get no name, the share to call unfamiliar; and the most of the known
# pictures that may be called so. New pictures of known species lie farther out than held-out ones.
STRANGERS_TOLD, KNOWN_TOLD = 0.62, 0.065
LEAST_SPAN = 0.4  # of log distance, between a typical picture and the limit


def fit_power(probabilities: Floats, labels: Ints) -> float:
    """Return the power that calibrates best. It keeps the order of the species."""
    count, species = probabilities.shape
    # As if one more picture had been wrong, so that a flawless small set does not give certainty.
    doubt = 1 / (count + 2)
    runners_up = np.argsort(probabilities, axis=1)[:, -2]
    losses = []
    each = np.arange(count)
    for power in POWERS:
        # The floor keeps one mislabelled picture from flattening every probability.
        logs = np.log(calibrate(probabilities, power) + 1e-3 / species)
        losses.append(-((1 - doubt) * logs[each, labels] + doubt * logs[each, runners_up]).sum())
    return float(POWERS[np.argmin(losses)])


def fit_novelty(
    known: HeldOut, strangers: HeldOut | None, labels: Ints, power: float
) -> NoveltyRule:
    """Fit the check to held-out pictures of the species, and to those of withheld species."""
    right = known.probabilities.argmax(axis=1) == labels
    usual = _evidence(known, power)[right if right.any() else slice(None)]
    middle, high = (Signals(*row[:-1]) for row in np.quantile(usual, [0.5, 0.95], axis=0))
    # Two species leave none to withhold, and their embedding is too narrow to show a third.
    weights = np.array([0, 0, 0, -1.0, 0])
    # A few species are a poor sample of those that the model lacks, so it keeps closer to them.
    least_given_up = max(LEAST_GIVEN_UP, GIVEN_UP_FOR_FEW / known.probabilities.shape[1])
    least = np.quantile(usual @ weights, least_given_up)
    if strangers is not None:
        unknown = _evidence(strangers, power)
        if len(unknown) >= FEWEST_STRANGERS:
            weights = _separating_weights(usual, unknown)
        bounds = np.quantile(usual @ weights, [least_given_up, MOST_GIVEN_UP])
        least = np.clip(np.quantile(unknown @ weights, 1 - STRANGERS_NAMED), *bounds)
    return NoveltyRule(
        usual_distance=float(middle.distance),
        distance_span=float(max(1.5 * (high.distance - middle.distance), LEAST_SPAN)),
        usual_residual=float(middle.residual),
        residual_span=float(max(1.5 * (high.residual - middle.residual), LEAST_SPAN)),
        weights=tuple(weights.tolist()),
        least_kinship=float(least - 1e-6),
    )


def _evidence(held_out: HeldOut, power: float) -> Floats:
    best = calibrate(held_out.probabilities, power).max(axis=1)
    return np.column_stack([held_out.signals, list(map(log_odds, best))])


def _separating_weights(usual: Floats, unknown: Floats) -> Floats:
    """Return the weights of a logistic regression, held back enough to suit a small set."""
    from sklearn.linear_model import LogisticRegression

    rows = np.concatenate([usual, unknown])
    deviations = rows.std(axis=0) + 1e-6
    fit = LogisticRegression(C=30 / len(rows)).fit(
        (rows - rows.mean(axis=0)) / deviations, np.arange(len(rows)) < len(usual)
    )
    weights: Floats = fit.coef_[0] / deviations
    return weights


def fit_stranger_limit(
    known: Sequence[Step], strangers: Sequence[Step], sure_above: float
) -> float:
    """Return the kinship below which a picture without a name is called unfamiliar."""

    def kinships(steps: Sequence[Step]) -> Floats:
        doubted = [step for step in steps if step.doubt(sure_above)]
        return np.sort([-np.inf if step.novelty > 1 else step.kinship for step in doubted])

    own, unknown = kinships(known), kinships(strangers)
    places = (own, KNOWN_TOLD * len(known)), (unknown, STRANGERS_TOLD * len(unknown))
    limits = [values[int(place)] for values, place in places if place < len(values)]
    # Where too few were in doubt to show a limit, too little kinship for a name is the sign.
    limit = min(limits, default=known[0].rule.least_kinship)
    return float(max(limit, min(step.kinship for step in known)))


def fit_sure_above(
    probabilities: Floats, right: Flags, familiar: Flags, precision: float
) -> tuple[float, bool]:
    """Return the least probability to name a species at, and whether the pictures support it.

    For each held-out picture it takes the best species' probability, whether that was right, and
    whether the novelty check let it through.
    """
    pictures = len(right)
    probabilities, right = probabilities[familiar], right[familiar]
    order = np.argsort(-probabilities)
    ranked, named = probabilities[order], np.arange(1, len(order) + 1)
    errors = np.maximum(np.cumsum(~right[order]), np.cumsum(1 - ranked))
    # Half an error is added, so that a handful of right answers proves nothing.
    good = (errors + 0.5) / named <= (1 - precision) * CAUTION
    if not good.any():
        return _surer_than_mistakes(probabilities, right, pictures, precision), False
    # If every picture passes, their least probability shows only how easy they were.
    least = min(ranked[-1], 1 - (1 - precision) * CAUTION) if good[-1] else ranked[good].min()
    return float(max(least, min(LEAST_SURE, precision))), True


def _surer_than_mistakes(
    probabilities: Floats, right: Flags, pictures: int, precision: float
) -> float:
    """Return the least probability for a set that cannot show the precision.

    It lies above every mistake, unless one mistake stands alone among many right answers. That is
    mostly a wrong label, and must not end all naming.
    """
    # Calibration on few pictures stops short of certainty, so the precision itself is too much.
    lowest = max(1 - 3 * (1 - precision), LEAST_SURE)
    second, surest = np.sort([0, 0, *probabilities[~right]])[-2:] + 1e-4
    strict, lenient = (max(lowest, float(mistake)) for mistake in (surest, second))
    few, many = (int(np.sum(probabilities >= least)) for least in (strict, lenient))
    if many >= max(2 * few, LONE_AMONG * pictures, 1 / (LONE_ERRORS * (1 - precision))):
        return lenient
    return strict if np.sum(probabilities > surest) >= min(FEWEST_RIGHT, pictures / 2) else NEVER


def fit_sure_on_other_days(steps: Sequence[Step], labels: Ints, precision: float) -> float:
    """Return the least probability from which names are right enough on a withheld day too.

    Naming nothing there is no fault: another day may show another block, which is unfamiliar.
    """
    familiar = [step.doubt(0) is None for step in steps]
    wrong = (np.array([step.species for step in steps]) != labels)[familiar]
    probabilities = np.array([step.probability for step in steps])[familiar]
    for least in [0.0, *np.sort(probabilities[wrong] + 1e-4).tolist()]:
        named = probabilities >= least
        if wrong[named].sum() <= (1 - precision) * CAUTION * named.sum():
            break
    return min(least, MOST_SURE)


def fit_sure_among_strangers(
    known: Sequence[Step], strangers: Sequence[Step], sure_above: float, precision: float
) -> float:
    """Return a higher least probability, if withheld species are often given a name.

    A known species on another plant or ground is misnamed almost as easily as an unknown one.
    """

    def named(steps: Sequence[Step]) -> Floats:
        return np.sort([step.probability for step in steps if not step.doubt(sure_above)])

    own, unknown = named(known), named(strangers)
    too_many = len(unknown) - int(MOST_STRANGERS_NAMED * len(strangers))
    if too_many <= 0 or not len(own):
        return sure_above
    highest = min(precision, own[int(GIVEN_UP_AGAIN * len(own))])
    return float(max(sure_above, min(unknown[too_many - 1] + 1e-4, highest)))
