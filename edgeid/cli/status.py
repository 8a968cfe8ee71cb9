"""`edgeid status`."""

from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from edgeid.cli.console import printable
from edgeid.cli.daemon_options import CONFIG_NAME, config_of_state, daemon_options
from edgeid.daemon.config import state_folder
from edgeid.daemon.status import DaemonStatus, ask_status, set_aside_warning
from edgeid.errors import ConfigError


@click.command()
@daemon_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def status(config_file: Path | None, state: Path | None, as_json: bool) -> None:
    """Show what the daemon is doing. The exit status is 0 only if it runs without a fault."""
    try:
        now = ask_status(folder := config_of_state(config_file, state)[1])
    except ConfigError:  # a daemon runs on with its earlier config, and says so
        folder = state or state_folder(config_file or Path(CONFIG_NAME))
        if not (now := ask_status(folder)):
            raise
    healthy = now is not None and not now.faults()
    last_seq, warnings = (now.last_seq, []) if now else _from_journal(folder)
    if as_json:
        told = msgspec.to_builtins(now) if now else {"last_seq": last_seq}
        click.echo(msgspec.json.encode({"running": now is not None, "healthy": healthy, **told}))
    elif now:
        click.echo("\n".join(map(printable, _lines(now))))
    else:
        click.echo(f"Not running. The last entry in its journal is number {last_seq:,}.")
        for warning in warnings:
            click.echo(printable(f"Warning for the {warning}"))
        click.echo("If it should be running, `edgeid doctor` may find the cause.", err=True)
    if not healthy:
        raise SystemExit(1)


def _from_journal(state: Path) -> tuple[int, list[str]]:
    """Return the last `seq`, and a warning for each sink that has set entries aside."""
    from edgeid.journal.read import History
    from edgeid.journal.schema import Database

    history = History(Database(state))
    aside = history.set_aside().items()
    return history.last_seq(), [f"sink {name}: {set_aside_warning(*one)}" for name, one in aside]


def _lines(now: DaemonStatus) -> Iterator[str]:
    """Plain lines, since loading a library for tables would take longer than all the rest."""
    yield f"Running since {now.started} as process {now.pid}; {now.last_seq:,} entries."
    for source in now.sources:
        state = "FAULT" if source.fault else source.activity
        yield f"  Source {source.name} ({source.type}, {source.model or 'no model'}): {state}"
    for sink in now.sinks:
        behind = f", {sink.behind:,} behind" if sink.behind else ""
        yield f"  Sink {sink.name}: {'FAULT' if sink.fault else 'ok'}{behind}"
    if now.identified_again is not None:
        yield f"  Identifying stored pictures again: {now.identified_again:,} so far"
    yield from (f"Fault in the {fault}" for fault in now.faults())
    yield from (f"Warning for the {warning}" for warning in now.warnings())
