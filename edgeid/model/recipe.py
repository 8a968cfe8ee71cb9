"""A recipe lists a cascade's levels. The built-in ones are TOML files, as a user's own are."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from edgeid.errors import RecipeError, suggest
from edgeid.files.toml import read_toml

_PACKAGE = Path(__file__).parents[1]
# A wheel carries `models` inside the package, and a checkout has it beside the package.
MODELS = (_PACKAGE if (_PACKAGE / "models").is_dir() else _PACKAGE.parent) / "models"
BUILT_IN = MODELS / "recipes"

Scale = Annotated[float, msgspec.Meta(ge=0.001, le=1)]
Tolerance = Annotated[float, msgspec.Meta(ge=0, le=10)]
Fusion = Literal["sum", "product", "max", "vote"]
Some = msgspec.Meta(min_length=1, max_length=64)


class Spec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a recipe. An unknown key in it is refused."""


class ExtractorSpec(Spec, frozen=True):
    """An extractor with its options and its scale, and perhaps only some of its features."""

    name: str
    scale: Scale = 1.0
    options: dict[str, Any] = {}
    features: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] | None = None

    @property
    def key(self) -> bytes:
        """Equal for specs that give the same vectors, whose work is then shared."""
        return msgspec.json.encode(self, order="sorted")

    @property
    def asset_folder(self) -> str:
        """Where a model keeps this extractor's files, whatever its scale."""
        identity = msgspec.json.encode([self.name, self.options], order="sorted")
        return hashlib.sha256(identity).hexdigest()[:12]


class ClassifierSpec(Spec, frozen=True):
    """A classifier with its options."""

    name: str
    options: dict[str, Any] = {}


class HeadSpec(Spec, frozen=True):
    """The extractors of one head, its grid, and the classifiers to choose from."""

    extractors: Annotated[tuple[ExtractorSpec, ...], Some]
    # Of several, training keeps the one that does best in cross-validation.
    classifiers: Annotated[tuple[ClassifierSpec, ...], Some]
    grid: Annotated[int, msgspec.Meta(ge=1, le=8)] = 1
    inherit: bool = False  # also read the extractors of the previous level's first head


class LevelSpec(Spec, frozen=True):
    """The heads of one level, and the rule that fuses their opinions."""

    heads: Annotated[tuple[HeadSpec, ...], Some]
    fusion: Fusion = "sum"
    weighted: bool = False  # training fits how much each head counts

    def __post_init__(self) -> None:
        if self.weighted and self.fusion not in ("sum", "product"):
            raise ValueError('weighted needs fusion = "sum" or "product"')


class Recipe(Spec, frozen=True):
    """The levels of a cascade, with the settings by which it is trained."""

    levels: Annotated[tuple[LevelSpec, ...], msgspec.Meta(min_length=1, max_length=8)]
    subject: Literal["frame", "leaf"] = "frame"
    # What a leaf may lie on. Models that were stored without this key know only plain paper.
    ground: Literal["paper", "any"] = "paper"
    max_pixels: Annotated[int, msgspec.Meta(ge=1024, le=2**24)] = 1024 * 768
    # Training tries each as a factor on every extractor's scale, unless it leaves fewer than
    # `min_pixels`. It keeps the smallest within `scale_tolerance` standard errors of the best.
    scales: Annotated[tuple[Scale, ...], Some] = (1.0,)
    min_pixels: Annotated[int, msgspec.Meta(ge=0)] = 0
    scale_tolerance: Tolerance = 0.0
    thresholds: Literal["level", "species"] = "level"
    # The accuracy that exit thresholds may give up for speed, in standard errors.
    tolerance: Tolerance = 1.0
    # With "sure", a picture that reaches the margin but could not be named also goes on.
    exits: Literal["margin", "sure"] = "margin"
    # Changed copies of each picture (turned, darker, saved again) that training adds.
    variations: Annotated[int, msgspec.Meta(ge=0, le=32)] = 0

    def heads(self) -> list[HeadSpec]:
        return [head for level in self.levels for head in level.heads]

    def extractors(self) -> list[ExtractorSpec]:
        """Return each different extractor and scale once, in order of first use."""
        return list({spec.key: spec for head in self.heads() for spec in head.extractors}.values())

    def top_scale(self) -> float:
        return max(spec.scale for spec in self.extractors())

    def with_heads(self, change: Callable[[HeadSpec], HeadSpec]) -> "Recipe":
        levels = [replace(level, heads=tuple(map(change, level.heads))) for level in self.levels]
        return replace(self, levels=tuple(levels))

    def with_extractors(self, change: Callable[[ExtractorSpec], ExtractorSpec]) -> "Recipe":
        return self.with_heads(
            lambda head: replace(head, extractors=tuple(map(change, head.extractors)))
        )

    def at_scale(self, factor: float) -> "Recipe":
        """Return the recipe with one of its `scales` applied, and no search left."""
        scaled = self.with_extractors(lambda spec: replace(spec, scale=spec.scale * factor))
        return replace(scaled, scales=(1.0,))

    def spelt_out(self) -> "Recipe":
        """Return the recipe with every inherited extractor written in its head."""
        levels: list[LevelSpec] = []
        for level in self.levels:
            before = levels[-1].heads[0].extractors if levels else ()
            heads = [
                replace(head, extractors=before + head.extractors, inherit=False)
                if head.inherit
                else head
                for head in level.heads
            ]
            levels.append(replace(level, heads=tuple(heads)))
        return replace(self, levels=tuple(levels))


def built_in_names() -> list[str]:
    return sorted(file.stem for file in BUILT_IN.glob("*.toml"))


def load_recipe(name_or_path: str | os.PathLike[str]) -> Recipe:
    """Return the built-in recipe of this name, or else the one in this file."""
    name = os.fspath(name_or_path)
    if name.casefold() in built_in_names():
        return read_toml(BUILT_IN / f"{name.casefold()}.toml", Recipe, RecipeError)
    if not Path(name).exists():
        raise RecipeError(
            f"{name!r} is neither a built-in recipe nor a file. {suggest(name, built_in_names())}"
        )
    return read_toml(Path(name), Recipe, RecipeError)
