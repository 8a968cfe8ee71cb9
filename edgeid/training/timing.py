"""What each level costs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgeid.imaging.decode import open_picture, read_file
from edgeid.model.features import Vectors
from edgeid.model.looks import clear_look
from edgeid.model.model import Model
from edgeid.model.recipe import Recipe
from edgeid.record import cost_clock
from edgeid.training.features import FeatureTable
from edgeid.training.levels import TrainedLevel

NETWORK_PICTURES = 3  # to time a large network on, whose work is the same for any picture


def level_operations(
    recipe: Recipe, levels: Sequence[TrainedLevel], table: FeatureTable
) -> list[float]:
    """Return the operations that each level adds. Unlike times, they are the same in every run."""
    unpaid, costs = table.operations(), []
    for level, trained in zip(recipe.levels, levels, strict=True):
        own = sum(unpaid.pop(spec.key, 0) for head in level.heads for spec in head.extractors)
        pairs = zip(level.heads, trained.heads, strict=True)
        costs.append(own + sum(spec.grid**2 * head.fitted.operations for spec, head in pairs))
    return costs


def level_ms(model: Model, paths: Sequence[Path]) -> list[float]:
    """Return the median CPU time from a file's bytes to the end of each level."""
    times = []
    for path in paths[:NETWORK_PICTURES] if model.network else paths:
        data = read_file(path)
        started = cost_clock()
        picture = open_picture(data)
        for subject in (
            model.framing.subjects(picture) or clear_look(picture, model.framing).subjects
        ):
            subject.measure()
            vectors, ends = Vectors(subject), []
            for level in model.levels:
                level.judge(vectors)
                ends.append((cost_clock() - started) * 1000)
            times.append(ends)
    medians: list[float] = np.median(times, axis=0).tolist()
    return medians
