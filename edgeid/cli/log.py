"""`edgeid log`, and its filters, which `reidentify` has too."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
import msgspec

from edgeid.cli.console import print_table, printable
from edgeid.cli.daemon_options import config_of_state, daemon_options
from edgeid.cli.entry_lines import entry_line
from edgeid.cli.options import all_of, separator_option
from edgeid.daemon.config import Config, named_sources
from edgeid.daemon.samples import sheet as results
from edgeid.errors import suggest
from edgeid.files.rows import Separator, csv_header, csv_rows
from edgeid.journal.read import Filter, History, RawEntry, decoded, read_moment
from edgeid.journal.schema import Database
from edgeid.journal.summary import Summary, summarise
from edgeid.names import plain
from edgeid.plugin.sink import COLUMNS, Entry
from edgeid.record import Declaration, Status, path_text

if TYPE_CHECKING:
    from edgeid.daemon.samples.labels import Labeller

SHOWN = 20


def _text(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    return text and path_text(text)


record_filters = all_of(
    click.option("--source", callback=_text, help="Only this source's records."),
    click.option(
        "--status",
        type=click.Choice(get_args(Status), case_sensitive=False),
        help="Only records with this status.",
    ),
    click.option("--species", callback=_text, help="Only records identified as this species."),
    click.option("--sample", callback=_text, help="Only this sample's records."),
    click.option(
        "--declaration",
        type=click.Choice(get_args(Declaration), case_sensitive=False),
        help="Only records whose declared name got this answer.",
    ),
    click.option("--path", callback=_text, help="Only records whose path holds this text."),
    click.option(
        "--since",
        type=read_moment,
        metavar="TIME",
        help="Only records from this UTC day or time on. An age such as 7d works too.",
    ),
    click.option(
        "--until", type=read_moment, metavar="TIME", help="Only records before this time."
    ),
)


def chosen_filter(history: History, filters: dict[str, Any]) -> Filter:
    for column in ("source", "species", "sample"):
        filters[column] = _as_recorded(history, column, filters[column])
    return Filter(**filters)


def _as_recorded(history: History, column: str, typed: str | None) -> str | None:
    """Match a name whatever its letter case, spacing and accents' composition."""
    if typed is None or history.last(Filter(**{column: typed}), 1):  # type: ignore[arg-type]
        return typed
    known = history.names(column)
    found = {plain(name): name for name in known}.get(plain(typed))
    if found is None and known:
        hint = "" if column == "sample" else suggest(typed, known)
        click.echo(f"No record has the {column} {typed!r} yet. {hint}".rstrip(), err=True)
    return found or typed


@click.command()
@daemon_options
@record_filters
@click.option(
    "--superseded",
    "with_superseded",
    is_flag=True,
    help="Also the earlier records of pictures that were identified again.",
)
@click.option("--samples", is_flag=True, help="Show only the latest verdict on each sample.")
@click.option(
    "-n",
    "--last",
    type=click.IntRange(0, 2**62),
    metavar="N",
    help=f"Show only the newest N.  [default: {SHOWN} as text; all as JSON or CSV]",
)
@click.option("--all", "everything", is_flag=True, help="Show every record that matches.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing new records.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, one record a line.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV for a spreadsheet.")
@separator_option
@click.option("--summary", is_flag=True, help="Sum up species, exits and operations saved.")
def log(
    config_file: Path | None,
    state: Path | None,
    samples: bool,
    last: int | None,
    everything: bool,
    follow: bool,
    as_json: bool,
    as_csv: bool,
    separator: Separator,
    summary: bool,
    **filters: Any,
) -> None:
    """Show, follow, export or sum up the daemon's records, whether or not it is running."""
    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    if summary and (as_csv or follow or samples or last is not None):
        raise click.UsageError("--summary does not go with --csv, --follow, --last or --samples.")
    if samples and follow:
        raise click.UsageError(
            "--samples does not go with --follow; for a live table, set `results` in the config."
        )
    config, folder = config_of_state(config_file, state)
    history = History(Database(folder))
    wanted = chosen_filter(history, filters)
    if summary:
        return _show_summary(summarise(history, wanted), as_json)
    as_text = not (as_json or as_csv)
    if last is None and as_text and not everything:
        last = SHOWN
    labellers = _labellers(config, wanted.source) if samples and not as_json else {}
    sheet = results.SheetWriter(labellers, separator)
    if as_csv:
        sys.stdout.buffer.write(sheet.header() if samples else csv_header(COLUMNS, separator))
    for rows in _chunks(history, wanted, samples, last, follow, tell=as_text and not follow):
        if as_json:
            sys.stdout.buffer.write(b"".join(map(_json_line, rows)))
        elif as_csv and samples:
            sys.stdout.buffer.write(sheet.lines(results.verdict_rows(decoded(rows))))
        elif as_csv:
            sys.stdout.buffer.write(csv_rows(map(Entry.to_row, decoded(rows)), separator))
        else:
            sys.stdout.write("".join([f"{entry_line(entry)}\n" for entry in decoded(rows)]))
        sys.stdout.flush()
    if samples and not as_json and wanted == Filter(source=wanted.source):
        waiting = [row for one in labellers.items() for row in results.waiting_rows(history, *one)]
        if as_csv:
            sys.stdout.buffer.write(sheet.lines(waiting[:last]))
        else:
            _show_waiting(waiting, last)
    return None


