"""From labelled pictures to a model."""

import dataclasses
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from edgeid.errors import ModelError
from edgeid.files.atomic import write_atomically
from edgeid.imaging.arrays import Ints
from edgeid.model.archive import array_file
from edgeid.model.assembly import COLOUR_WEIGHTS, reference_file
from edgeid.model.checks import ADVICE, fit_limits
from edgeid.model.fallback import GROUNDS
from edgeid.model.features import Feature, build_features, network_of
from edgeid.model.manifest import FORMAT, Manifest
from edgeid.model.model import Model
from edgeid.model.recipe import Recipe, load_recipe
from edgeid.names import find_genera
from edgeid.plugin.registry import Registry
from edgeid.training import audit
from edgeid.training.colour import fit_colour
from edgeid.training.embeddings import Embeddings
from edgeid.training.features import FeatureTable, Wanted, extract, fit_framing
from edgeid.training.grouping import FEWEST_PICTURES, evenly
from edgeid.training.jobs import Progress, silent
from edgeid.training.labelling import label
from edgeid.training.levels import CrossValidation, TrainedLevel
from edgeid.training.network import (
    Deep,
    Network,
    TrainedFallback,
    bare_grounds,
    fallback_recipe,
    fit_fallback,
)
from edgeid.training.packing import pack, typical_thumbnails
from edgeid.training.photos import Photo
from edgeid.training.planning import (
    check_classifiers,
    choose_recipe,
    resolve,
    variations_needed,
)
from edgeid.training.tuning import level_operations, tune

CHECKED_PICTURES = 48


@dataclass(frozen=True)
class Trained:
    """A new model, with the report on its training."""

    model: Model
    report: audit.Report

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), self.model.data)


def train(
    photos: Sequence[Photo],
    recipe: Recipe | str | os.PathLike[str] | None = None,
    *,
    seed: int = 0,
    precision: float = 0.97,
    deep: Deep = False,
    cache: Embeddings | str | os.PathLike[str] | None = None,
    thumbnails: bool = False,
    all_pictures: bool = False,
    references: Mapping[str, bytes] | None = None,
    credit: str = "",
    registry: Registry | None = None,
    progress: Progress = silent,
) -> Trained:
    """Train a model. The same pictures and seed give the same file.

    `recipe` is a recipe, a built-in one's name or a file; None chooses from the pictures. `deep`
    adds a network as a last level: True for DINOv2-small, or else a name, a folder of weights, an
    ONNX file, or a model that holds DINOv2. `cache` is a folder that keeps its work for later runs.
    `references` are pictures to show for each species, and `thumbnails` takes them from `photos`.
    `all_pictures` also learns those that were taken in a way that few species were.
    """
    if not 0.5 <= precision < 1:
        raise ModelError(f"The precision must be a share from 0.5 to below 1, not {precision}.")
    learnable = {photo.species for photo in photos}.difference(audit.check_counts(photos))
    plugins = registry or Registry()
    registry = (cache if isinstance(cache, Embeddings) else Embeddings(cache)).registry(plugins)
    network = Network(deep, registry) if deep else None
    choice = None if recipe else choose_recipe(photos, registry, seed, progress)
    recipe = choice.recipe if choice else recipe
    assert recipe is not None
    name = "custom" if isinstance(recipe, Recipe) else Path(recipe).stem
    plain = resolve(recipe if isinstance(recipe, Recipe) else load_recipe(recipe), registry)
    whole = network.added_to(plain) if network else plain
    specs = [spec for scale in whole.scales for spec in whole.at_scale(scale).extractors()]
    features = build_features(
        specs, whole.subject, registry, ready=network.ready if network else None
    )
    run = _Run(photos, features, registry, seed, all_pictures, progress)
    # Each core has its own job. One thread a job also makes the result the same on any machine.
    with threadpool_limits(1):
        check_classifiers(whole, features, len(learnable), registry)
        scale = run.best_scale(plain)
        recipe = whole.at_scale(scale)
        width = sum(feature.width * grid**2 for feature, grid in set(run.wanted([recipe])))
        variations = variations_needed(photos, recipe.variations, width=width)
        validation, ways, originals = run.read([recipe], variations)
        table, levels = validation.table, validation.levels(recipe)
        species = sorted({photo.species for photo in table.photos})
        labels = table.labels
        colour = fit_colour(table, validation.labelling, features, plain.at_scale(scale))
        costs = level_operations(recipe, levels, table)
        asks_network = network_of(recipe, features) is not None
        allowed = colour.allowed if colour and not asks_network else None
        tuning = tune(recipe, levels, labels, costs, precision, allowed, asks_network)
        needs = {feature.extractor.needs for feature in run.features.values()}
        fallback = run.fallback(recipe, table, precision) if asks_network else None
        learnt = dict(zip(table.photos, table.readings, strict=True))
        learnt |= fallback.learnt if fallback else {}
        measures = [reading.measures for reading in table.readings]
        files = Counter(photo.species for photo in learnt)
        manifest = Manifest(
            format=FORMAT,
            made_by=f"edgeid {version('edgeid')}",
            species=tuple(species),
            genera=find_genera(species),
            pictures=tuple(files[name] for name in species),
            recipe_name=name,
            recipe=_as_trained(recipe, levels),
            seed=seed,
            working_pixels=table.framing.working_pixels,
            field=table.framing.field,
            levels=tuning.levels,
            limits=fit_limits(measures, table.framing, outline_only=needs == {"outline"}),
            colour=colour.rule if colour else None,
            target_precision=precision,
            sure_above=tuning.sure_above,
            expected=tuning.rates,
            fallback=fallback.fit if fallback else None,
            credit=credit,
        )
        if thumbnails:
            references = typical_thumbnails(table.photos, labels, tuning.probabilities)
        hashes = sorted({int(reading.sha256[:16], 16) for reading in learnt.values()})
        extras = array_file("hashes", np.array(hashes, np.uint64))
        if colour:
            extras |= array_file(COLOUR_WEIGHTS, colour.weights)
        if fallback:
            extras |= array_file(GROUNDS, fallback.grounds)
        for key, jpeg in (references or {}).items():
            if key in species:
                extras[reference_file(species.index(key))] = jpeg
        # The classifiers have seen every picture, so their graphs are checked on new variations.
        some = list(dict.fromkeys(evenly(table.photos, CHECKED_PICTURES)))
        wanted = run.wanted([recipe])
        unseen = extract(
            some,
            table.framing,
            wanted,
            variations=1,
            costly_variations=0,
            seed=seed + 1,
            every_leaf=True,
        )
        every = [*levels, fallback.level] if fallback else levels
        data = pack(manifest, every, run.features, unseen, extras, registry)
    model = Model(data, Path(name), plugins)
    report = audit.Report(
        scale,
        tuning.supported,
        audit.level_ms(model, [photo.path for photo in some]),
        [(photo, cause) for photo, cause in table.skipped if photo not in learnt],
        audit.near_copies(table, originals, tuning.probabilities),
        audit.suspects(table.photos, species, labels, tuning.probabilities),
        audit.thin_species(table.photos, species, labels, tuning.probabilities),
        audit.check_counts([*table.photos, *validation.rare.photos], table.skipped),
        audit.sheets(table),
        len(learnt) - len(set(table.photos)),
        ways,
        {species[place]: how for place, how in colour.unusual.items()} if colour else {},
        choice,
        tuning.top1_another_day,
        {name: float(tuning.named[labels == place].mean()) for place, name in enumerate(species)},
    )
    return Trained(model, report)


