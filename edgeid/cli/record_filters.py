"""The options by which `log` and `reidentify` choose records."""

from typing import Any, get_args

import click

from edgeid.cli.daemon_options import Command
from edgeid.errors import suggest
from edgeid.journal.read import Filter, History, read_moment
from edgeid.names import plain
from edgeid.record import Declaration, Status, path_text


def _text(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    return text and path_text(text)


_OPTIONS = (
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


def record_filters(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def chosen_filter(history: History, filters: dict[str, Any]) -> Filter:
    for field in ("source", "species", "sample"):
        filters[field] = _as_recorded(history, field, filters[field])
    return Filter(**filters)


def _as_recorded(history: History, field: str, typed: str | None) -> str | None:
    """Match a name whatever its letter case, spacing and accents' composition."""
    if typed is None or history.last(Filter(**{field: typed}), 1):  # type: ignore[arg-type]
        return typed
    known = history.names(field)
    found = {plain(name): name for name in known}.get(plain(typed))
    if found is None and known:
        hint = "" if field == "sample" else suggest(typed, known)
        click.echo(f"No record has the {field} {typed!r} yet. {hint}".rstrip(), err=True)
    return found or typed
