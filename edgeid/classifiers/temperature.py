"""Turns a classifier's scores into probabilities that are as sharp as held-out rows allow."""

import numpy as np

from edgeid.plugin.classifier import Floats, Ints
from edgeid.plugin.graph import Nodes

COLDEST, HOTTEST = 0.02, 2.0


def softmax(scores: Floats, temperature: float) -> Floats:
    weights: Floats = np.exp((scores - scores.max(axis=1, keepdims=True)) / np.float32(temperature))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def softmax_node(nodes: Nodes, scores: str, temperature: float) -> str:
    return nodes.add("Softmax", nodes.add("Div", scores, float(temperature)))


def fit_temperature(scores: Floats, labels: Ints) -> tuple[float, float]:
    """Return the temperature with the least log loss, and that loss. Species count equally."""
    from scipy.optimize import minimize_scalar

    weights = 1 / np.bincount(labels)[labels]
    # As in Platt's method, n rows without a mistake are not yet certainty.
    doubt = 1 / (len(labels) + 2)
    scores = scores - scores.max(axis=1, keepdims=True)
    wanted = (1 - doubt) * scores[np.arange(len(labels)), labels] + doubt * scores.mean(axis=1)

    def loss(log_temperature: float) -> float:
        sharpness = np.float32(np.exp(-log_temperature))
        losses = np.log(np.exp(scores * sharpness).sum(axis=1)) - wanted * sharpness
        return float(np.average(losses, weights=weights))

    bounds = np.log([COLDEST, HOTTEST])
    best = minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 0.02})
    return round(float(np.exp(best.x)), 4), float(best.fun)
