"""The page of `evaluate --report`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from edgeid.model.model import Model
from edgeid.reports import evaluation_sections as sections
from edgeid.reports.page import COLOURS, Plot, data_url, plot, render, short_number
from edgeid.reports.previews import preview
from edgeid.training.evaluation import worst_mistakes
from edgeid.training.evaluation_figures import Evaluation
from edgeid.training.evaluation_run import Outcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PREVIEW_PIXELS = 240 * 240
MATRIX_SPECIES = 100


def evaluation_page(model: Model, found: Evaluation, outcomes: Sequence[Outcome], of: str) -> str:
    """`outcomes` come from `run_model` with `every_level`. `of` names the set of pictures."""
    judged = [outcome for outcome in outcomes if outcome.known and outcome.first]
    before, after = [], [sections.unknown(found)]
    if judged:
        levels = sections.levels(found)
        plots = [*_accuracy_against_cost(judged), _precision_against_coverage(found, judged)]
        before = [
            replace(levels, title="Accuracy, cost and caution", blocks=[*plots, *levels.blocks]),
            sections.species(found),
            sections.confusions(found),
        ]
        after += [part(found) for part in sections.DETAILS]
    return render(
        "evaluation.html",
        title=f"Evaluation of {model.name}",
        lead=f"{found.pictures} pictures of {len(found.species) + len(found.unknown_species)} "
        f"species from {of}",
        found=found,
        warnings=sections.warnings(found),
        headline=sections.headline(found),
        before=before,
        matrix=_matrix(judged),
        mistakes=_mistakes(model, outcomes),
        after=[section for section in after if section.blocks],
    )


def _accuracy_against_cost(judged: Sequence[Outcome]) -> list[Plot]:
    measured = [outcome for outcome in judged if outcome.stops]
    if not measured:
        return []
    stops = np.array([outcome.stops for outcome in measured], float)
    right, margins, operations = stops.transpose(2, 0, 1)
    margins[:, -1] = np.inf  # the last level takes whatever is left
    each = np.arange(len(measured))

    def point(exits: Any) -> tuple[float, float]:
        return operations[each, exits].mean(), 100 * right[each, exits].mean()

    def draw(axes: "Axes") -> None:
        thresholds = [*np.linspace(0, 0.99, 50), *(1 - np.logspace(-2, -8, 20)), np.inf]
        sweep = np.array([point((margins >= least).argmax(axis=1)) for least in thresholds])
        axes.plot(*sweep.T, color=COLOURS[-1], linewidth=1, label="Other exit thresholds")
        for level in range(right.shape[1]):
            label = "_" if level else "Every picture stops at one level"
            axes.plot(*point(level), "o", color=COLOURS[2], label=label)
            axes.annotate(f"{level + 1}", point(level), (5, 4), textcoords="offset points")
        own = point([(outcome.record.level or 1) - 1 for outcome in measured])
        axes.plot(*own, "*", markersize=13, color=COLOURS[1], label="This model")
        axes.set(xlabel="Operations a picture", ylabel="Top-1 (%)", xlim=(0, 1.1 * sweep[-1, 0]))
        axes.set_ylim(max(sweep[:, 1].min() - 6, 0), min(sweep[:, 1].max() + 2, 100.6))
        axes.xaxis.set_major_formatter(lambda value, _: short_number(value))
        axes.legend(loc="lower right")

    some = f", on {len(measured):,} of the pictures" if len(measured) < len(judged) else ""
    return [plot(draw, f"Accuracy against cost{some}. Harder pictures go on to costlier levels.")]


def _precision_against_coverage(found: Evaluation, judged: Sequence[Outcome]) -> Plot:
    stated = np.array([outcome.probability for outcome in judged])
    order = np.argsort(-stated)
    hits = np.cumsum([judged[place].right for place in order])
    counts = np.flatnonzero(np.diff(stated[order], append=-1)) + 1  # ties are named together

    def draw(axes: "Axes") -> None:
        curve = 100 * counts / found.top1.of, 100 * hits[counts - 1] / counts
        axes.plot(*curve, color=COLOURS[-1], linewidth=1, label="Naming by probability alone")
        if found.precision.of:
            own = 100 * (found.coverage.share or 0), 100 * (found.precision.share or 0)
            axes.plot(*own, "*", markersize=13, color=COLOURS[1], label="This model")
        axes.set(xlabel="Identified (%)", ylabel="Right among those (%)", xlim=(0, 102))
        low, high = axes.get_ylim()
        axes.set_ylim(max(low - 3, -1), min(high + 1, 100.6))
        axes.legend(loc="best")

    return plot(
        draw, "Precision against coverage. The model also holds back on unfamiliar pictures."
    )


def _matrix(judged: Sequence[Outcome]) -> dict[str, Any]:
    counts = Counter((outcome.species, str(outcome.first)) for outcome in judged)
    totals = Counter(outcome.species for outcome in judged)
    involved: Counter[str] = Counter()
    for (species, taken_for), count in counts.items():
        for name in (species, taken_for):
            involved[name] += count * (species != taken_for)
    names = sorted(name for name, _ in involved.most_common(MATRIX_SPECIES))
    places = {name: place for place, name in enumerate(names)}
    cells = [
        (places[species], places[taken_for], count, count / totals[species])
        for (species, taken_for), count in counts.items()
        if species in places and taken_for in places
    ]
    return {"names": names, "cells": cells, "cut": len(involved) > len(names)}


def _mistakes(model: Model, outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    def shown(outcome: Outcome) -> str | None:
        small = preview(outcome.photo.path, outcome.record, PREVIEW_PIXELS)
        return small.url if small else None

    def example(species: str) -> str | None:
        if reference := model.reference(species):
            return data_url(reference)
        right = (outcome for outcome in outcomes if outcome.right and outcome.species == species)
        return next(map(shown, right), None)

    return [
        {"outcome": wrong, "picture": shown(wrong), "example": example(str(wrong.first))}
        for wrong in worst_mistakes(outcomes)
    ]