def _chunks(
    history: History, wanted: Filter, samples: bool, last: int | None, follow: bool, tell: bool
) -> Iterator[list[RawEntry]]:
    after = 0
    if samples or last is not None:
        newest = history.last_seq()
        seqs = history.verdicts(wanted) if samples else history.last(wanted, (last or 0) + 1)
        after = max([newest, *seqs[-1:]])
        if last is not None and len(seqs) > last:
            seqs = seqs[len(seqs) - last :]
            if tell and last:
                click.echo(f"These are the newest {last}; --all shows the rest.", err=True)
        yield from history.stored_at(seqs)
        if not follow:
            return
    while True:
        newest = history.last_seq()
        for rows in history.stored(wanted, after):
            yield rows
            after = rows[-1][0]
        if not follow:
            return
        after = max(after, newest)
        while history.last_seq() <= after:
            time.sleep(0.2)


def _json_line(row: RawEntry) -> bytes:
    _, record, correction, _, _ = row
    return b'%b,"correction":%b}\n' % (record[:-1], correction) if correction else record + b"\n"


def _labellers(config: Config, only: str | None) -> dict[str, "Labeller"]:
    labellers = {}
    for source in named_sources(config):
        if source.samples and only in (None, source.name):
            from edgeid.daemon.samples.labels import Labeller

            labellers[source.name] = Labeller(source.samples, config, patient=True)
            if fault := labellers[source.name].fault:
                click.echo(fault, err=True)
    return labellers


def _show_waiting(rows: list[results.SheetRow], most: int | None) -> None:
    if most and len(rows) > most:
        click.echo(f"{len(rows):,} samples have no verdict; --all shows them all.", err=True)
    for sample, result, *_, source, _ in rows[:most]:
        click.echo(printable(f"{'':20}  {source} sample {sample}  {result}"))


def _show_summary(summary: Summary, as_json: bool) -> None:
    if as_json:
        click.echo(msgspec.json.encode(summary))
        return
    click.echo(f"{summary.records:,} records.")
    for heading, counts in [
        ("Status", summary.statuses),
        ("Species", summary.species),
        ("Left at level", {str(level): count for level, count in summary.exits.items()}),
    ]:
        if counts:
            total = sum(counts.values())
            rows = [(name, f"{count:,}", f"{count / total:.1%}") for name, count in counts.items()]
            print_table([heading, ">Records", ">Share"], rows)
    if summary.operations:
        share = summary.operations_saved / (summary.operations + summary.operations_saved)
        click.echo(
            f"{summary.operations:,} operations in {summary.ms / 1000:,.1f} s of CPU time. "
            f"Leaving early saved about {summary.operations_saved:,} ({share:.0%})."
        )
