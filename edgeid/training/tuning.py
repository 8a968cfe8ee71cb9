"""Turns the levels' held-out answers into calibration, exit thresholds and expected rates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edgeid.imaging.arrays import Flags, Floats, Ints
from edgeid.model.cascade import Step, make_step
from edgeid.model.fusion import calibrate, margins, rank
from edgeid.model.manifest import HeadFit, LevelFit, LevelRates, Rates
from edgeid.model.novelty import Signals
from edgeid.model.recipe import Recipe
from edgeid.training.abstain import (
    fit_novelty,
    fit_power,
    fit_stranger_limit,
    fit_sure_above,
    fit_sure_among_strangers,
    fit_sure_on_other_days,
)
from edgeid.training.features import FeatureTable
from edgeid.training.levels import HeldOut, TrainedLevel
from edgeid.training.thresholds import choose_thresholds, first_exit

SPECIES_TO_ESTIMATE = 8  # fewer say little about how other species will be answered
# Held-out pictures are too like the others to show every sure mistake of a quick level. On later
# pictures of seven sets, this margin saved all of those that the network put right.
LEAST_MARGIN_BEFORE_NETWORK = 0.98


class Tuning(NamedTuple):
    """Each level's calibration and thresholds, and the rates to expect from them."""

    levels: tuple[LevelFit, ...]
    sure_above: float
    supported: bool  # the pictures show that the target precision can be reached
    rates: Rates
    probabilities: Floats  # the last level's, calibrated
    top1_another_day: float | None  # of the pictures whose whole day could be withheld
    named: Flags  # for each held-out picture, whether it got a name


def tune(
    recipe: Recipe,
    levels: Sequence[TrainedLevel],
    labels: Ints,
    costs: Sequence[float],
    precision: float,
    allowed: Flags | None = None,
    network: bool = False,
) -> Tuning:
    """`allowed`, `[pictures, species]`, holds the names that the colour check would let through.

    `network` says that the last level is a large network.
    """
    fits = [_fit_level(level, labels) for level in levels]
    known = [level.known for level in levels]
    steps = list(map(_steps, fits, known))
    sure_above, _ = _sure_above(steps[-1], labels, precision)
    least = sure_above if recipe.exits == "sure" else 0.0
    # A cheap level may settle only what it also gets right on another day.
    days = [level.other_days for level in levels if level.other_days]
    tried, truth = known, labels
    if days:
        pairs = zip(known, days, strict=True)
        tried = [
            HeldOut(*map(np.concatenate, zip(own, day.answers, strict=True))) for own, day in pairs
        ]
        truth = np.concatenate([labels, days[0].labels])
    probabilities = np.array(
        [calibrate(own.probabilities, fit.power) for own, fit in zip(tried, fits, strict=True)]
    )
    may_leave = np.array(
        [[step.doubt(least) is None for step in level] for level in map(_steps, fits, tried)]
    )
    if network:
        may_leave &= margins(probabilities) >= LEAST_MARGIN_BEFORE_NETWORK
    thresholds = choose_thresholds(
        probabilities,
        truth,
        costs,
        tolerance=recipe.tolerance,
        by_species=recipe.thresholds == "species",
        may_leave=may_leave,
    )
    fits = [
        replace(fit, thresholds=tuple(own.tolist()))
        for fit, own in zip(fits, thresholds, strict=True)
    ]
    steps = list(map(_steps, fits, known))
    # Early exits make mistakes of their own, so the rule is fitted again on the whole cascade.
    again, supported = _sure_above(_run(steps, least)[1], labels, precision)
    sure_above = max(sure_above, again)
    top1_another_day = None
    if days:
        later = [_steps(fit, day.answers) for fit, day in zip(fits, days, strict=True)]
        answers = _run(later, least)[1]
        sure_above = max(sure_above, fit_sure_on_other_days(answers, days[0].labels, precision))
        top1_another_day = _share([step.species for step in answers] == days[0].labels)
    strangers = [
        _steps(fit, level.strangers) if level.strangers else []
        for fit, level in zip(fits, levels, strict=True)
    ]
    if supported and strangers[0]:
        own, unknown = (_run(each, least)[1] for each in (steps, strangers))
        sure_above = fit_sure_among_strangers(own, unknown, sure_above, precision)
    least = sure_above if recipe.exits == "sure" else 0.0
    unknown_named = None
    if labels.max() + 1 >= SPECIES_TO_ESTIMATE:
        answers = _run(strangers, least)[1]
        unknown_named = _share([step.doubt(sure_above) is None for step in answers])
    for place, fit in enumerate(fits):
        limit = fit_stranger_limit(steps[place], strangers[place], sure_above)
        fits[place] = replace(fit, novelty=replace(fit.novelty, stranger_below=limit))
    rates, named = _rates(steps, labels, least, sure_above, unknown_named, allowed)
    return Tuning(
        tuple(fits),
        sure_above,
        supported,
        rates,
        probabilities[-1, : len(labels)],
        top1_another_day,
        named,
    )


