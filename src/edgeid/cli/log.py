"""`edgeid log`."""

import re
import sys
import time
import unicodedata
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import get_args

import click
import msgspec

from edgeid.cli.console import print_table
from edgeid.cli.daemon_options import chosen_config, daemon_options
from edgeid.cli.entry_lines import entry_line
from edgeid.daemon.database import Database
from edgeid.daemon.history import Filter, History
from edgeid.daemon.summary import Summary, summarise
from edgeid.errors import suggest
from edgeid.plugin.rows import csv_header, csv_lines
from edgeid.plugin.sink import Entry
from edgeid.record import Status, path_text

SHOWN = 20


def _moment(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    try:
        if ago := re.fullmatch(r"(\d+) ?([mhd])", text):
            minutes = int(ago[1]) * {"m": 1, "h": 60, "d": 1440}[ago[2]]
            moment = datetime.now(UTC) - timedelta(minutes=minutes)
        else:
            moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError) as error:
        raise click.BadParameter("write 2027-01-31, 2027-01-31T14:30, 90m, 12h or 7d") from error
    spelt = moment.replace(tzinfo=None).isoformat(timespec="milliseconds")
    return spelt.removesuffix("T00:00:00.000")


def _text(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    return text and path_text(text)


@click.command()
@daemon_options
@click.option("--source", callback=_text, help="Only this source's records.")
@click.option("--status", type=click.Choice(get_args(Status), case_sensitive=False))
@click.option("--species", callback=_text, help="Only those identified as this.")
@click.option("--sample", callback=_text, help="Only this sample's.")
@click.option("--path", callback=_text, help="Only those whose path holds this text.")
@click.option("--since", callback=_moment, help="From a UTC day or time, or so long ago: 12h, 7d.")
@click.option("--until", callback=_moment, help="Before such a moment.")
@click.option(
    "-n",
    "--last",
    type=click.IntRange(0, 2**62),
    help=f"Only so many of the newest.  [default: {SHOWN} as text; all as JSON or CSV]",
)
@click.option("--all", "everything", is_flag=True, help="Every record that matches.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing new records.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, one record a line.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV for a spreadsheet.")
@click.option("--summary", is_flag=True, help="Sum up species, exits and operations saved.")
def log(
    config_file: Path | None,
    state: Path | None,
    last: int | None,
    everything: bool,
    follow: bool,
    as_json: bool,
    as_csv: bool,
    summary: bool,
    **filters: str | None,
) -> None:
    """Show, follow, export or sum up the daemon's records, whether or not it is running."""
    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    if summary and (as_csv or follow or last is not None):
        raise click.UsageError("--summary does not go with --csv, --follow or --last.")
    config = chosen_config(config_file, state)
    history = History(Database(config.path(config.state)))
    for field in ("source", "species"):
        filters[field] = _as_recorded(history, field, filters[field])
    wanted = Filter(**filters)  # type: ignore[arg-type]
    if summary:
        return _show_summary(summarise(history, wanted), as_json)
    if last is None and not (everything or as_json or as_csv):
        last = SHOWN
    if as_csv:
        sys.stdout.buffer.write(csv_header())
    after = 0 if last is None else history.before_newest(wanted, last)
    if after and last and not (as_json or as_csv or follow):
        click.echo(f"These are the newest {last}; --all shows the rest.", err=True)
    for entries in _batches(history, wanted, after, follow):
        if as_csv:
            sys.stdout.buffer.write(csv_lines(entries))
        elif as_json:
            sys.stdout.buffer.write(b"".join(map(_json_line, entries)))
        else:
            click.echo("\n".join(map(entry_line, entries)))
        sys.stdout.flush()
    return None


def _as_recorded(history: History, field: str, typed: str | None) -> str | None:
    """Match a name whatever its letter case and however its accents are composed."""
    if typed is None:
        return None
    known: set[str] = {getattr(total, field) for total in history.totals(Filter())} - {""}
    if typed in known:
        return typed
    plain = {unicodedata.normalize("NFC", name).casefold(): name for name in known}
    found = plain.get(unicodedata.normalize("NFC", typed).casefold())
    if found is None and known:
        click.echo(f"No record has the {field} {typed!r} yet. {suggest(typed, known)}", err=True)
    return found or typed


def _batches(history: History, wanted: Filter, after: int, follow: bool) -> Iterator[list[Entry]]:
    while True:
        newest = history.last_seq()
        entries = history.every(wanted, after)
        while batch := list(islice(entries, 1000)):
            yield batch
            after = batch[-1].seq
        if not follow:
            return
        after = max(after, newest)
        time.sleep(0.2)


def _json_line(entry: Entry) -> bytes:
    if entry.correction:
        fields = {**entry.record.to_dict(), "correction": entry.correction}
        return msgspec.json.encode(fields) + b"\n"
    return msgspec.json.encode(entry.record) + b"\n"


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
            rows = [(name, f"{it:,}", f"{it / total:.1%}") for name, it in counts.items()]
            print_table([heading, ">Records", ">Share"], rows)
    if summary.operations:
        share = summary.operations_saved / (summary.operations + summary.operations_saved)
        click.echo(
            f"{summary.operations:,} operations in {summary.ms / 1000:,.1f} s of CPU time. "
            f"Leaving early saved about {summary.operations_saved:,} ({share:.0%})."
        )
