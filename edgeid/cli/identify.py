"""`edgeid identify`."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgeid.cli.console import printable, progress_bars, write_report
from edgeid.cli.options import (
    FILE,
    chosen_model,
    dpi_option,
    model_option,
    refuse_misplaced,
    report_option,
    separator_option,
)
from edgeid.errors import EdgeIdError, did_you_mean
from edgeid.files.rows import Separator, csv_header, csv_rows
from edgeid.plugin.sink import COLUMNS, Entry
from edgeid.record import NOT_MEASURED, Record, path_text, percent_text

if TYPE_CHECKING:
    from edgeid.model.model import Model
    from edgeid.model.trade_names import TradeNames
    from edgeid.reports.identification import Finding


@click.command()
@click.argument("places", metavar="FILE_OR_FOLDER...", nargs=-1, required=True)
@model_option
@click.option("--json", "as_json", is_flag=True, help="Print each record as a line of JSON.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV for a spreadsheet.")
@separator_option
@click.option("--together", is_flag=True, help="Give one verdict for pictures of one specimen.")
@click.option("--declared", metavar="NAME", help="Check against this declared species or genus.")
@click.option(
    "--names",
    "names_file",
    type=FILE,
    help="A CSV of common names, trade names and groups, by which --declared is judged.",
)
@click.option("--each-leaf", is_flag=True, help="Give a record for each separate leaf on a scan.")
@click.option("--measure", is_flag=True, help="Give each leaf's area, length, width and perimeter.")
@click.option(
    "--outlines",
    metavar="FOLDER",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="Write each picture with its leaves outlined, and its mask.",
)
@dpi_option
@report_option
def identify(
    places: tuple[str, ...],
    model_path: Path | None,
    as_json: bool,
    as_csv: bool,
    separator: Separator,
    together: bool,
    declared: str | None,
    names_file: Path | None,
    each_leaf: bool,
    measure: bool,
    outlines: Path | None,
    dpi: float | None,
    report: Path | None,
) -> None:
    """Name the species in each picture. Folders are read recursively."""
    from edgeid.model.trade_names import TradeNames
    from edgeid.reports.outlines import OutlineFolder, without_outlines
    from edgeid.training.jobs import map_in_order

    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    if names_file and declared is None:
        raise click.UsageError("--names has no effect without --declared; add that.")
    names = TradeNames(names_file)
    if report:
        from edgeid.reports import identification
    if model_path is None:
        refuse_misplaced(places, ".edgeid", "--model")
    paths = without_outlines(list(_pictures(places)))
    if outlines:
        outline_folder = OutlineFolder(outlines, paths)
    if not paths:
        raise EdgeIdError("There are no pictures to identify; name picture files or their folder.")
    model = chosen_model(model_path)
    if (measure or outlines) and model.framing.subject != "leaf":
        raise EdgeIdError(
            f"{'--measure' if measure else '--outlines'} needs a model of leaves, and {model.name} "
            "reads the whole picture; leave out --model to use the bundled one."
        )
    if dpi and not measure and model.manifest.field is None:
        click.echo("--dpi has no effect: this model holds no scale to compare with.", err=True)
    if declared is not None:
        declared = _checked_name(declared, names, model)

    sheets: set[str] = set()  # the files of which only the main leaf is measured

    def examine(numbered: tuple[int, str]) -> "list[tuple[Record, Finding | None]]":
        number, path = numbered
        found = model.examine_all(
            path, declared=declared, dpi=dpi, each_leaf=each_leaf, measure=measure
        )
        found = (seen._replace(record=names.judged(seen.record, model)) for seen in found)
        if outlines:
            found = outline_folder.writing(path, found)
        results = []
        for seen in found:
            in_full = report and number < identification.IN_FULL
            results.append((seen.record, identification.finding(seen, path) if in_full else None))
            if measure and not each_leaf and seen.leaf and seen.leaf.rival:
                sheets.add(path)
        return results

    kept, failed = [], False
    silent = together and (as_json or as_csv)
    show: Callable[[Record], None] = _print_line
    if as_json or as_csv:
        show = _print_json if as_json else _csv_printer(separator)
    with progress_bars() as progress:
        for done, results in enumerate(map_in_order(examine, enumerate(paths)), 1):
            for record, finding in results:
                failed |= record.status == "error"
                if together or report:
                    kept.append((record, finding))
                if not silent:
                    show(record)
                elif record.status == "error":
                    click.echo(printable(f"{record.path}: {record.message}"), err=True)
            if silent or not sys.stdout.isatty():  # on a terminal, the lines show the progress
                progress("Identifying", done, len(paths))
    if sheets:
        warning = (
            f"Only the main leaf was measured in {len(sheets)} of the files, such as "
            f"{path_text(min(sheets))}, which show other objects too. --each-leaf measures all."
        )
        click.echo(printable(warning), err=True)
    fused = names.fuse([record for record, _ in kept], declared, model) if together else None
    if fused:
        show(fused)
    if report:
        findings = [finding or identification.Finding(record) for record, finding in kept]
        write_report(report, identification.identification_page(model, findings, fused))
    if failed:
        raise SystemExit(1)


def _pictures(places: Sequence[str]) -> Iterator[str]:
    """Yield the folders' pictures, and each file that is named, whatever its extension."""
    from edgeid.files.walk import walk_pictures
    from edgeid.imaging.formats.refusals import READ_FORMATS

    for place in places:
        if not os.path.isdir(place):  # noqa: PTH112 - unlike Path's, it never raises
            yield place
        elif found := [str(path) for path in walk_pictures(Path(place))]:
            yield from found
        else:
            click.echo(printable(f"{path_text(place)} holds no {READ_FORMATS} files."), err=True)


