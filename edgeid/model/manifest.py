"""What a model file says about itself."""

from typing import Annotated, Any

import msgspec

from edgeid.model.checks import ColourRule, Limits
from edgeid.model.novelty import NoveltyRule
from edgeid.model.recipe import Recipe

FORMAT = 1


class HeadFit(msgspec.Struct, frozen=True):
    """What training found for one head."""

    settings: dict[str, Any]  # what the classifier's search chose
    operations: int  # for one patch


class LevelFit(msgspec.Struct, frozen=True):
    """What training found for one level."""

    heads: tuple[HeadFit, ...]
    power: float  # probabilities are raised to it, which calibrates them
    thresholds: tuple[float, ...]  # for each species, the margin at which it leaves here
    novelty: NoveltyRule
    weights: tuple[float, ...] | None = None  # for each patch of each head, in a weighted level

    def __post_init__(self) -> None:
        if 0 in (self.power, self.novelty.distance_span, self.novelty.residual_span):
            raise ValueError("a level's power and spans cannot be 0")


class LevelRates(msgspec.Struct, frozen=True):
    """How one level did on the pictures that were held out."""

    accuracy: float  # top-1, if every picture stopped here
    exits: float  # the share of pictures that leave here
    exit_accuracy: float | None  # top-1 among those


class Rates(msgspec.Struct, frozen=True):
    """How well a model is expected to do.

    Measured in training, on pictures held out from the classifiers that judged them.
    """

    pictures: int
    accuracy: float
    identified: float  # the share given a name
    precision: float | None  # right among those
    unknown_named: float | None  # the share given a name, of species withheld in turn, if 8 or more
    levels: tuple[LevelRates, ...]


class FallbackFit(msgspec.Struct, frozen=True):
    """The last level's first head, trained again alone and on whole frames.

    It answers where the levels before it cannot: without a leaf, or far from all that they know.
    """

    fit: LevelFit
    working_pixels: Annotated[int, msgspec.Meta(ge=1, le=2**24)]
    field: Annotated[float, msgspec.Meta(gt=0)] | None
    limits: Limits
    sure_above: float
    expected: Rates


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """All that a model file holds besides its graphs, arrays and pictures."""

    format: int
    made_by: str
    species: Annotated[tuple[str, ...], msgspec.Meta(min_length=2)]
    genera: dict[str, str]  # for the species whose names are binomials
    pictures: tuple[int, ...]  # trained on, for each species
    recipe_name: str
    recipe: Recipe  # spelt out, with every option resolved and one classifier a head
    seed: int
    working_pixels: Annotated[int, msgspec.Meta(ge=1, le=2**24)]
    field: Annotated[float, msgspec.Meta(gt=0)] | None
    levels: tuple[LevelFit, ...]
    limits: Limits
    colour: ColourRule | None = None  # None if the model reads no colour
    target_precision: float
    sure_above: float  # the probability at which a species is named
    expected: Rates
    fallback: FallbackFit | None = None
    credit: str = ""
