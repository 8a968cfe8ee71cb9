"""A model in words and tables, for `edgeid info` and the foot of a screening report."""

from edgeid.model.manifest import Manifest
from edgeid.model.recipe import HeadSpec
from edgeid.reports.page import Table, Tile, Tiles, percent
from edgeid.training.evaluation_figures import rate


def expected_rates(manifest: Manifest) -> Tiles:
    rates = manifest.expected
    named = round(rates.identified * rates.pictures)
    wrong = rate(round((1 - (rates.precision or 0)) * named), named)
    doubt = f"{wrong.count} of {named}; could be up to {percent(wrong.high)}" if named else ""
    tiles = [
        Tile("Top-1", percent(rates.accuracy), "the first candidate is right"),
        Tile("Identified", percent(rates.identified), "the rest are unsure"),
        Tile("Wrong if identified", percent(wrong.share), doubt),
        Tile("Unknown species given a name", percent(rates.unknown_named), "each withheld in turn"),
    ]
    return Tiles(tiles)


def levels_table(manifest: Manifest) -> Table:
    rows = []
    levels = zip(manifest.recipe.levels, manifest.levels, manifest.expected.levels, strict=True)
    for number, (spec, fit, rates) in enumerate(levels, 1):
        shares = percent(rates.exits), percent(rates.exit_accuracy)
        rows.append([number, "; ".join(map(_head, spec.heads)), _range(fit.thresholds), *shares])
    rows[-1][2] = "-"  # nothing comes after the last level
    leaving = ">Margin to leave", ">Leave here", ">Top-1 of those"
    return Table(["Level", "Heads (extractor@scale)", *leaving], rows)


def _head(head: HeadSpec) -> str:
    extractors = ", ".join(
        dict.fromkeys(f"{spec.name}@{spec.scale:.3g}" for spec in head.extractors)
    )
    patches = f" in {head.grid}x{head.grid} patches" if head.grid > 1 else ""
    return f"{head.classifiers[0].name} on {extractors}{patches}"


def _range(thresholds: tuple[float, ...]) -> str:
    low, high = min(thresholds), max(thresholds)
    if low > 1:
        return "never"
    return f"{low:.3f}" if low == high else f"{low:.3f} to {high:.3f}"
