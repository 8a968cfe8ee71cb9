"""From a picture to named feature vectors. Training, studies and identifying all go this way."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from edgeid.errors import EdgeIdError, PictureError, RecipeError, suggest
from edgeid.imaging.arrays import Floats, Ints
from edgeid.imaging.leaf.find import Grounds, find_leaves
from edgeid.imaging.leaf.subject import Leaf
from edgeid.imaging.picture import Picture
from edgeid.imaging.view import Subject, WholeFrame
from edgeid.model.recipe import ExtractorSpec, Recipe
from edgeid.plugin.extractor import Extractor
from edgeid.plugin.guards import array_fault, entered, failure, refuse
from edgeid.plugin.registry import Registration, Registry

SAME_FIELD = 1.1  # fields of view whose areas differ by less are left alone
SMALLEST_FIELD = 0.25  # of the model's; a smaller one holds too little to judge by


@dataclasses.dataclass(frozen=True)
class Framing:
    """How a picture becomes a subject."""

    subject: Literal["frame", "leaf"]
    working_pixels: int
    top_scale: float = 1.0
    field: float | None = None  # square inches in a training picture, if those stated their scale
    ground: Grounds = "paper"

    def subjects(self, picture: Picture, every: bool = False) -> Sequence[Subject]:
        """Return the frame, or the main leaf (`every` leaf, if asked), or nothing."""
        if self.subject == "leaf":
            return self.leaves(picture, every)
        share = self.field_share(picture)
        if share > SAME_FIELD:
            side = 1 / math.sqrt(share)
            picture = picture.cropped(((1 - side) / 2, (1 - side) / 2, side, side))
        shrink = max(share, SMALLEST_FIELD) if share < 1 / SAME_FIELD else 1
        return [WholeFrame(picture, round(self.working_pixels * shrink), self.top_scale)]

    def leaves(self, picture: Picture, every: bool = False) -> list[Leaf]:
        return find_leaves(
            picture, self.working_pixels, self.top_scale, every=every, ground=self.ground
        )

    def field_share(self, picture: Picture) -> float:
        """Return the area that a picture shows as a share of the model's, or 1 if not known."""
        if self.field is None or not picture.dpi:
            return 1.0
        return picture.width * picture.height / picture.dpi**2 / self.field


@dataclasses.dataclass(frozen=True, eq=False)
class Feature:
    """An extractor at a scale."""

    spec: ExtractorSpec
    extractor: Extractor
    width: int
    title: str  # its name and package, for messages
    package: str | None  # and its version; None if it is built in
    # For some of a costly extractor's features: all of them, and the places of these.
    whole: "Feature | None" = None
    columns: Ints | None = None

    @property
    def costly(self) -> bool:
        return (self.whole or self).extractor.costly


def build_features(
    specs: Iterable[ExtractorSpec],
    subject: Literal["frame", "leaf"],
    registry: Registry,
    assets: Mapping[str, Mapping[str, bytes]] | None = None,
    ready: Mapping[str, Extractor] | None = None,
) -> dict[bytes, Feature]:
    """Return a feature for each spec's `key`.

    `assets` are a model's files, and `ready` extractors that are built already, by `asset_folder`.
    """
    unscaled: dict[bytes, Feature] = {}  # one extractor serves every scale
    built = dict(ready or {})  # and every choice of its features
    features: dict[bytes, Feature] = {}
    for spec in specs:
        folder, key = spec.asset_folder, replace(spec, scale=1.0).key
        if folder not in built:
            offered = {} if assets is None else {"assets": assets.get(folder, {})}
            built[folder] = registry.build("extractor", spec.name, spec.options, **offered)
        extractor, found = built[folder], registry.find("extractor", spec.name)
        if key not in unscaled:
            unscaled[key] = _feature(spec, extractor, subject, found)
        feature = dataclasses.replace(unscaled[key], spec=spec)
        if spec.features and extractor.costly:
            every = replace(spec, features=None)
            whole = features.setdefault(every.key, _feature(every, extractor, subject, found))
            places = {name: place for place, name in enumerate(extractor.names)}
            columns = np.array([places[name] for name in spec.features])
            feature = dataclasses.replace(feature, whole=whole, columns=columns)
        features.setdefault(spec.key, feature)
    return features


