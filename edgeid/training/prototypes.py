"""Sums up each species' training pictures in a few prototypes, for the novelty check."""

import numpy as np

from edgeid.imaging.arrays import Floats, Ints
from edgeid.imaging.clusters import cluster
from edgeid.model.novelty import Prototypes

MOST = 4  # for a species
PICTURES_EACH = 5


def fit_prototypes(
    embeddings: Floats, features: Floats, labels: Ints, whitened: bool
) -> Prototypes:
    """`whitened` says that the embedding has its own units, and is not the raw features."""
    members = [np.flatnonzero(labels == species) for species in np.unique(labels)]
    deviation = features.std(axis=0)
    weights = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 1e-7)
    origin = np.mean([embeddings[own].mean(axis=0) for own in members], axis=0)
    stretch = np.ones_like(origin) if whitened else weights
    points = (embeddings - origin) * stretch
    counts = [int(np.clip(len(own) // PICTURES_EACH, 1, MOST)) for own in members]
    groups = []
    for own, count in zip(members, counts, strict=True):
        clusters = cluster((features[own] * weights), count)
        # A species with fewer prototypes repeats them, so that all have the same number.
        groups += [own[clusters == place % (clusters.max() + 1)] for place in range(max(counts))]
    embedded = np.array([points[group].mean(axis=0) for group in groups]).T
    centres = np.array([features[group].mean(axis=0) for group in groups])
    parts = (embedded, origin, stretch, centres.reshape(len(members), max(counts), -1), weights)
    return Prototypes(*(np.ascontiguousarray(part, np.float32) for part in parts))
