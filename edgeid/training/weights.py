"""How good a head's held-out answers are, and how much it should count in its level."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from edgeid.imaging.arrays import Floats, Ints
from edgeid.model.fusion import fuse
from edgeid.model.recipe import Fusion


def log_loss(probabilities: Floats, labels: Ints) -> float:
    """Steadier than the error rate. The floor keeps a few hopeless pictures from deciding it."""
    return -float(np.log(probabilities[np.arange(len(labels)), labels] + 0.01).mean())


def fit_weights(heads: Sequence[Floats], labels: Ints, rule: Fusion) -> Floats:
    """Return a weight for each patch of each head, given their `[pictures, patches, species]`."""
    patches = [head.shape[1] for head in heads]
    opinions = np.concatenate(heads, axis=1, dtype=np.float64)

    def weights(logs: Floats) -> Floats:
        return np.asarray(np.repeat(np.exp(logs) / patches, patches) * sum(patches) / len(heads))

    def loss(logs: Floats) -> float:
        # Equal weights stand unless the pictures speak against them.
        return log_loss(fuse(opinions, rule, weights(logs)), labels) + float(logs.var()) / len(
            labels
        )

    best = weights(minimize(loss, np.zeros(len(heads)), bounds=[(-4, 1.5)] * len(heads)).x)
    return np.asarray(best / best.mean(), np.float32)
