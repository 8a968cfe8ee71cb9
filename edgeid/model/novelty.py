"""The novelty check: how far a picture lies from the training pictures of its best species.

Each species is summed up by a few prototypes, so the check does not grow with the training set.
"""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from edgeid.imaging.arrays import Floats
from edgeid.imaging.kernel import kernel


class Signals(NamedTuple):
    """The measures of how far a picture lies from the training pictures."""

    distance: float  # log of the distance to the species' nearest prototype, in the embedding
    rival: float  # the same for the nearest prototype of any other species
    cosine: float  # of the angle to the species' nearest prototype, seen from the mean picture
    residual: float  # log of the distance in standardised features, which an embedding may hide


class Prototypes(NamedTuple):
    """A few typical points for each species, which stand for its training pictures."""

    embedded: Floats  # [embedding, species * prototypes], with the origin taken off
    origin: Floats  # [embedding]
    stretch: Floats  # [embedding]
    features: Floats  # [species, prototypes, features]
    weights: Floats  # [features]: one over each one's deviation

    def signals(self, embedding: Floats, features: Floats, species: int) -> Signals:
        return Signals(*_signals(embedding, features, species, *self))


class NoveltyRule(msgspec.Struct, frozen=True):
    """Turns a picture's signals into its novelty and its kinship.

    Novelty is a number that is 0 for a typical training picture and 1 at the limit.
    """

    usual_distance: float
    distance_span: float
    usual_residual: float
    residual_span: float
    weights: tuple[float, float, float, float, float]  # of the signals, and of the log odds
    least_kinship: float  # for a name
    # A picture without a name is unfamiliar below this kinship, and else a close call. Where a
    # model has no such limit, it is unfamiliar if it lacked only the kinship.
    stranger_below: float | None = None

    def novelty(self, signals: Signals) -> float:
        return max(
            (signals.distance - self.usual_distance) / self.distance_span,
            (signals.residual - self.usual_residual) / self.residual_span,
        )

    def kinship(self, signals: Signals, probability: float) -> float:
        """Return how much more a picture is like a known species than like a withheld one.

        A species that the model lacks may look ordinary, but it falls between those that it has.
        """
        own, rival, cosine, residual, odds = self.weights
        nearness = own * signals.distance + rival * signals.rival + cosine * signals.cosine
        return nearness + residual * signals.residual + odds * log_odds(probability)


FAR = 2.0  # the novelty past which no later level is asked


def log_odds(probability: float) -> float:
    return math.log((probability + 1e-5) / (1 + 1e-5 - probability))


@kernel
def _signals(
    embedding: Floats,
    features: Floats,
    species: int,
    embedded: Floats,
    origin: Floats,
    stretch: Floats,
    prototypes: Floats,
    weights: Floats,
) -> tuple[float, float, float, float]:
    each = prototypes.shape[1]
    point = (embedding - origin) * stretch
    squares = np.zeros(embedded.shape[1], np.float32)
    for axis in range(len(point)):
        along, value = embedded[axis], point[axis]
        for place in range(len(squares)):
            squares[place] += (along[place] - value) ** 2
    first = species * each
    nearest = first + squares[first : first + each].argmin()
    own, centre = squares[nearest], embedded[:, nearest]
    squares[first : first + each] = np.inf
    lengths = math.sqrt((point * point).sum() * (centre * centre).sum())
    # One wild feature should not outweigh the rest, so each counts for 5 deviations at most.
    steps, prototype = np.empty(len(features), np.float32), prototypes[species, nearest - first]
    for at in range(len(steps)):
        step = abs(features[at] - prototype[at]) * weights[at]
        steps[at] = np.float32(25) if step > np.float32(5) else step * step
    return (
        0.5 * math.log(own / len(point) + 1e-9),
        0.5 * math.log(squares.min() / len(point) + 1e-9),
        (point * centre).sum() / (lengths + 1e-9),
        0.5 * math.log(steps.mean() + 1e-9),
    )
