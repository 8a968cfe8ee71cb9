"""A cascade study's results as tables."""

from collections.abc import Iterable, Sequence
from statistics import median_low

from edgeid.reports.page import Table, short_number
from edgeid.studies.cascade_results import Results, SystemFigures, SystemPair
from edgeid.studies.design import BEST, EACH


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