def _fit_level(level: TrainedLevel, labels: Ints) -> LevelFit:
    probabilities = level.known.probabilities
    power = fit_power(probabilities, labels)
    return LevelFit(
        heads=tuple(
            HeadFit(dict(head.fitted.settings), int(head.fitted.operations)) for head in level.heads
        ),
        power=power,
        weights=None if level.weights is None else tuple(level.weights.tolist()),
        thresholds=(0.0,) * probabilities.shape[1],
        novelty=fit_novelty(level.known, level.strangers, labels, power),
    )


def _steps(fit: LevelFit, held_out: HeldOut) -> list[Step]:
    return [
        make_step(fit, *rank(row, fit.power), Signals(*signals))
        for row, signals in zip(held_out.probabilities, held_out.signals.tolist(), strict=True)
    ]


def _run(steps: Sequence[Sequence[Step]], least: float) -> tuple[Ints, list[Step]]:
    """Return the level at which each picture leaves, and its step there."""
    exits = first_exit(np.array([[step.leaves(least) for step in level] for level in steps]))
    return exits, [steps[level][picture] for picture, level in enumerate(exits)]


def _sure_above(steps: Sequence[Step], labels: Ints, precision: float) -> tuple[float, bool]:
    familiar = np.array([step.doubt(0) is None for step in steps])
    right = np.array([step.species for step in steps]) == labels
    probabilities = np.array([step.probability for step in steps])
    return fit_sure_above(probabilities, right, familiar, precision)


def _rates(
    steps: Sequence[Sequence[Step]],
    labels: Ints,
    least: float,
    sure_above: float,
    unknown_named: float | None,
    allowed: Flags | None,
) -> tuple[Rates, Flags]:
    """Return the expected rates, and which pictures got a name."""
    exits, answers = _run(steps, least)
    right = np.array([step.species for step in answers]) == labels
    named = np.array([step.doubt(sure_above) is None for step in answers])
    if allowed is not None:
        named &= allowed[np.arange(len(labels)), [step.species for step in answers]]
    levels = [
        LevelRates(
            accuracy=_share(np.array([step.species for step in own]) == labels),
            exits=_share(exits == level),
            exit_accuracy=_share(right[exits == level]) if (exits == level).any() else None,
        )
        for level, own in enumerate(steps)
    ]
    precision = _share(right[named]) if named.any() else None
    shares = _share(right), _share(named), precision, unknown_named
    return Rates(len(labels), *shares, tuple(levels)), named


def _share(flags: np.typing.ArrayLike) -> float:
    return round(float(np.asarray(flags).mean()), 4)


def level_operations(
    recipe: Recipe, levels: Sequence[TrainedLevel], table: FeatureTable
) -> list[float]:
    """Return the operations that each level adds. Unlike times, they are the same in every run."""
    unpaid, costs = table.operations(), []
    for level, trained in zip(recipe.levels, levels, strict=True):
        own = sum(unpaid.pop(spec.key, 0) for head in level.heads for spec in head.extractors)
        pairs = zip(level.heads, trained.heads, strict=True)
        costs.append(own + sum(spec.grid**2 * head.fitted.operations for spec, head in pairs))
    return costs
