"""Plans the level that `--deep` adds to a recipe, and its fallback on the whole frame."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace

from edgeid.imaging.arrays import Floats
from edgeid.imaging.leaf.subject import Leaf
from edgeid.imaging.picture import Picture
from edgeid.imaging.resize import resize
from edgeid.imaging.view import WholeFrame
from edgeid.model.archive import unpack
from edgeid.model.cascade import mean_row
from edgeid.model.checks import fit_limits
from edgeid.model.features import Feature, Framing, Vectors
from edgeid.model.looks import clear_look
from edgeid.model.manifest import FallbackFit
from edgeid.model.model import Model
from edgeid.model.recipe import ClassifierSpec, ExtractorSpec, HeadSpec, LevelSpec, Recipe
from edgeid.plugin.extractor import Extractor
from edgeid.plugin.registry import Registry
from edgeid.training.features import Reading
from edgeid.training.jobs import map_in_order
from edgeid.training.levels import CrossValidation, TrainedLevel
from edgeid.training.photos import Photo
from edgeid.training.planning import resolve, resolved_options
from edgeid.training.tuning import tune

# True is the default network. Text is a name, a file or a folder. A model lends the one it holds.
Deep = bool | str | Model

# On the training halves of eight sets, this did as well as `linear` and a logistic head, or better.
CLASSIFIER = ClassifierSpec(name="kernel", options={"shrinkage": [0.5, 0.85], "centres": [1]})
FRAME_PIXELS = 100_000  # the most at which a leaf's whole frame is checked; the network needs half

GROUND_PICTURES = 40
# These three were chosen by eye. The first two are shares of the picture.
CLEARANCE = 0.04  # around the blade, for its shadow
NARROWEST = 0.1  # of a strip; a narrower one shows too little
PAINTED_SIDE = 128  # of the copy that the paint is worked out on


class Network:
    """A pretrained network. It is obtained at once, so that a failed download wastes no work."""

    def __init__(self, deep: Deep, registry: Registry) -> None:
        self._registry, assets = registry, {}
        if isinstance(deep, Model):
            assert deep.network
            spec = deep.network.spec
            assets["assets"] = unpack(deep.data, deep.name).assets()[spec.asset_folder]
        else:
            options = {} if deep is True else {"network": deep}
            spec = ExtractorSpec(name=_extractor_for(deep), options=options)
        self._spec = replace(spec, options=resolved_options(registry, "extractor", spec))
        self._extractor: Extractor = registry.build("extractor", spec.name, spec.options, **assets)
        self.ready = {self._spec.asset_folder: self._extractor}  # as `build_features` takes it

    def added_to(self, recipe: Recipe) -> Recipe:
        """Return the recipe with a last level in which training weighs the network."""
        last, whole = recipe.levels[-1], replace(self._spec, scale=recipe.top_scale())
        if whole.name == "dinov2":
            # The class token ignores clutter and the means read texture, so each has a weight.
            token = tuple(name for name in self._extractor.names if name.startswith("class."))
            specs = replace(whole, features=token), whole
            own = [HeadSpec(extractors=(spec,), classifiers=(CLASSIFIER,)) for spec in specs]
            heads = (*own, *last.heads)  # the first one judges novelty
        else:
            first = last.heads[0]
            beside = HeadSpec(
                extractors=(whole,), classifiers=first.classifiers[-1:], inherit=first.grid == 1
            )
            heads = (*last.heads, beside)
        # The heads before it keep a say, which is nearly all of it where the network sees little.
        level = LevelSpec(heads=heads, fusion="product", weighted=True)
        return resolve(replace(recipe, levels=(*recipe.levels, level)), self._registry)


def without_network(recipe: Recipe) -> Recipe:
    """Return a trained recipe less the level that `--deep` added, if it has that."""
    *before, last = recipe.levels
    own = [head for head in last.heads if not before or head not in before[-1].heads]
    networks = all(head.extractors[-1].name in ("dinov2", "cnn") for head in own)
    added = before and own and networks and last.weighted
    return replace(recipe, levels=tuple(before)) if added else recipe


def fallback_recipe(recipe: Recipe) -> Recipe:
    """Return the recipe in which the last level's first head alone sees the whole frame."""
    pixels = recipe.max_pixels if recipe.subject == "frame" else FRAME_PIXELS
    level = LevelSpec(heads=recipe.levels[-1].heads[:1])
    return Recipe(levels=(level,), subject="frame", max_pixels=pixels)


