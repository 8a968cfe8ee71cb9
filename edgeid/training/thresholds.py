"""Exit thresholds: a grid search on validation pictures, as in the first paper."""

import itertools
from collections.abc import Sequence

import numpy as np

from edgeid.imaging.arrays import Flags, Floats, Ints
from edgeid.model.fusion import margins

NEVER = 2.0  # no margin or probability reaches it
COMBINATIONS = 2000  # bounds the grid, however many levels there are


def exit_levels(probabilities: Floats, thresholds: Floats) -> Ints:
    """Return the level, from 0, at which each picture leaves on its margin alone.

    `probabilities` is `[levels, pictures, species]`, and `thresholds` `[levels, species]`.
    """
    needed = np.take_along_axis(thresholds, probabilities.argmax(axis=2), axis=1)
    return first_exit(margins(probabilities) >= needed)


def choose_thresholds(
    probabilities: Floats,
    labels: Ints,
    costs: Sequence[float],
    *,
    tolerance: float = 1.0,
    by_species: bool = False,
    may_leave: Flags | None = None,
) -> Floats:
    """Return the cheapest thresholds within `tolerance` standard errors of the best accuracy.

    `costs` is what each level adds. `may_leave`, `[levels, pictures]`, holds pictures back.
    The result is `[levels, species]`, with zeros for the last level.
    """
    levels, pictures, species = probabilities.shape
    best_species = probabilities.argmax(axis=2)
    right = best_species == labels
    leads = margins(probabilities)
    if may_leave is not None:
        leads = np.where(may_leave, leads, -1.0)
    steps = min(40, max(2, int(COMBINATIONS ** (1 / max(levels - 1, 1))) - 1))
    grids = [_grid(lead, steps) for lead in leads[:-1]]
    tried = np.array([[*choice, 0.0] for choice in itertools.product(*grids)])
    # From the last level back, each level's exits replace what would have happened after it.
    hits, exits = right[-1][None], np.full((1, pictures), levels - 1, np.int8)
    for level in reversed(range(levels - 1)):
        leaves = (leads[level] >= grids[level][:, None])[:, None]
        hits = np.where(leaves, right[level], hits).reshape(-1, pictures)
        exits = np.where(leaves, np.int8(level), exits).reshape(-1, pictures)
    prices = np.dot(costs, [(exits >= level).mean(axis=1) for level in range(levels)])
    cheapest = cheapest_of_the_best(
        hits.mean(axis=1).tolist(), prices.tolist(), pictures, tolerance
    )
    chosen: Floats = np.repeat(tried[cheapest][:, None], species, axis=1)
    if by_species:
        # A species may leave at any lower margin at which it was seen, and was never wrong.
        for level, one in itertools.product(range(levels - 1), range(species)):
            named = (best_species[level] == one) & (leads[level] >= 0)
            worst_mistake = leads[level, named & ~right[level]].max(initial=-1)
            safe = leads[level, named & (leads[level] > worst_mistake)]
            chosen[level, one] = safe.min(initial=chosen[level, one])
    return chosen


def cheapest_of_the_best(
    accuracies: Sequence[float], costs: Sequence[float], pictures: int, tolerance: float = 1.0
) -> int:
    """Return the place of the cheapest within `tolerance` standard errors of the best accuracy."""
    best = max(accuracies)
    floor = best - tolerance * np.sqrt(best * (1 - best) / pictures) - 1e-9
    good = [place for place, accuracy in enumerate(accuracies) if accuracy >= floor]
    return min(good, key=lambda place: (costs[place], -accuracies[place]))


def _grid(leads: Floats, steps: int) -> Floats:
    seen = leads[leads >= 0]
    if not len(seen):
        return np.array([NEVER])
    return np.append(np.unique(np.quantile(seen, np.arange(steps) / steps)), NEVER)


def first_exit(leaves: Flags) -> Ints:
    """Return each picture's level, given at which `[levels, pictures]` it may leave."""
    leaves[-1] = True
    first: Ints = leaves.argmax(axis=0)
    return first
