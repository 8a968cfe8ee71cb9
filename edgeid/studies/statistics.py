"""Means over replications, paired differences, and trade-offs of accuracy against cost."""

import math
from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np
from scipy.special import stdtrit

from edgeid.imaging.arrays import Flags


class Spread(msgspec.Struct, frozen=True):
    """A figure's mean and standard deviation over the replications."""

    mean: float
    deviation: float | None  # None with one replication

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
        return cls(float(np.mean(values)), deviation)

    @property
    def percent(self) -> str:
        deviation = "" if self.deviation is None else f" ± {100 * self.deviation:.1f}"
        return f"{100 * self.mean:.1f}{deviation}"


class Gain(msgspec.Struct, frozen=True):
    """A difference of accuracies, with its 95% interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, ours: Sequence[Flags], theirs: Sequence[Flags], pictures: int) -> Self:
        """Compare two systems, given which test pictures each got right in each replication.

        Replications share pictures, so their variance is widened as Nadeau and Bengio (2003)
        propose. Fewer than three say too little of it, so the test pictures are paired instead.
        """
        gains = [one.astype(int) - other for one, other in zip(ours, theirs, strict=True)]
        means = np.array([gain.mean() for gain in gains])
        tested = float(np.mean([len(gain) for gain in gains]))
        if len(gains) >= 3:
            variance = means.var(ddof=1) * (1 / len(gains) + tested / (pictures - tested))
            freedom = len(gains) - 1.0
        else:
            freedom = max(tested - 1, 1)
            variance = np.concatenate(gains).var() / freedom
        # Agreeing on a few pictures proves little, so allow for one more that differs.
        variance = max(variance, 1 / tested**2 / len(gains))
        mean, reach = float(means.mean()), float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
        return cls(mean, mean - reach, mean + reach)

    @property
    def points(self) -> str:
        return f"{100 * self.mean:+z.1f} ± {100 * (self.high - self.mean):.1f}"


def frontier(accuracies: Sequence[float], costs: Sequence[float]) -> list[int]:
    """Return the places of those that are more accurate than all cheaper ones, cheapest first."""
    places: list[int] = []
    for place in sorted(range(len(costs)), key=lambda place: (costs[place], -accuracies[place])):
        if not places or accuracies[place] > accuracies[places[-1]]:
            places.append(place)
    return places
