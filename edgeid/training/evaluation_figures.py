"""What an evaluation finds. `evaluate --json` prints an `Evaluation` as it stands here."""

import math

import msgspec

SCHEMA = 1
_Z = 1.96  # a 95% interval


class Figures(msgspec.Struct, frozen=True):
    """The base of every part of an evaluation."""


class Rate(Figures, frozen=True):
    """`count` of `of`, with Wilson's 95% interval. The shares are None for none of none."""

    count: int
    of: int
    share: float | None
    low: float | None
    high: float | None


def rate(count: int, of: int, independent: float | None = None) -> Rate:
    """Return a rate. Its interval is that of so many `independent` trials, by default `of`."""
    if not of:
        return Rate(0, 0, None, None, None)
    share, trials = count / of, independent or of
    centre = (share * trials + _Z**2 / 2) / (trials + _Z**2)
    reach = _Z * math.sqrt(share * (1 - share) * trials + _Z**2 / 4) / (trials + _Z**2)
    low, high = max(0.0, centre - reach), min(1.0, centre + reach)
    return Rate(count, of, share, round(low, 4), round(high, 4))


class SpeciesFigures(Figures, frozen=True):
    """How the pictures of one known species fared."""

    species: str
    top1: Rate
    coverage: Rate
    precision: Rate  # of the pictures that were given this name
    look_alike: str | None  # the species that takes most probability from its pictures


class Confusion(Figures, frozen=True):
    """One species whose pictures were taken for another."""

    species: str
    taken_for: str
    pictures: int
    identified: int  # those that were given the wrong name, and not called unsure


class Spent(Figures, frozen=True):
    """Means for one picture."""

    feature_ops: int
    classifier_ops: int
    ms: float


class LevelFigures(Figures, frozen=True):
    """How many pictures left at one level, how they fared and what they cost."""

    level: int
    exits: Rate
    top1: Rate
    cost: Spent


class Band(Figures, frozen=True):
    """The pictures whose first candidate has a probability from `start` to below `end`."""

    start: float
    end: float
    probability: float
    top1: Rate


class Calibration(Figures, frozen=True):
    """How well the stated probabilities match the share of right answers."""

    error: float | None  # the gap between probability and top-1, averaged over the pictures
    bands: list[Band]


class UnknownSpecies(Figures, frozen=True):
    """How the pictures of a species that the model lacks were answered."""

    species: str
    named: Rate
    named_as: dict[str, int]
    spelt_like: str | None  # one of the model's species, if the label may be a slip for it


class Answers(Figures, frozen=True):
    """How often a declared name gets each of the three answers."""

    consistent: Rate
    inconsistent: Rate
    cannot_tell: Rate


class Declarations(Figures, frozen=True):
    """The answers when the true species is declared, and when its look-alike is."""

    true_species: Answers
    look_alike: Answers


class Specimens(Figures, frozen=True):
    """One fused verdict for each specimen."""

    top1: Rate
    coverage: Rate
    precision: Rate


class Mistake(Figures, frozen=True):
    """A picture whose first candidate is wrong."""

    path: str | None
    page: int | None
    species: str
    taken_for: str
    probability: float
    status: str


class Unreadable(Figures, frozen=True):
    """A picture that gave an error, and is in no figure."""

    path: str | None
    page: int | None
    reason: str | None
    message: str | None


class Evaluation(Figures, frozen=True, kw_only=True):
    """Every figure of one model on one set of pictures.

    Unless a name says otherwise, a rate is over the readable pictures of known species.
    """

    schema: int = SCHEMA
    model: str
    model_sha256: str
    pictures: int
    top1: Rate
    top5: Rate
    coverage: Rate
    precision: Rate
    precision_with_unknown: Rate
    genus_precision: Rate
    trained_on: int
    top1_not_trained_on: Rate
    not_named: dict[str, int]  # by reason
    cost: Spent
    levels: list[LevelFigures]
    calibration: Calibration
    species: list[SpeciesFigures]
    confusions: list[Confusion]
    unknown_named: Rate
    unknown_species: list[UnknownSpecies]
    declarations: Declarations
    specimens: Specimens | None
    worst_mistakes: list[Mistake]
    sheets: list[str | None]  # the pictures in which only the main leaf of several was judged
    errors: list[Unreadable]
