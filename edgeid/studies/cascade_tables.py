"""A cascade study's results as tables."""

from collections.abc import Sequence
from statistics import median_low

from edgeid.reports.page import Table, short_number
from edgeid.studies.cascade_results import Comparison, Results, SystemFigures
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
    columns = ["Features", "System", ">Top-1 %", ">Calls", ">Class. cost"]
    rows = [
        [
            row.features,
            method_name(row.method),
            row.accuracy.percent,
            f"{row.costs.classifications:.1f}",
            _cost(row.costs.classification, row.classification_deviation),
            f"{row.costs.ms:.2f}",
            _exits(row),
        ]
        for row in results.systems
    ]
    caption = f"The systems at S = {scale_name(results.systems[0])}; costs are for one picture"
    return Table([*columns, ">CPU ms", ">Exits %"], rows, caption)


def sweep_table(results: Results) -> Table:
    count = len(results.systems)
    scales = [
        f">S = {scale_name(row)}" if not place else f">{scale_name(row)}"
        for place, row in enumerate(results.sweep[::count])
    ]
    rows = [
        [row.features, method_name(row.method)]
        + [f"{100 * scaled.accuracy.mean:.1f}" for scaled in results.sweep[place::count]]
        for place, row in enumerate(results.systems)
        if len(scales) > 1
    ]
    return Table(["Features", "System", *scales], rows, "Top-1 % at each scale")


def headline_table(results: Results) -> Table:
    rows = [
        [
            method_name(comparison.system.method),
            scale_name(comparison.system),
            *_compared(comparison),
            _exits(comparison.system),
        ]
        for comparison in results.headline
    ]
    caption = f"Against {describe(results.headline[0].against)}"
    return Table(["System", "S", *_COMPARED, ">Exits %"], rows, caption)


def costs_table(results: Results) -> Table:
    rows = []
    for row in (comparison.system for comparison in results.headline):
        costs = row.costs
        parts = short_number(costs.feature_ops), short_number(costs.classifier_ops)
        whole = _cost(costs.global_ops, row.global_deviation)
        names = method_name(row.method), scale_name(row)
        rows.append([*names, *parts, whole, short_number(costs.real_ops), f"{costs.ms:.2f}"])
    columns = ["System", "S", ">Features", ">Class.", ">Global", ">Real", ">CPU ms"]
    return Table(
        columns, rows, "Operations for one picture: by the paper's equations, and really done"
    )


def extractors_table(results: Results) -> Table:
    rows = [
        [comparison.system.features, method_name(comparison.system.method), *_compared(comparison)]
        for comparison in results.extractors
    ]
    caption = f"Feature sets against {results.systems[0].features}, on the same splits"
    return Table(["Features", "System", *_COMPARED], rows, caption)


def options_table(results: Results) -> Table:
    rows = [
        [_change(option.system, option.against), *_compared(option)] for option in results.options
    ]
    caption = f"Options against {describe(results.options[0].against)}" if rows else ""
    return Table(["Change", *_COMPARED], rows, caption)


def frontier_table(results: Results) -> Table:
    rows = [
        [
            *(row.features, method_name(row.method), scale_name(row), row.accuracy.percent),
            *(short_number(row.costs.global_ops), f"{row.costs.ms:.2f}"),
        ]
        for row in results.frontier
    ]
    columns = ["Features", "System", "S", ">Top-1 %", ">Global cost", ">CPU ms"]
    return Table(columns, rows, "Best trade-offs: each beats everything cheaper")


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
_COMPARED = (">Top-1 %", ">Gain ± 95%", ">Class. cost", ">Global")


def _compared(comparison: Comparison) -> list[str]:
    shares = fraction(comparison.classification_share), fraction(comparison.global_share)
    difference = "" if comparison.system == comparison.against else comparison.difference.points
    return [comparison.system.accuracy.percent, difference, *shares]


def _cost(mean: float, deviation: float | None) -> str:
    return short_number(mean) + (f" ± {short_number(deviation)}" if deviation else "")


def _exits(row: SystemFigures) -> str:
    return "/".join(f"{100 * share:.0f}" for share in row.exits) if len(row.exits) > 1 else ""


def _change(row: SystemFigures, usual: SystemFigures) -> str:
    if row.fusion != usual.fusion:
        return f"{row.fusion} fusion"
    if row.thresholds != usual.thresholds:
        return f"a threshold for each {row.thresholds}"
    return "a scale for each extractor and level"