@dataclass(frozen=True)
class _Run:
    """What every stage of one training shares."""

    photos: Sequence[Photo]
    features: Mapping[bytes, Feature]
    registry: Registry
    seed: int
    all_pictures: bool
    progress: Progress

    def wanted(self, recipes: Sequence[Recipe]) -> Wanted:
        heads = [head for recipe in recipes for head in recipe.heads()]
        return [(self.features[spec.key], head.grid) for head in heads for spec in head.extractors]

    def best_scale(self, recipe: Recipe) -> float:
        if len(recipe.scales) == 1:
            return recipe.scales[0]
        pixels = fit_framing(self.photos, recipe.subject, recipe.max_pixels).working_pixels
        scales = tuple(scale for scale in recipe.scales if scale * pixels >= recipe.min_pixels)
        if len(scales) < 2:
            return max(scales or recipe.scales)
        last = replace(recipe, levels=recipe.levels[-1:], scales=scales)
        return self.read([last.at_scale(scale) for scale in scales], 0)[0].best_scale(last)

    def fallback(
        self, recipe: Recipe, table: FeatureTable, precision: float
    ) -> TrainedFallback | None:
        """Train the network alone on whole frames, with those in which no leaf was found."""
        alone = fallback_recipe(recipe)
        species, learnt = {photo.species for photo in table.photos}, set(table.photos)
        learnt |= {photo for photo, cause in table.skipped if cause == ADVICE["no_leaf"]}
        photos = [photo for photo in self.photos if photo in learnt and photo.species in species]
        if min(Counter(photo.species for photo in photos).values()) < FEWEST_PICTURES:
            return None  # a species was learnt from the many leaves of a few sheets
        run = dataclasses.replace(self, photos=photos, all_pictures=True)
        variations = variations_needed(self.photos, recipe.variations, costly=True)
        leaves = table.photos if recipe.subject == "leaf" else []
        grounds = bare_grounds(leaves, table.framing, self.features[alone.extractors()[0].key])
        return fit_fallback(alone, run.read([alone], variations)[0], precision, grounds)

    def read(
        self, recipes: Sequence[Recipe], variations: int
    ) -> tuple[CrossValidation, list[audit.OtherWay], Ints]:
        """Return the pictures in their folds, those taken another way, and each one's original."""
        top_scale = max(recipe.top_scale() for recipe in recipes)
        recipe, head = recipes[0], recipes[-1].heads()[0]
        framing = fit_framing(
            self.photos, recipe.subject, recipe.max_pixels, top_scale, recipe.ground
        )
        in_full = variations
        if not self.features[recipe.extractors()[0].key].costly:
            in_full = variations_needed(self.photos, variations, costly=True)
        table = extract(
            self.photos,
            framing,
            self.wanted(recipes),
            variations=variations,
            costly_variations=in_full,
            seed=self.seed,
            every_leaf=True,
            progress=self.progress,
        )
        table = table.without(audit.exact_copies(table))
        ways = audit.other_ways(table, head, self.all_pictures)
        left_out = {photo for way in ways if way.left_out for photo in way.photos}
        table = table.only([photo not in left_out for photo in table.photos])
        too_few = audit.check_counts(table.photos, table.skipped)
        rare = table.only([photo.species in too_few for photo in table.photos])
        table = table.only([photo.species not in too_few for photo in table.photos])
        labelling, originals = label(table, head, self.seed)
        validation = CrossValidation(
            table, labelling, self.registry, self.seed, self.progress, rare
        )
        return validation, ways, originals


def _as_trained(recipe: Recipe, levels: Sequence[TrainedLevel]) -> Recipe:
    chosen = iter(head.learner.spec for level in levels for head in level.heads)
    return recipe.with_heads(lambda head: replace(head, classifiers=(next(chosen),)))