def _feature(
    spec: ExtractorSpec, extractor: Extractor, subject: str, found: Registration
) -> Feature:
    title = str(found)
    with entered(title):
        needed = "leaf" if extractor.needs == "outline" else extractor.needs
        names = list(extractor.names)
    refuse(title, None if names else "has no `names`")
    if needed not in ("any", subject):
        raise RecipeError(f'{title} needs subject = "{needed}" in the recipe.')
    if spec.features is None:
        return Feature(spec, extractor, len(names), title, found.package)
    if unknown := set(spec.features).difference(names):
        name = min(unknown)
        raise RecipeError(f"{title} has no feature {name!r}. {suggest(name, names)}")
    with entered(title):
        return Feature(
            spec, extractor.only(spec.features), len(spec.features), title, found.package
        )


def network_of(recipe: Recipe, features: Mapping[bytes, Feature]) -> Feature | None:
    """Return the large network that leads the last of several levels, if there is one."""
    first = features[recipe.levels[-1].heads[0].extractors[0].key]
    return (first.whole or first) if first.costly and len(recipe.levels) > 1 else None


class Vectors:
    """One subject's vectors. Each is computed, and its operations counted, at most once."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.operations = 0
        self.by_head: dict[object, Floats] = {}
        self._prepared: dict[Feature, Any] = {}
        self._rows: dict[tuple[Feature, int], Floats] = {}

    def of(self, feature: Feature, grid: int) -> Floats:
        """Return `[grid * grid, d]`. Only `check` looks at the numbers."""
        if feature.whole:
            return self.of(feature.whole, grid)[:, feature.columns]
        rows = self._rows.get((feature, grid))
        if rows is None:
            prepared = self.prepare(feature)
            try:
                rows = feature.extractor.describe(prepared, grid)
            except Exception as error:
                raise _failure(feature, error) from error
            self._rows[feature, grid] = rows
            usual = type(rows) is np.ndarray and rows.dtype == np.float32
            if not usual or rows.shape != (grid * grid, feature.width):
                self.check()
        return rows

    def check(self) -> None:
        """Raise `PluginError` unless all vectors so far are finite numbers of the right shape."""
        for (feature, grid), rows in self._rows.items():
            refuse(feature.title, array_fault("features", rows, grid * grid, feature.width))

    def prepare(self, feature: Feature) -> Any:
        """Do the work that a feature's grids share."""
        if feature not in self._prepared:
            view = self.subject.view(feature.spec.scale)
            try:
                self._prepared[feature] = feature.extractor.prepare(view)
                self.operations += int(feature.extractor.operations(view))
            except Exception as error:
                raise _failure(feature, error) from error
        return self._prepared[feature]

    def joined(self, features: Sequence[Feature], grid: int) -> Floats:
        return np.concatenate([self.of(one, grid) for one in features], axis=1, dtype=np.float32)


def _failure(feature: Feature, error: Exception) -> EdgeIdError:
    if isinstance(error, PictureError):  # a view decodes more of the file when it must
        return PictureError(error.reason, error.message)
    return failure(feature.title, error)


def spec_labels(specs: Sequence[ExtractorSpec]) -> Mapping[bytes, str]:
    """Name each spec, by its key: the extractor, then its scale and a number only if needed."""
    labels: dict[bytes, str] = {}
    for spec in {spec.key: spec for spec in specs}.values():
        scaled = len({other.scale for other in specs if other.name == spec.name}) > 1
        label = plain = f"{spec.name}@{spec.scale:g}" if scaled else spec.name
        number = 1
        while label in labels.values():
            number += 1
            label = f"{plain}_{number}"
        labels[spec.key] = label
    return labels


def column_names(feature: Feature, grid: int, labels: Mapping[bytes, str]) -> list[list[str]]:
    """Return a name for each of `[grid * grid, d]` values. `labels` come from `spec_labels`."""
    label, patches = labels[feature.spec.key], grid * grid
    starts = [f"{label}.patch{patch + 1}of{patches}" for patch in range(patches)]
    names = feature.extractor.names
    return [[f"{start}.{name}" for name in names] for start in (starts if grid > 1 else [label])]
