"""A recipe lists a cascade's levels. The built-in ones are TOML files, as a user's own are."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from edgeid.errors import RecipeError, suggest
from edgeid.model.typed_toml import read_toml

BUILT_IN = Path(__file__).parents[1] / "recipes"

Scale = Annotated[float, msgspec.Meta(ge=0.001, le=1)]
Fusion = Literal["sum", "product", "max", "vote"]
Some = msgspec.Meta(min_length=1, max_length=64)


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class ExtractorSpec(Section, frozen=True):
    name: str
    scale: Scale = 1.0
    options: dict[str, Any] = {}
    features: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] | None = None

    @property
    def key(self) -> bytes:
        """Equal for specs that give the same vectors, whose work is then shared."""
        return msgspec.json.encode(self, order="sorted")


class ClassifierSpec(Section, frozen=True):
    name: str
    options: dict[str, Any] = {}


class HeadSpec(Section, frozen=True):
    extractors: Annotated[tuple[ExtractorSpec, ...], Some]
    # Of several, training keeps the one that does best in cross-validation.
    classifiers: Annotated[tuple[ClassifierSpec, ...], Some]
    grid: Annotated[int, msgspec.Meta(ge=1, le=8)] = 1
    inherit: bool = False  # also read the extractors of the previous level's first head


class LevelSpec(Section, frozen=True):
    heads: Annotated[tuple[HeadSpec, ...], Some]
    fusion: Fusion = "sum"


class Recipe(Section, frozen=True):
    levels: Annotated[tuple[LevelSpec, ...], Some]
    subject: Literal["frame", "leaf"] = "frame"
    max_pixels: Annotated[int, msgspec.Meta(ge=1024, le=2**24)] = 1024 * 768
    # Training tries each as a factor on every extractor's scale, and keeps the best.
    scales: Annotated[tuple[Scale, ...], Some] = (1.0,)
    thresholds: Literal["level", "species"] = "level"
    # Changed copies of each picture (turned, darker, saved again) that training adds.
    variations: Annotated[int, msgspec.Meta(ge=0, le=32)] = 0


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