def _checked_name(declared: str, names: "TradeNames", model: "Model") -> str:
    from edgeid.names import species_named

    declared = path_text(declared).strip()
    if not declared:
        raise click.BadParameter("it is empty; give a species or a genus.", param_hint="--declared")
    genera = model.manifest.genera
    if not species_named(names.meaning(declared, model), model.species, genera):
        hint = did_you_mean(declared, {*model.species, *genera.values()})
        hint = hint or "`edgeid info MODEL` lists its species, and --names adds trade names."
        message = f"The model does not know {declared!r}, so it cannot tell. {hint}"
        click.echo(printable(message), err=True)
    return declared


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _print_json(record: Record) -> None:
    _write(record.to_json().encode() + b"\n")


def _csv_printer(separator: Separator) -> Callable[[Record], None]:
    """Print the header, and return a function that prints a row. `seq` counts the rows."""
    _write(csv_header(COLUMNS, separator))
    numbers = count(1)
    return lambda record: _write(csv_rows([Entry(next(numbers), record).to_row()], separator))


def _print_line(record: Record) -> None:
    click.echo(_line(record))
    if record.measures:
        click.echo(f"    {str(record.measures).capitalize()}")
    elif record.not_measured:
        click.echo(f"    Not measured. {NOT_MEASURED[record.not_measured]}")


def _line(record: Record) -> str:
    name = f"All {len(record.fused_from)} together" if record.fused_from else record.path
    name = ", ".join([str(name), *record.part_names()])
    percents = [percent_text(percent) for percent in record.percents()]
    if record.species:
        answer = f"{record.species} ({percents[0]})"
    else:
        genus = f", genus {record.genus}" if record.genus else ""
        answer = f"{record.status.replace('_', ' ')} ({record.reason}{genus})"
    colour = {"identified": "green", "unsure": "yellow", "error": "red"}.get(record.status)
    line = f"{printable(name)}: {click.style(printable(answer), fg=colour, bold=True)}"
    if record.declaration:
        line += printable(f"; declared {record.declared}: {record.declaration.replace('_', ' ')}")
    if record.level:
        line += click.style(f"  [level {record.level}, {record.cost.ms:.1f} ms]", dim=True)
    if record.candidates and not record.species:
        names = [candidate.species for candidate in record.candidates]
        nearest = ", ".join(map(" ".join, zip(names, percents, strict=True)) if percents else names)
        line += f"\n    Nearest: {printable(nearest)}"
    return f"{line}\n    {printable(record.message)}" if record.message else line
