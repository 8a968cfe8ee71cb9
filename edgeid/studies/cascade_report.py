"""A cascade study's results as tables, and its report."""

from collections.abc import Iterable, Sequence
from functools import partial
from statistics import median_low
from typing import TYPE_CHECKING, Any

import numpy as np

from edgeid.imaging.arrays import Floats
from edgeid.reports.page import COLOURS, Plot, Section, Table, Tile, Tiles, page, plot, short_number
from edgeid.studies.cascade_results import Results, SystemFigures, SystemPair
from edgeid.studies.design import BEST, EACH, LEVELS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

METHOD_COLOURS = dict(zip(LEVELS, (COLOURS[5], COLOURS[2], COLOURS[1], COLOURS[0]), strict=True))
MARKERS = "o^sDvP*X"


def method_name(method: str) -> str:
    return "AMLF" if method == "amlf" else f"SLF {method[-1]}"


def scale_name(row: SystemFigures) -> str:
    if row.scale == BEST:
        return f"best {median_low(own[0] for own in row.scales):g}"
    return "its own for each head" if row.scale == EACH else f"{row.scale:g}"


def fraction(share: float) -> str:
    """Write a saving as the wood paper does: 0.05 is `1/20`."""
    return f"1/{1 / share:.3g}" if 0 < share < 0.7 else f"{share:.2f}"


def describe(row: SystemFigures) -> str:
    return f"{method_name(row.method)} with {row.features} at S = {scale_name(row)}"


def systems_table(results: Results) -> Table:
    columns = ["Features", "System", ">Top-1 %", ">Calls", ">Class. cost", ">CPU ms", ">Exits %"]
    caption = f"The systems at S = {scale_name(results.systems[0])}; costs are for one picture"
    return _table(columns, map(_cells, results.systems), caption)


def sweep_table(results: Results) -> Table:
    count = len(results.systems)
    first, *others = map(scale_name, results.sweep[::count])
    scales = [f">S = {first}", *(f">{name}" for name in others)]
    rows = [
        [row.features, method_name(row.method)]
        + [f"{100 * scaled.accuracy.mean:.1f}" for scaled in results.sweep[place::count]]
        for place, row in enumerate(results.systems)
        if others
    ]
    return Table(["Features", "System", *scales], rows, "Top-1 % at each scale")


def headline_table(results: Results) -> Table:
    caption = f"Against {describe(results.headline[0].against)}"
    return _table(["System", "S", *_GAIN, ">Exits %"], map(_compared, results.headline), caption)


def costs_table(results: Results) -> Table:
    columns = ["System", "S", ">Features", ">Class.", ">Global", ">Real", ">CPU ms"]
    caption = "Operations for one picture: by the paper's equations, and really done"
    return _table(columns, (_cells(row.system) for row in results.headline), caption)


def extractors_table(results: Results) -> Table:
    caption = f"Feature sets against {results.systems[0].features}, on the same splits"
    return _table(["Features", "System", *_GAIN], map(_compared, results.extractors), caption)


def options_table(results: Results) -> Table:
    caption = f"Options against {describe(results.options[0].against)}" if results.options else ""
    return _table(["Change", *_GAIN], map(_compared, results.options), caption)


def frontier_table(results: Results) -> Table:
    columns = ["Features", "System", "S", ">Top-1 %", ">Global cost", ">CPU ms"]
    caption = "Best trade-offs: each beats everything cheaper"
    return _table(columns, map(_cells, results.frontier), caption)


def all_tables(results: Results) -> Sequence[Table]:
    makers = systems_table, extractors_table, sweep_table, headline_table, costs_table
    tables = [make(results) for make in (*makers, options_table, frontier_table)]
    return [table for table in tables if table.rows]


def conclusion(results: Results) -> str:
    row = results.recommended
    return (
        f"The best trade-off on validation pictures is {describe(row)}: "
        f"top-1 {row.accuracy.percent}%, at {short_number(row.costs.global_ops)} operations."
    )


KEY = (
    "Top-1 is a mean ± its deviation. A gain is in points, ± its 95% interval. Class. cost is "
    "classifier calls x support vectors, or the like. Exits are at levels 1/2/3. The best S is "
    "chosen on each replication's validation pictures, and its median is shown."
)
_GAIN = (">Top-1 %", ">Gain ± 95%", ">Class. cost", ">Global")


def _table(columns: Sequence[str], rows: Iterable[dict[str, str]], caption: str) -> Table:
    return Table(columns, [[cells[column] for column in columns] for cells in rows], caption)


def _cells(row: SystemFigures) -> dict[str, str]:
    """Return what a system shows in each column that a table may have."""
    exits = row.exits if len(row.exits) > 1 else []
    return {
        "Features": row.features,
        "System": method_name(row.method),
        "S": scale_name(row),
        ">Top-1 %": row.accuracy.percent,
        ">Calls": f"{row.costs.classifications:.1f}",
        ">Class. cost": _cost(row.costs.classification, row.classification_deviation),
        ">Features": short_number(row.costs.feature_ops),
        ">Class.": short_number(row.costs.classifier_ops),
        ">Global": _cost(row.costs.global_ops, row.global_deviation),
        ">Global cost": short_number(row.costs.global_ops),
        ">Real": short_number(row.costs.real_ops),
        ">CPU ms": f"{row.costs.ms:.2f}",
        ">Exits %": "/".join(f"{100 * share:.0f}" for share in exits),
    }


def _compared(pair: SystemPair) -> dict[str, str]:
    """Do the same for a system beside another, of whose costs its own are then shares."""
    return _cells(pair.system) | {
        "Change": _change(pair.system, pair.against),
        ">Gain ± 95%": "" if pair.system == pair.against else pair.difference.points,
        ">Class. cost": fraction(pair.classification_share),
        ">Global": fraction(pair.global_share),
    }


def _cost(mean: float, deviation: float | None) -> str:
    return short_number(mean) + (f" ± {short_number(deviation)}" if deviation else "")


def _change(row: SystemFigures, usual: SystemFigures) -> str:
    if row.fusion != usual.fusion:
        return f"{row.fusion} fusion"
    if row.thresholds != usual.thresholds:
        return f"a threshold for each {row.thresholds}"
    return "a scale for each extractor and level"


def cascade_report(results: Results) -> str:
    key = (
        "SLF 1, 2 and 3 classify 1, 4 and 16 patches of every picture. AMLF tries them in turn, "
        "and stops at the first clear answer. S is the share of the pixels kept."
    )
    trade_offs = plot(
        partial(_trade_offs, results), "Each mark is one system at one scale.", (9.6, 4.4)
    )
    sections = [
        Section("", [_tiles(results), conclusion(results), KEY]),
        Section("Accuracy against cost", [key, trade_offs, frontier_table(results)]),
        Section("The systems", [*_system_plots(results), systems_table(results)]),
    ]
    if results.extractors:
        sections.append(Section("Feature sets", [extractors_table(results)]))
    if len(results.sweep) > len(results.systems):
        sweeps = [plot(partial(_sweep, results, name), f"With {name}.") for name in results.sets]
        sections.append(Section("Scale", [*sweeps, sweep_table(results)]))
    saving = [headline_table(results), costs_table(results)]
    sections.append(Section("Global cost", saving))
    if results.options:
        sections.append(Section("What the paper leaves open", [options_table(results)]))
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
