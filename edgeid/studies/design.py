"""What a cascade study compares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from msgspec.structs import replace

from edgeid.model.recipe import ClassifierSpec, ExtractorSpec, Fusion, HeadSpec, LevelSpec, Recipe

MOST_REPEATS = 100
Method = Literal["specimen", "random"]  # of splitting
Thresholds = Literal["level", "species"]
LEVELS = {"slf1": (1,), "slf2": (2,), "slf3": (3,), "amlf": (1, 2, 3)}  # of each method
BEST = "best"  # one scale for the whole system, chosen on each replication's validation pictures
EACH = "each"  # likewise, but one for each extractor at each level


class HeadKey(NamedTuple):
    """One classifier's place in a study."""

    extractor: str
    level: int
    scale: float

    @property
    def grid(self) -> int:
        """Levels 1, 2 and 3 have 1, 4 and 16 patches."""
        return 1 << self.level - 1


class System(NamedTuple):
    """One way to classify: a feature set, a single level or the cascade, and its choices."""

    extractors: tuple[str, ...]
    method: str
    scale: float | str
    fusion: Fusion
    thresholds: Thresholds

    @property
    def features(self) -> str:
        return "+".join(self.extractors)


@dataclass(frozen=True)
class Design:
    """Everything that a cascade study compares.

    The first of `fusions` and of `thresholds` serves every system. The rest are compared with it.
    """

    extractors: Mapping[str, ExtractorSpec]  # by the name that results use
    sets: Sequence[tuple[str, ...]]  # the last is the main one
    classifier: ClassifierSpec
    methods: Sequence[str]  # in the order of LEVELS
    scales: Sequence[float]  # rising
    fusions: Sequence[Fusion]
    thresholds: Sequence[Thresholds]
    tolerance: float
    subject: Literal["frame", "leaf"]
    max_pixels: int
    seed: int

    @property
    def heads(self) -> list[HeadKey]:
        """The slowest to fit come first, which keeps every core busy to the end."""
        levels = {level for method in self.methods for level in LEVELS[method]}
        return [
            HeadKey(extractor, level, scale)
            for level in sorted(levels, reverse=True)
            for scale in self.scales[::-1]
            for extractor in self.extractors
        ]

    def spec(self, head: HeadKey) -> ExtractorSpec:
        return replace(self.extractors[head.extractor], scale=head.scale)

    def system(self, extractors: tuple[str, ...], method: str, scale: float | str) -> System:
        return System(extractors, method, scale, self.fusions[0], self.thresholds[0])

    def at(self, scale: float | str) -> list[System]:
        return [self.system(names, method, scale) for names in self.sets for method in self.methods]

    @property
    def reference(self) -> System:
        """The system without any saving: the deepest SLF of the main set, at the largest scale."""
        plain = [method for method in self.methods if method != "amlf"] or ["amlf"]
        return self.system(self.sets[-1], plain[-1], self.scales[-1])

    @property
    def headline(self) -> System:
        """The system with every saving."""
        scale = BEST if len(self.scales) > 1 else self.scales[0]
        return self.system(self.sets[-1], self.methods[-1], scale)

    @property
    def options(self) -> list[System]:
        """The headline system, with one of the choices that the paper leaves open changed."""
        main = self.headline
        options = [main._replace(fusion=rule) for rule in self.fusions[1:]]
        if main.method == "amlf":
            options += [main._replace(thresholds=kind) for kind in self.thresholds[1:]]
        return options + [main._replace(scale=EACH)] * (main.scale == BEST)

    @property
    def systems(self) -> list[System]:
        scales: list[float | str] = [*self.scales, *[BEST] * (len(self.scales) > 1)]
        return [system for scale in scales for system in self.at(scale)] + self.options

    def recipe(self, system: System, heads: Sequence[HeadKey]) -> Recipe:
        def level_spec(level: int) -> LevelSpec:
            own = [head for head in heads if head.level == level]
            specs = [HeadSpec((self.spec(head),), (self.classifier,), head.grid) for head in own]
            return LevelSpec(tuple(specs), system.fusion)

        return Recipe(
            levels=tuple(map(level_spec, LEVELS[system.method])),
            subject=self.subject,
            max_pixels=self.max_pixels,
            thresholds=system.thresholds,
            tolerance=self.tolerance,
        )
