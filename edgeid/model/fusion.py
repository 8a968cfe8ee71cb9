"""Makes one answer of the probabilities from several patches and heads, and ranks its species."""

import numpy as np

from edgeid.imaging.arrays import Floats, Ints
from edgeid.imaging.kernel import kernel
from edgeid.model.recipe import Fusion

TINY = 1e-30

SHORTLIST = 5


def fuse(opinions: Floats, rule: Fusion, weights: Floats | None = None) -> Floats:
    """Fuse `[..., opinions, species]` into `[..., species]`, summing to 1.

    The sum and product rules take `weights`: one for each opinion, with a mean of 1.
    """
    if opinions.shape[-2] == 1:
        return opinions[..., 0, :]
    if rule == "product":
        # The geometric mean ranks as the product does, and keeps margins below 1.
        logs = np.log(np.maximum(opinions, TINY))
        scores = np.exp((logs if weights is None else logs * weights[:, None]).mean(axis=-2))
    elif rule == "max":
        scores = opinions.max(axis=-2)
    elif rule == "vote":
        # The sum rule breaks ties, and never outweighs a vote.
        votes = opinions == opinions.max(axis=-1, keepdims=True)
        scores = votes.sum(axis=-2, dtype=np.float32) + opinions.mean(axis=-2) / 2
    else:
        scores = (opinions if weights is None else opinions * weights[:, None]).sum(axis=-2)
    fused: Floats = scores / scores.sum(axis=-1, keepdims=True)
    return fused


def margins(probabilities: Floats) -> Floats:
    """Return the lead of the best species over the second: the first paper's equation 6."""
    best_two = np.partition(probabilities, -2, axis=-1)
    return best_two[..., -1] - best_two[..., -2]


@kernel
def rank(probabilities: Floats, power: float) -> tuple[Floats, Ints]:
    """Return the probabilities raised to a power and summing to 1, and the best five's places."""
    calibrated = np.empty(len(probabilities))
    best = np.zeros(min(SHORTLIST, len(probabilities)), np.int64)
    for species in range(len(probabilities)):
        value = probabilities[species]
        calibrated[species] = np.float32(TINY if value < TINY else value) ** np.float64(power)
        place = min(species, len(best))
        while place and calibrated[species] > calibrated[best[place - 1]]:
            if place < len(best):
                best[place] = best[place - 1]
            place -= 1
        if place < len(best):
            best[place] = species
    calibrated /= calibrated.sum()
    return calibrated, best


def calibrate(rows: Floats, power: float) -> Floats:
    """Do the same for `[pictures, species]`."""
    return np.array([rank(row, power)[0] for row in rows])