class TrainedFallback(NamedTuple):
    """A fallback's fit and level, with the pictures that it has learnt."""

    fit: FallbackFit
    level: TrainedLevel
    learnt: dict[Photo, Reading]
    grounds: Floats


def fit_fallback(
    recipe: Recipe, validation: CrossValidation, precision: float, grounds: Floats
) -> TrainedFallback:
    table, framing, levels = validation.table, validation.table.framing, validation.levels(recipe)
    tuning = tune(recipe, levels, table.labels, [1.0], precision)
    learnt = dict(zip(table.photos, table.readings, strict=True))
    measures = [reading.measures for reading in table.readings]
    limits = fit_limits(measures, framing, outline_only=False)
    fit = FallbackFit(
        tuning.levels[0],
        framing.working_pixels,
        framing.field,
        limits,
        tuning.sure_above,
        tuning.rates,
    )
    return TrainedFallback(fit, levels[0], learnt, grounds)


def _extractor_for(deep: bool | str) -> str:
    """An ONNX file and a MobileNetV3 on Hugging Face go to `cnn`, and the rest to `dinov2`."""
    if isinstance(deep, bool):
        return "dinov2"
    path, name = Path(deep).expanduser(), deep.lower()
    if name.endswith(".safetensors") or path.is_dir():
        return "dinov2"
    return "cnn" if name.endswith(".onnx") or path.exists() or "dino" not in name else "dinov2"


def bare_grounds(photos: Sequence[Photo], framing: Framing, network: Feature) -> Floats:
    """Return the network's rows for some frames without their leaf, and for the ground beside it.

    The first keep any ruler or table's edge, and the second have no smear of paint.
    """

    def without_leaf(photo: Photo) -> list[Floats]:
        picture, _, subjects, _ = clear_look(photo.open(), framing)
        if not subjects or not isinstance(leaf := subjects[0], Leaf) or leaf.doubtful or leaf.rival:
            return []
        grounds = [_painted_out(picture, leaf), *_widest_strip(picture, leaf)]
        frames = [WholeFrame(ground, FRAME_PIXELS, network.spec.scale) for ground in grounds]
        return [mean_row(Vectors(frame).of(network, 1)) for frame in frames]

    found = map_in_order(without_leaf, photos[:: len(photos) // GROUND_PICTURES + 1])
    return np.array([row for rows in found for row in rows], np.float32).reshape(-1, network.width)


def _painted_out(picture: Picture, leaf: Leaf) -> Picture:
    pixels = picture.pixels(FRAME_PIXELS).copy()
    height, width = pixels.shape[:2]
    hull = cv2.convexHull((leaf.picture_outline * width / picture.width).astype(np.int32))
    covered = np.zeros((height, width), np.uint8)
    cv2.fillPoly(covered, [hull], (255,))
    cv2.polylines(covered, [hull], True, (255,), 1 + int(2 * CLEARANCE * max(height, width)))
    small, hole = (resize(each, PAINTED_SIDE, PAINTED_SIDE) for each in (pixels, covered))
    paint = resize(np.asarray(cv2.inpaint(small, hole, 3, cv2.INPAINT_TELEA)), width, height)
    pixels[covered > 0] = paint[covered > 0]
    return Picture.from_array(pixels)


def _widest_strip(picture: Picture, leaf: Leaf) -> list[Picture]:
    x, y, width, height = np.divide(leaf.box, [picture.width, picture.height] * 2).tolist()
    left, top = x - CLEARANCE, y - CLEARANCE
    right, bottom = x + width + CLEARANCE, y + height + CLEARANCE
    strips = (0, 0, left, 1), (right, 0, 1 - right, 1), (0, 0, 1, top), (0, bottom, 1, 1 - bottom)
    strip = max(strips, key=lambda region: min(region[2:]))
    return [picture.cropped(strip)] if min(strip[2:]) >= NARROWEST else []
