"""A cascade study's report."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from edgeid.imaging.arrays import Floats
from edgeid.reports.page import COLOURS, Plot, Section, Table, Tile, Tiles, page, plot, short_number
from edgeid.studies import cascade_tables as tables
from edgeid.studies.cascade_results import Results, SystemFigures
from edgeid.studies.cascade_tables import describe, fraction, method_name, scale_name
from edgeid.studies.design import LEVELS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

METHOD_COLOURS = dict(zip(LEVELS, (COLOURS[5], COLOURS[2], COLOURS[1], COLOURS[0]), strict=True))
MARKERS = "o^sDvP*X"


def cascade_report(results: Results) -> str:
    key = (
        "SLF 1, 2 and 3 classify 1, 4 and 16 patches of every picture. AMLF tries them in turn, "
        "and stops at the first clear answer. S is the share of the pixels kept."
    )
    trade_offs = plot(
        partial(_trade_offs, results), "Each mark is one system at one scale.", (9.6, 4.4)
    )
    sections = [
        Section("", [_tiles(results), tables.conclusion(results), tables.KEY]),
        Section("Accuracy against cost", [key, trade_offs, tables.frontier_table(results)]),
        Section("The systems", [*_system_plots(results), tables.systems_table(results)]),
    ]
    if results.extractors:
        sections.append(Section("Feature sets", [tables.extractors_table(results)]))
    if len(results.sweep) > len(results.systems):
        sweeps = [plot(partial(_sweep, results, name), f"With {name}.") for name in results.sets]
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
    operations = " against ".join(short_number(row.costs.global_ops) for row in (ours, theirs))
    tiles = [
        Tile("With no saving", f"{theirs.accuracy.mean:.1%}", describe(theirs)),
        Tile("With every saving", f"{ours.accuracy.mean:.1%}", describe(ours)),
        Tile("Global cost", fraction(last.global_share), operations),
        Tile("CPU time a picture", f"{ours.costs.ms:.2f} ms", f"against {theirs.costs.ms:.2f} ms"),
    ]
    return Tiles(tiles)


def _system_plots(results: Results) -> list[Plot]:
    size = (4.8 if len(results.sets) <= 3 else 9.6), 3.3  # more names than that need a whole row
    whiskers = "Whiskers show one standard deviation over the replications."
    vectors = "For an SVM, the support vectors that one picture meets."
    plots = [
        plot(partial(_accuracy_bars, results), whiskers, size),
        plot(partial(_cost_bars, results), vectors, size),
    ]
    cascades = [row for row in results.systems if len(row.exits) > 1]
    if cascades:
        cascades += [last.system for last in results.headline[-1:] if last.system not in cascades]
        size = 9.6, 0.9 + 0.3 * len(cascades)
        plots.append(plot(partial(_exits, cascades), "Where pictures leave AMLF.", size))
    return plots


def _accuracy_bars(results: Results, axes: "Axes") -> None:
    spreads = [(row.accuracy.mean, row.accuracy.deviation or 0) for row in results.systems]
    _bars(results, 100 * np.array(spreads), axes)
    axes.set(ylabel="Top-1, %")


def _cost_bars(results: Results, axes: "Axes") -> None:
    # No whiskers, as a deviation may reach below a logarithmic axis.
    _bars(results, np.array([(row.costs.classification, 0) for row in results.systems]), axes)
    axes.set(ylabel="Classification cost", yscale="log")


def _bars(results: Results, spreads: Floats, axes: "Axes") -> None:
    """Draw each system's mean and deviation, in one group of bars for each feature set."""
    sets, methods = results.sets, results.methods
    width, whiskers = 0.8 / len(methods), {"linewidth": 0.8}
    for place, method in enumerate(methods):
        means, deviations = spreads[place :: len(methods)].T
        middles = np.arange(len(sets)) - 0.4 + width * (place + 0.5)
        axes.bar(middles, means, width * 0.9, yerr=deviations, error_kw=whiskers, **_look(method))
    names = [
        name.replace("+", "\n+").replace(":", "\n") if len(name) > 12 else name for name in sets
    ]
    axes.set_xticks(range(len(sets)), names)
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
    for method in results.methods:
        rows = [row for row in results.sweep if (row.features, row.method) == (features, method)]
        scales, tops = [float(row.scale) for row in rows], [100 * row.accuracy.mean for row in rows]
        axes.plot(scales, tops, ".-", **_look(method))
    everyone = [100 * row.accuracy.mean for row in results.sweep]
    axes.set(xlabel="Scale S", ylabel="Top-1, %", ylim=(min(everyone) - 1, max(everyone) + 1))
    _legend_above(axes)


def _trade_offs(results: Results, axes: "Axes") -> None:
    def place(row: SystemFigures) -> tuple[float, float]:
        return row.costs.global_ops, 100 * row.accuracy.mean

    for number, features in enumerate(results.sets):
        rows = [row for row in results.sweep if row.features == features]
        marker = MARKERS[number % len(MARKERS)]
        colours = [METHOD_COLOURS[row.method] for row in rows]
        costs, tops = np.transpose([*map(place, rows)])
        axes.scatter(costs, tops, s=22, c=colours, marker=marker, alpha=0.75, lw=0)
        axes.plot([], [], marker, color=COLOURS[6], markersize=5, label=features)
    for method in results.methods:
        axes.plot([], [], lw=6, **_look(method))
    costs, tops = np.transpose([*map(place, results.frontier)])
    rings: Any = {"c": "black", "mfc": "none", "ms": 8, "mew": 0.7}
    axes.step(costs, tops, "o-", where="post", lw=0.7, label="Best trade-offs", **rings)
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


def _look(method: str) -> dict[str, Any]:
    return {"color": METHOD_COLOURS[method], "label": method_name(method)}


def _legend_above(axes: "Axes") -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, columnspacing=1, handlelength=1.2)
