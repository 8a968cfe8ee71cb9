"""What `edgeid.train`, `edgeid.evaluate` and `edgeid.compare` do: the commands, from Python."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from edgeid.model.model import Model, open_model
from edgeid.model.recipe import Recipe
from edgeid.training import evaluation
from edgeid.training import train as training
from edgeid.training.evaluation_comparison import TwoEvaluations, compare_models
from edgeid.training.evaluation_figures import Evaluation
from edgeid.training.photos import Photo, find_photos, in_order

Place = str | os.PathLike[str]
# A folder or a CSV; or else photos, each a `Photo` or a tuple of its path, species and specimen.
Photos = Place | Iterable[Photo | Sequence[Any]]
ModelLike = Model | training.Trained | Place

_READING = ("label_pattern", "specimen_pattern", "dpi")  # the options of `find_photos`


def train(photos: Photos, recipe: Recipe | Place | None = None, **options: Any) -> training.Trained:
    """Train a model, with the options of `edgeid train`. The result has `model` and `save`."""
    if isinstance(photos, str | os.PathLike):
        reading = {name: options.pop(name) for name in _READING if name in options}
        return training.train(find_photos(photos, **reading), recipe, **options)
    return training.train(_listed(photos), recipe, **options)


def evaluate(model: ModelLike, photos: Photos) -> Evaluation:
    """Measure a model on labelled pictures. The result has the fields of `evaluate --json`."""
    opened = _opened(model)
    return evaluation.evaluate(opened, _test_photos(photos, opened.species))


def compare(old: ModelLike, new: ModelLike, photos: Photos) -> TwoEvaluations:
    """Show two models the same labelled pictures, as `evaluate` does with two of `--model`."""
    first, second = _opened(old), _opened(new)
    return compare_models(first, second, _test_photos(photos, first.species + second.species))


def _opened(model: ModelLike) -> Model:
    if isinstance(model, training.Trained):
        return model.model
    return model if isinstance(model, Model) else open_model(model)


def _test_photos(photos: Photos, species: Sequence[str]) -> list[Photo]:
    if isinstance(photos, str | os.PathLike):
        return find_photos(photos, part="test", species=species)
    return _listed(photos)


def _listed(photos: Iterable[Photo | Sequence[Any]]) -> list[Photo]:
    return in_order([one if isinstance(one, Photo) else _photo(one) for one in photos])


def _photo(given: Sequence[Any]) -> Photo:
    is_row = not isinstance(given, str | os.PathLike) and len(given) in (2, 3)
    if not (is_row and isinstance(given[0], str | os.PathLike)):
        raise TypeError(
            "Each photo is a tuple of its path, its species and perhaps its specimen, as "
            "list(zip(paths, species)) gives them. Save arrays as PNG files first."
        )
    path, species, specimen, *_ = [*given, None]
    return Photo(Path(path), str(species), None if specimen is None else str(specimen))
