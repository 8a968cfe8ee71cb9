"""From labelled pictures to a model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from edgeid.model.archive import array_file, write_atomically
from edgeid.model.assembly import framing_of, reference_file
from edgeid.model.checks import fit_limits
from edgeid.model.features import Feature, build_features
from edgeid.model.manifest import FORMAT, Manifest
from edgeid.model.model import Model
from edgeid.model.names import find_genera
from edgeid.model.recipe import Recipe, load_recipe
from edgeid.plugin.registry import Registry
from edgeid.training import audit
from edgeid.training.features import Table, Wanted, extract, fit_framing
from edgeid.training.folds import assign_folds
from edgeid.training.heads import Labelling
from edgeid.training.levels import CrossValidation, TrainedLevel
from edgeid.training.packing import pack
from edgeid.training.photos import Photo
from edgeid.training.planning import choose_recipe, resolve, with_network
from edgeid.training.progress import Progress, silent
from edgeid.training.references import typical_thumbnails
from edgeid.training.timing import level_ms, level_operations
from edgeid.training.tuning import tune

CHECKED_PICTURES = 48


@dataclass(frozen=True)
class Report:
    """What a person should know about a training run, beyond the manifest."""

    scale: float
    supported: bool  # the pictures show that the target precision can be reached
    level_ms: list[float]  # from a file's bytes to the end of each level, on this machine
    skipped: list[tuple[Photo, str]]  # each with the cause
    near_copies: list[tuple[Photo, Photo]]
    suspects: list[audit.Suspect]
    thin: list[audit.Thin]


@dataclass(frozen=True)
class Trained:
    data: bytes  # the model file
    model: Model
    report: Report

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), self.data)


def train(
    photos: Sequence[Photo],
    recipe: Recipe | str | os.PathLike[str] | None = None,
    *,
    seed: int = 0,
    precision: float = 0.97,
    deep: str | bool = False,
    thumbnails: bool = False,
    references: Mapping[str, bytes] | None = None,
    credit: str = "",
    registry: Registry | None = None,
    progress: Progress = silent,
) -> Trained:
    """Train a model. The same pictures and seed give the same file.

    `recipe` is a recipe, a built-in one's name or a file; None chooses from the pictures. `deep`
    adds a network as a last level: True for the default one, or else a name or an ONNX file.
    `references` are pictures to show for each species, and `thumbnails` takes them from `photos`.
    """
    audit.check_counts(photos)
    registry = registry or Registry()
    recipe = recipe or choose_recipe(photos)
    name = "custom" if isinstance(recipe, Recipe) else Path(recipe).stem
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    recipe = resolve(with_network(recipe, deep) if deep else recipe, registry)
    variants = [recipe.at_scale(scale) for scale in recipe.scales]
    specs = [spec for variant in variants for spec in variant.extractors()]
    features = build_features(specs, recipe.subject, registry)

    def read(recipes: Sequence[Recipe]) -> Table:
        recipe = recipes[0]
        top_scale = max(spec.scale for it in recipes for spec in it.extractors())
        framing = fit_framing(photos, recipe.subject, recipe.max_pixels, top_scale)
        wanted = [pair for it in recipes for pair in _wanted(it, features)]
        table = extract(
            photos, framing, wanted, variations=recipe.variations, seed=seed, progress=progress
        )
        return table.without(audit.exact_copies(table))

    # Each core has its own job. One thread a job also makes the result the same on any machine.
    with threadpool_limits(1):
        table = read(variants)
        species = audit.check_counts(table.photos, table.skipped)
        scale = _validation(table, species, registry, seed, progress).best_scale(recipe)
        recipe = recipe.at_scale(scale)
        if len(variants) > 1:
            table = read([recipe])  # views now come from this scale alone, as they will in use
        validation = _validation(table, species, registry, seed, progress)
        levels = validation.levels(recipe)
        labels = validation.labelling.labels[table.originals]
        tuning = tune(recipe, levels, labels, level_operations(recipe, levels, table), precision)
        outline_only = all(
            features[it.key].extractor.needs == "outline" for it in recipe.extractors()
        )
        manifest = Manifest(
            format=FORMAT,
            made_by=f"edgeid {version('edgeid')}",
            species=tuple(species),
            genera=find_genera(species),
            pictures=tuple(np.bincount(labels).tolist()),
            recipe_name=name,
            recipe=_as_trained(recipe, levels),
            seed=seed,
            working_pixels=table.framing.working_pixels,
            field=table.framing.field,
            levels=tuning.levels,
            limits=fit_limits(
                [it.measures for it in table.samples], table.framing.working_pixels, outline_only
            ),
            target_precision=precision,
            sure_above=tuning.sure_above,
            expected=tuning.rates,
            credit=credit,
        )
        if thumbnails:
            references = typical_thumbnails(table.photos, labels, tuning.probabilities)
        extras = array_file(
            "hashes", np.sort([np.uint64(int(it.sha256[:16], 16)) for it in table.samples])
        )
        extras |= {reference_file(species.index(key)): it for key, it in (references or {}).items()}
        # The classifiers have seen every picture, so their graphs are checked on new variations.
        some = table.photos[:: -(-len(table.photos) // CHECKED_PICTURES)]
        unseen = extract(
            some, framing_of(manifest), _wanted(recipe, features), variations=1, seed=seed + 1
        )
        data = pack(manifest, levels, features, unseen, extras)
    model = Model(data, Path(name), registry)
    report = Report(
        scale,
        tuning.supported,
        level_ms(model, [photo.path for photo in some]),
        table.skipped,
        audit.near_copies(table),
        audit.suspects(table.photos, species, labels, tuning.probabilities),
        audit.thin_species(table.photos, species, labels, tuning.probabilities),
    )
    return Trained(data, model, report)


def _wanted(recipe: Recipe, features: Mapping[bytes, Feature]) -> Wanted:
    return [(features[spec.key], head.grid) for head in recipe.heads() for spec in head.extractors]


def _validation(
    table: Table, species: Sequence[str], registry: Registry, seed: int, progress: Progress
) -> CrossValidation:
    places = {name: place for place, name in enumerate(species)}
    labels = np.array([places[photo.species] for photo in table.photos])
    original = np.zeros(len(table.owners), bool)
    original[table.originals] = True
    folds = assign_folds(table.photos, seed)
    labelling = Labelling(labels[table.owners], folds[table.owners], original)
    return CrossValidation(table, labelling, registry, seed, progress)


def _as_trained(recipe: Recipe, levels: Sequence[TrainedLevel]) -> Recipe:
    chosen = iter(head.learner.spec for level in levels for head in level.heads)
    return recipe.with_heads(lambda head: replace(head, classifiers=(next(chosen),)))
