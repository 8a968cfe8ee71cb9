"""The options by which `log` and `reidentify` choose records."""

from typing import Any, get_args

import click

from edgeid.cli.options import all_of
from edgeid.errors import suggest
from edgeid.journal.read import Filter, History, read_moment
from edgeid.names import plain
from edgeid.record import Declaration, Status, path_text


def _text(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    return text and path_text(text)


record_filters = all_of(
    click.option("--source", callback=_text, help="Only this source's records."),
    click.option("--status", type=click.Choice(get_args(Status), case_sensitive=False)),
    click.option("--species", callback=_text, help="Only those identified as this."),
    click.option("--sample", callback=_text, help="Only this sample's."),
    click.option("--declaration", type=click.Choice(get_args(Declaration), case_sensitive=False)),
    click.option("--path", callback=_text, help="Only those whose path holds this text."),
    click.option(
        "--since",
        type=read_moment,
        metavar="TIME",
        help="From a UTC day or time, or so long ago: 7d.",
    ),
    click.option("--until", type=read_moment, metavar="TIME", help="Before such a moment."),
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
