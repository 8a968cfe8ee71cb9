"""Calibrates a picture's probabilities, and finds its best few species."""

import numpy as np

from edgeid.imaging.arrays import Floats, Ints
from edgeid.imaging.kernel import kernel
from edgeid.model.fusion import TINY

SHORTLIST = 5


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
