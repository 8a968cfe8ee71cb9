"""A cascade study's report."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from edgeid.reports.page import COLOURS, Plot, Section, Table, Tile, Tiles, page, plot, short_number
from edgeid.studies import cascade_tables as tables
from edgeid.studies.cascade_results import Results, SystemFigures
from edgeid.studies.cascade_tables import describe, fraction, method_name, scale_name
from edgeid.studies.design import LEVELS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

METHOD_COLOURS = dict(zip(LEVELS, (COLOURS[5], COLOURS[2], COLOURS[1], COLOURS[0]), strict=True))
MARKERS = "o^sDvP*X"

Measure = Callable[[SystemFigures], tuple[float, float | None]]  # a mean and its deviation


def cascade_report(results: Results) -> str:
    sets = list(dict.fromkeys(row.features for row in results.systems))
    sections = [
        Section("", [_tiles(results), tables.conclusion(results), tables.KEY]),
        Section(
            "Accuracy against cost",
            [
                "SLF 1, 2 and 3 classify 1, 4 and 16 patches of every picture. AMLF tries them in "
                "turn, and stops at the first clear answer. S is the share of the pixels kept.",
                plot(
                    partial(_trade_offs, results, sets), "One mark a system and scale.", (9.6, 4.4)
                ),
                tables.frontier_table(results),
            ],
        ),
        Section("The systems", [*_system_plots(results, sets), tables.systems_table(results)]),
    ]
    if results.extractors:
        sections.append(Section("Feature sets", [tables.extractors_table(results)]))
    if len(results.sweep) > len(results.systems):
        sweeps: list[Plot | Table] = [
            plot(partial(_sweep, results, name), f"With {name}.") for name in sets
        ]
        sections.append(Section("Scale", [*sweeps, tables.sweep_table(results)]))
    saving = [tables.headline_table(results), tables.costs_table(results)]
    sections.append(Section("Global cost", saving))
    if results.options:
        sections.append(Section("What the paper leaves open", [tables.options_table(results)]))
    if skipped := results.census.skipped:
        sections.append(Section("Skipped", [Table(["Picture", "Cause"], [*skipped.items()])]))
    lead = f"{results.census}. Classifier: {results.classifier}."
    return page("Cascade study", lead, sections)


def _tiles(results: Results) -> Tiles:
    last = results.headline[-1]
    ours, theirs = last.system, last.against
    return Tiles(
        [
            Tile("With no saving", f"{theirs.accuracy.mean:.1%}", describe(theirs)),
            Tile("With every saving", f"{ours.accuracy.mean:.1%}", describe(ours)),
            Tile(
                "Global cost",
                fraction(last.global_share),
                f"{short_number(ours.costs.global_ops)} against "
                f"{short_number(theirs.costs.global_ops)}",
            ),
            Tile(
                "CPU time a picture", f"{ours.costs.ms:.2f} ms", f"against {theirs.costs.ms:.2f} ms"
            ),
        ]
    )


def _system_plots(results: Results, sets: Sequence[str]) -> list[Plot]:
    def accuracy(row: SystemFigures) -> tuple[float, float | None]:
        return 100 * row.accuracy.mean, 100 * (row.accuracy.deviation or 0)

    def cost(row: SystemFigures) -> tuple[float, float | None]:
        return row.costs.classification, None  # a deviation may reach below a logarithmic axis

    size = (4.8 if len(sets) <= 3 else 9.6), 3.3  # more names than that need a whole row
    plots = [
        plot(
            partial(_bars, results.systems, accuracy, "Top-1, %", "linear"),
            "Whiskers show one standard deviation over the replications.",
            size,
        ),
        plot(
            partial(_bars, results.systems, cost, "Classification cost", "log"),
            "For an SVM, the support vectors that one picture meets.",
            size,
        ),
    ]
    cascades = [row for row in results.systems if len(row.exits) > 1]
    if cascades:
        cascades += [last.system for last in results.headline[-1:] if last.system not in cascades]
        size = 9.6, 0.9 + 0.3 * len(cascades)
        plots.append(plot(partial(_exits, cascades), "Where pictures leave AMLF.", size))
    return plots


def _bars(
    rows: Sequence[SystemFigures], measure: Measure, label: str, scale: str, axes: "Axes"
) -> None:
    sets = list(dict.fromkeys(row.features for row in rows))
    methods = list(dict.fromkeys(row.method for row in rows))
    width = 0.8 / len(methods)
    for place, method in enumerate(methods):
        means, deviations = zip(
            *(measure(row) for row in rows if row.method == method), strict=True
        )
        axes.bar(
            np.arange(len(sets)) - 0.4 + width * (place + 0.5),
            means,
            width * 0.9,
            yerr=[deviation or 0 for deviation in deviations],
            color=METHOD_COLOURS[method],
            error_kw={"linewidth": 0.8},
            label=method_name(method),
        )
    axes.set_xticks(
        range(len(sets)),
        [name.replace("+", "\n+").replace(":", "\n") if len(name) > 12 else name for name in sets],
    )
    axes.set_ylabel(label)
    axes.set_yscale(scale)
    axes.grid(axis="x", visible=False)
    _legend_above(axes)


def _exits(rows: Sequence[SystemFigures], axes: "Axes") -> None:
    names = [f"{row.features}, S = {scale_name(row)}" for row in rows]
    shares = 100 * np.array([row.exits for row in rows])
    for level, (own, ends) in enumerate(zip(shares.T, shares.cumsum(axis=1).T, strict=True), 1):
        colour = METHOD_COLOURS[f"slf{level}"]
        bars = axes.barh(names, own, left=ends - own, color=colour, label=f"Level {level}")
        texts = [f"{share:.0f}%" if share >= 3 else "" for share in own]
        axes.bar_label(bars, texts, label_type="center", color="white" if level > 1 else "black")
    axes.invert_yaxis()
    axes.set(xlim=(0, 100), xticks=[])
    axes.grid(visible=False)
    _legend_above(axes)


def _sweep(results: Results, features: str, axes: "Axes") -> None:
    for method in dict.fromkeys(row.method for row in results.systems):
        rows = [row for row in results.sweep if (row.features, row.method) == (features, method)]
        scales, tops = [float(row.scale) for row in rows], [100 * row.accuracy.mean for row in rows]
        axes.plot(scales, tops, ".-", color=METHOD_COLOURS[method], label=method_name(method))
    everyone = [100 * row.accuracy.mean for row in results.sweep]
    axes.set(xlabel="Scale S", ylabel="Top-1, %", ylim=(min(everyone) - 1, max(everyone) + 1))
    _legend_above(axes)


def _trade_offs(results: Results, sets: Sequence[str], axes: "Axes") -> None:
    def place(row: SystemFigures) -> tuple[float, float]:
        return row.costs.global_ops, 100 * row.accuracy.mean

    for number, features in enumerate(sets):
        rows = [row for row in results.sweep if row.features == features]
        marker, colours = (
            MARKERS[number % len(MARKERS)],
            [METHOD_COLOURS[row.method] for row in rows],
        )
        costs, tops = np.transpose([*map(place, rows)])
        axes.scatter(costs, tops, s=22, c=colours, marker=marker, alpha=0.75, lw=0)
        axes.plot([], [], marker, color=COLOURS[6], markersize=5, label=features)
    for method in dict.fromkeys(row.method for row in results.systems):
        axes.plot([], [], lw=6, color=METHOD_COLOURS[method], label=method_name(method))
    costs, tops = np.transpose([*map(place, results.frontier)])
    axes.step(
        costs,
        tops,
        "o-",
        where="post",
        c="black",
        lw=0.7,
        mfc="none",
        ms=8,
        mew=0.7,
        label="Best trade-offs",
    )
    axes.annotate(
        f"Recommended: {describe(results.recommended)}",
        place(results.recommended),
        (0.02, 0.97),
        textcoords="axes fraction",
        va="top",
        arrowprops={"arrowstyle": "->", "color": COLOURS[6], "shrinkB": 5},
    )
    axes.margins(y=0.12)
    axes.set(xscale="log", xlabel="Global cost: operations for one picture", ylabel="Top-1, %")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def _legend_above(axes: "Axes") -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, columnspacing=1, handlelength=1.2)
