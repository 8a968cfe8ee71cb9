"""An evaluation in words and tables, for the terminal and the page alike."""

from msgspec.structs import astuple

from edgeid.reports.page import Bar, Section, Table, Tile, Tiles, code_text, percent, short_number
from edgeid.training.evaluation_figures import Evaluation, Rate

COMMONEST = 10


def warnings(found: Evaluation) -> list[str]:
    said = []
    if found.trained_on:
        rest = found.top1_not_trained_on
        said.append(
            f"The model was trained on {found.trained_on} of these {found.pictures} pictures, so "
            "the figures flatter it. "
            + (f"Top-1 on the others is {_counted(rest)}." if rest.of else "Use other pictures.")
        )
    if found.unknown_species and not found.top1.of:
        said.append(
            f"The model knows none of these species, such as {found.unknown_species[0].species!r}. "
            "If it should, check the model and the spelling."
        )
    strangers = found.unknown_species
    slips = [f"{row.species!r} for {row.spelt_like!r}" for row in strangers if row.spelt_like]
    if slips:
        said.append(f"These count as unknown species, but may be misspelt: {', '.join(slips)}.")
    if found.sheets:
        said.append(
            f"{len(found.sheets)} of the pictures, such as {found.sheets[0]}, show several leaves "
            "or objects. Only the main leaf of each was judged, as `identify` does by default."
        )
    if found.errors:
        said.append(f"{len(found.errors)} of the pictures gave an error and are in no figure.")
    return said


def headline(found: Evaluation) -> Section:
    rates = {
        "Top-1": found.top1,
        "Top-5": found.top5,
        "Coverage (identified)": found.coverage,
        "Precision (of those)": found.precision,
        "Unknown species given a name": found.unknown_named,
    }
    tiles = [
        Tile(label, percent(rate.share), f"{_out_of(rate)}; 95% interval {_interval(rate)}")
        for label, rate in rates.items()
        if rate.of
    ]
    cost = found.cost
    operations = short_number(cost.feature_ops + cost.classifier_ops)
    tiles.append(Tile("Cost of a picture", f"{cost.ms:.2f} ms", f"{operations} operations"))
    return Section("", [Tiles(tiles)])


def levels(found: Evaluation) -> Section:
    columns = ["Level", ">Leave here", ">Top-1 of those", ">Feature ops", ">Classifier ops", ">ms"]
    rows = []
    for level in found.levels:
        operations = map(short_number, (level.cost.feature_ops, level.cost.classifier_ops))
        cells = [percent(level.top1.share), *operations, f"{level.cost.ms:.2f}"]
        rows.append([level.level, _bar(level.exits), *(cells if level.exits.count else ["-"] * 4)])
    return Section("Exits and cost", [Table(columns, rows)])


def species(found: Evaluation) -> Section:
    columns = ["Species", ">Pictures", ">Top-1", ">Identified", ">Right if so named", "Look-alike"]
    rows = []
    for row in found.species:
        rates = _bar(row.top1), percent(row.coverage.share), _out_of(row.precision)
        rows.append([row.species, row.top1.of, *rates, row.look_alike or "-"])
    return Section("Each species", [Table(columns, rows)])


def confusions(found: Evaluation) -> Section:
    if not found.confusions:
        return Section("Commonest confusions", ["No picture was taken for another species."])
    rows = [astuple(confusion) for confusion in found.confusions]
    columns = ["Species", "Taken for", ">Pictures", ">Given that name"]
    return Section("Commonest confusions", [Table(columns, rows[:COMMONEST])])


def calibration(found: Evaluation) -> Section:
    if not found.calibration.bands:
        return Section("", [])
    rows = [
        [f"{band.start:g} to {band.end:g}", percent(band.probability), *_cells(band.top1)]
        for band in found.calibration.bands
    ]
    columns = ["Stated probability", ">Its mean", ">Right", ">Count", ">95% interval"]
    gap = f"{100 * (found.calibration.error or 0):.1f}"
    words = f"The first candidate's probability is off by {gap} points on average."
    return Section("Calibration", [words, Table(columns, rows)])


def not_named(found: Evaluation) -> Section:
    if not found.not_named:
        return Section("", [])
    rows = [
        [code_text(reason), count, Bar(count / found.top1.of, percent(count / found.top1.of))]
        for reason, count in found.not_named.items()
    ]
    blocks: list[str | Table] = [Table(["Reason", ">Pictures", ">Share"], rows)]
    if (genus := found.genus_precision).of:
        blocks.append(f"Where only a genus was given, it was right for {_counted(genus)}.")
    return Section("Why pictures got no name", blocks)


def declarations(found: Evaluation) -> Section:
    true, false = found.declarations.true_species, found.declarations.look_alike
    rates = {
        "The true species passes as consistent": true.consistent,
        "The true species fails as inconsistent": true.inconsistent,
        "Its nearest look-alike passes as consistent": false.consistent,
        "Its nearest look-alike fails as inconsistent": false.inconsistent,
    }
    words = "How a declared name would be answered. In the other cases the model cannot tell."
    return Section("Checking a declaration", [words, _rates("Declared", rates)])


def specimens(found: Evaluation) -> Section:
    if not found.specimens:
        return Section("", [])
    labels = "Top-1", "Identified", "Right if identified"
    rates = dict(zip(labels, astuple(found.specimens), strict=True))
    return Section("Each specimen's pictures together", [_rates("Specimens", rates)])


def unknown(found: Evaluation) -> Section:
    if not found.unknown_species:
        return Section("", [])
    rows = []
    for row in found.unknown_species:
        names = [f"{name} ({count})" for name, count in row.named_as.items()]
        rows.append([row.species, *_cells(row.named), ", ".join(names[:3])])
    words = "The right answer for these is unsure."
    if found.precision_with_unknown.of:
        words += f" With them counted in, precision is {_counted(found.precision_with_unknown)}."
    columns = ["Species", ">Given a name", ">Count", ">95% interval", "Named as"]
    return Section("Species that the model does not know", [words, Table(columns, rows)])


DETAILS = (not_named, calibration, declarations, specimens)


def in_words(found: Evaluation) -> list[Section]:
    """Return every section that has something to say, the headline last."""
    of_known = [species, confusions, *DETAILS, levels]
    parts = [*(of_known if found.top1.of else []), unknown, headline]
    return [section for part in parts if (section := part(found)).blocks]


def _out_of(rate: Rate) -> str:
    return f"{rate.count} of {rate.of}"


def _counted(rate: Rate) -> str:
    return f"{percent(rate.share)} ({_out_of(rate)})"


def _interval(rate: Rate) -> str:
    return "-" if rate.low is None else f"{100 * rate.low:.1f}\N{EN DASH}{percent(rate.high)}"


def _bar(rate: Rate) -> Bar:
    return Bar(rate.share or 0, percent(rate.share))


def _cells(rate: Rate) -> list[object]:
    return [_bar(rate), _out_of(rate), _interval(rate)]


def _rates(heading: str, rates: dict[str, Rate]) -> Table:
    rows = [[label, *_cells(rate)] for label, rate in rates.items()]
    return Table([heading, ">Share", ">Count", ">95% interval"], rows)
