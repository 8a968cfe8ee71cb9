"""`edgeid status`."""

from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from edgeid.cli.console import printable
from edgeid.cli.daemon_options import chosen_config, daemon_options
from edgeid.daemon.status import Status, ask_status


@click.command()
@daemon_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def status(config_file: Path | None, state: Path | None, as_json: bool) -> None:
    """Show what the daemon is doing. The exit status is 0 only if it runs without a fault."""
    config = chosen_config(config_file, state)
    folder = config.path(config.state)
    now = ask_status(folder)
    healthy = now is not None and not now.faults()
    last_seq = now.last_seq if now else _last_seq(folder)
    if as_json:
        told = msgspec.to_builtins(now) if now else {"last_seq": last_seq}
        click.echo(msgspec.json.encode({"running": now is not None, "healthy": healthy, **told}))
    elif now:
        click.echo("\n".join(map(printable, _lines(now))))
    else:
        click.echo(f"Not running. The last entry in its journal is number {last_seq:,}.")
        click.echo("If it should be running, `edgeid doctor` may find the cause.", err=True)
    if not healthy:
        raise SystemExit(1)


def _last_seq(state: Path) -> int:
    from edgeid.journal.read import History
    from edgeid.journal.schema import Database

    return History(Database(state)).last_seq()


def _lines(now: Status) -> Iterator[str]:
    """Plain lines, since loading a library for tables would take longer than all the rest."""
    yield f"Running since {now.started} as process {now.pid}; {now.last_seq:,} entries."
    for source in now.sources:
        state = "FAULT" if source.fault else source.activity
        yield f"  Source {source.name} ({source.type}, {source.model or 'no model'}): {state}"
    for sink in now.sinks:
        behind = f", {sink.behind:,} behind" if sink.behind else ""
        yield f"  Sink {sink.name}: {'FAULT' if sink.fault else 'ok'}{behind}"
    yield from (f"Fault in the {fault}" for fault in now.faults())
    yield from (f"Warning for the {warning}" for warning in now.warnings())
