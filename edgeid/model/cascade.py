"""Runs the levels in turn, and leaves at the first that is sure enough."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgeid.errors import ModelError
from edgeid.imaging.arrays import Floats, Ints
from edgeid.model.features import Feature, Vectors
from edgeid.model.fusion import fuse, rank
from edgeid.model.manifest import LevelFit
from edgeid.model.novelty import FAR, NoveltyRule, Prototypes, Signals
from edgeid.model.recipe import Fusion
from edgeid.plugin.guards import array_fault, failure, refuse
from edgeid.runtime import Graph


class Step(NamedTuple):
    """What one level made of a picture."""

    species: int  # the best one's place in the model's species
    probability: float
    margin: float
    threshold: float
    novelty: float  # 0 is typical of the training pictures, and 1 is the limit
    kinship: float  # how much nearer it is to this species' training pictures than to the others'
    rule: NoveltyRule

    @property
    def akin(self) -> bool:
        """Whether the kinship is enough for a name."""
        return self.kinship >= self.rule.least_kinship

    def doubt(self, sure_above: float) -> str | None:
        """Return the reason why the species cannot be named, if there is one."""
        if self.novelty > 1:
            return "unfamiliar"
        probable = self.probability >= sure_above
        if probable and self.akin:
            return None
        below = self.rule.stranger_below
        stranger = probable if below is None else self.kinship < below
        return "unfamiliar" if stranger else "close_call"

    def leaves(self, least_probability: float) -> bool:
        """Say whether the picture needs no later level."""
        return self.novelty > FAR or (
            self.margin >= self.threshold and self.doubt(least_probability) is None
        )


def make_step(fit: LevelFit, probabilities: Floats, best: Ints, signals: Signals) -> Step:
    species, rule = best.item(0), fit.novelty
    top = probabilities.item(species)
    margin = top - probabilities.item(best.item(1))
    kinship = rule.kinship(signals, top)
    return Step(species, top, margin, fit.thresholds[species], rule.novelty(signals), kinship, rule)


def mean_row(rows: Floats) -> Floats:
    """Return a picture's one vector for the novelty check: the mean of its patches."""
    row: Floats = rows[0] if len(rows) == 1 else rows.mean(axis=0)
    return row


class Head:
    """Some extractors on a grid, with the graph that classifies their vectors.

    `title` names the classifier that made the graph.
    """

    def __init__(
        self, features: Sequence[Feature], grid: int, graph: Graph, species: int, title: str
    ) -> None:
        self.features, self.grid, self._graph = features, grid, graph
        self._species, self._title = species, title
        self._outputs = [name for name in ("probabilities", "embedding") if name in graph.outputs]

    def rows(self, vectors: Vectors) -> Floats:
        """Return this head's features of a subject, which are joined only once."""
        rows = vectors.by_head.get(self)
        if rows is None:
            rows = vectors.by_head[self] = vectors.joined(self.features, self.grid)
        return rows

    def run(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return probabilities and the embedding. The rows stand in for a missing embedding."""
        try:
            results = self._graph.run(rows, self._outputs)
        except ModelError as error:
            raise failure(self._title, error) from error
        if results[0].shape != (len(rows), self._species):
            refuse(self._title, array_fault("probabilities", results[0], len(rows), self._species))
        return results[0], results[1] if len(results) > 1 else rows

    def check(self, rows: Floats) -> None:
        """Raise `PluginError` if the graph gives these rows anything but numbers."""
        for what, given in zip(("probabilities", "embeddings"), self.run(rows), strict=True):
            refuse(self._title, array_fault(what, given, len(rows), None))


@dataclass(frozen=True)
class Level:
    """One stage of the cascade: its heads, and how their opinions become a step."""

    heads: Sequence[Head]
    fusion: Fusion
    fit: LevelFit
    prototypes: Prototypes  # of the first head
    operations: int
    weights: Floats | None

    def judge(self, vectors: Vectors) -> tuple[Step, Floats, Ints]:
        """Return the step, the calibrated probabilities, and the best five species."""
        head = self.heads[0]
        rows = head.rows(vectors)
        opinions, embedding = head.run(rows)
        if len(self.heads) > 1:
            others = [other.run(other.rows(vectors))[0] for other in self.heads[1:]]
            opinions = np.concatenate([opinions, *others])
        probabilities, best = rank(fuse(opinions, self.fusion, self.weights), self.fit.power)
        signals = self.prototypes.signals(mean_row(embedding), mean_row(rows), best.item(0))
        step = make_step(self.fit, probabilities, best, signals)
        # Any NaN or infinity at a lone head shows in these, so most pictures need no search for it.
        if len(self.heads) > 1 or not math.isfinite(sum(signals, step.probability)):
            vectors.check()
            if not math.isfinite(signals.distance + float(np.vdot(opinions, opinions))):
                for suspect in self.heads:
                    suspect.check(suspect.rows(vectors))
        return step, probabilities, best


def run_cascade(
    levels: Sequence[Level], vectors: Vectors, least_probability: float
) -> tuple[list[Step], Floats, Ints]:
    """Return a step for each level that ran, and the last one's probabilities and best five."""
    steps = []
    for level in levels:
        step, probabilities, best = level.judge(vectors)
        steps.append(step)
        if step.leaves(least_probability):
            break
    return steps, probabilities, best
