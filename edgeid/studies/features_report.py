"""A feature study's results as tables, and its report."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from edgeid.reports.page import Bar, Block, Section, Table, Tile, Tiles, page, plot
from edgeid.studies.features import SetResults
from edgeid.studies.importance import PAPER_TOP_TEN, Agreement, Joint

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LISTED = 60


def set_tables(results: SetResults) -> list[Table]:
    subsets = [
        [subset.name, subset.count, subset.accuracy.percent, f"{subset.training_seconds:.2f}"]
        for subset in (*results.top, *results.kinds)
    ]
    columns = ["Features", ">Count", ">Top-1 %", ">Training, CPU s"]
    return [_ranking(results), Table(columns, subsets, "Accuracy with fewer features")]


def conclusion(results: SetResults) -> str:
    count, enough = len(results.ranking), results.flattens_at
    if enough == count:
        return f"Accuracy does not flatten: fewer than all {count} lose over a standard error."
    return (
        f"Accuracy flattens at {enough} of {count} features, within a standard error of its best."
    )


def agreement_tables(sets: Sequence[SetResults], both: Agreement) -> list[Table]:
    measures = [
        ["Correlation of the shares", _coefficient(both.correlation)],
        ["Correlation of the ranks", _coefficient(both.rank_correlation)],
        ["In both top tens", str(both.top_ten_overlap)],
        ["In tier 1 / 2 / 3 of both", " / ".join(map(str, both.tier_overlaps))],
    ]
    top = [
        [joint.name, *(f"{share:.1%}" for share in (*joint.shares, sum(joint.shares)))]
        for joint in both.features[:10]
    ]
    meanings = "1 and 1", "1 and 2", "2 and 2, or 1 and 3", "2 and 3", "3 and 3"
    groups = [
        [tiers, ", ".join([joint.name for joint in both.features if joint.group == group][:LISTED])]
        for group, tiers in enumerate(meanings, 1)
    ]
    return [
        Table(["Measure", ">Value"], measures, "The two rankings"),
        Table(["Feature", *(f">{own.name}" for own in sets), ">Sum"], top, "The top ten of both"),
        Table(["Tiers", "Features"], groups, "Features by their tiers in the two sets"),
    ]


def features_report(sets: Sequence[SetResults], both: Agreement | None) -> str:
    rings = "Rings mark where a curve comes within a standard error of its best."
    curves = [
        plot(partial(_accuracy, sets), rings),
        plot(
            partial(_training_time, sets),
            "The time to fit one forest, always with the same --variables.",
        ),
    ]
    sections = [Section("How many features are enough", curves)]
    for results in sets:
        ranking, subsets = set_tables(results)
        method = (
            "Importance is the rise in a tree's out-of-bag error when the feature is shuffled. "
            f"Times leave out the {results.opening_ms:.2f} ms that decode a picture and find its "
            "subject; features that share work cost less together."
        )
        blocks: list[Block] = [_tiles(results), conclusion(results), subsets, method, ranking]
        if skipped := results.census.skipped:
            blocks.append(Table(["Picture", "Cause"], [*skipped.items()], "Skipped"))
        sections.append(Section(results.name, blocks))
    if both:
        draw = partial(_shares, sets, both.features[:LISTED])
        shares = plot(draw, "Ranked by the sum of their shares in the two sets.", (9.6, 4))
        sections.append(Section("The two sets", [shares, *agreement_tables(sets, both)]))
    lead = " ".join(f"{results.name}: {results.census}." for results in sets)
    return page("Feature study", lead, sections)


def _ranking(results: SetResults) -> Table:
    features, most = results.ranking, results.ranking[0].share or 1
    columns = [">Rank", "Feature", "Kind", ">Share", ">Tier", ">ms alone"]
    rows: list[list[object]] = []
    for rank, feature in enumerate(features[:LISTED], 1):
        bar = Bar(feature.share / most, f"{feature.share:.1%}")
        rows.append([rank, feature.name, feature.kind, bar, feature.tier, f"{feature.ms:.3f}"])
    if {feature.name for feature in features}.issuperset(PAPER_TOP_TEN):
        columns.append("The paper's top ten")
        for place, row in enumerate(rows):
            row.append(PAPER_TOP_TEN[place] if place < 10 else "")
    some = f": the first {LISTED} of {len(features)}" if len(features) > LISTED else ""
    return Table(columns, rows, f"Importance{some}")


def _coefficient(value: float | None) -> str:
    return "none" if value is None else f"{value:.2f}"


def _tiles(results: SetResults) -> Tiles:
    whole, first = results.top[-1], results.ranking[0]
    flat = next(subset for subset in results.top if subset.count == results.flattens_at)
    kind = max(results.kinds, key=lambda subset: subset.accuracy.mean)
    tiles = [
        Tile("Top-1", f"{whole.accuracy.mean:.1%}", f"with all {whole.count} features"),
        Tile("Features needed", str(flat.count), f"for top-1 {flat.accuracy.mean:.1%}"),
        Tile("Most important", first.name, f"{first.share:.1%} of all importance"),
        Tile("Best kind alone", kind.name, f"top-1 {kind.accuracy.mean:.1%}"),
    ]
    return Tiles(tiles)


def _accuracy(sets: Sequence[SetResults], axes: "Axes") -> None:
    for results in sets:
        counts = [subset.count for subset in results.top]
        tops = [100 * subset.accuracy.mean for subset in results.top]
        deviations = [100 * (subset.accuracy.deviation or 0) for subset in results.top]
        axes.errorbar(counts, tops, deviations, fmt=".-", elinewidth=0.8, label=results.name)
        flat = counts.index(results.flattens_at)
        axes.plot(counts[flat], tops[flat], "o", c="black", mfc="none", ms=10)
    axes.set(xlabel="Features, the most important first", ylabel="Top-1, %")
    axes.legend(loc="lower right")


def _training_time(sets: Sequence[SetResults], axes: "Axes") -> None:
    for results in sets:
        seconds = [subset.training_seconds for subset in results.top]
        axes.plot([subset.count for subset in results.top], seconds, ".-")
    axes.set(xlabel="Features, the most important first", ylabel="Training, CPU seconds")
    axes.set_ylim(0, 1.1 * axes.get_ylim()[1])


def _shares(sets: Sequence[SetResults], features: Sequence[Joint], axes: "Axes") -> None:
    places = range(len(features))
    first, second = ([100 * feature.shares[side] for feature in features] for side in (0, 1))
    axes.vlines(places, first, second, color="grey", linewidth=0.8)
    for results, shares in zip(sets, (first, second), strict=True):
        axes.plot(places, shares, "o", markersize=5, label=results.name)
    names = [feature.name for feature in features]
    axes.set_xticks(places, names, rotation=60, ha="right", rotation_mode="anchor")
    axes.set(ylabel="Share of importance, %", ylim=0, xlim=(-1, len(features)))
    axes.legend(loc="upper right")
