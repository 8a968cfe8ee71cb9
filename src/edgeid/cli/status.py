"""`edgeid status`."""

from pathlib import Path

import click
import msgspec

from edgeid.cli.console import print_table, printable
from edgeid.cli.daemon_options import chosen_config, daemon_options
from edgeid.daemon.database import Database
from edgeid.daemon.history import History
from edgeid.daemon.status import Status
from edgeid.daemon.status_socket import ask_status


@click.command()
@daemon_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def status(config_file: Path | None, state: Path | None, as_json: bool) -> None:
    """Show what the daemon is doing. The exit status is 0 only if it runs without a fault."""
    config = chosen_config(config_file, state)
    folder = config.path(config.state)
    now = ask_status(folder)
    healthy = now is not None and not now.faults()
    last_seq = now.last_seq if now else History(Database(folder)).last_seq()
    if as_json:
        fields = msgspec.to_builtins(now) if now else {"last_seq": last_seq}
        click.echo(msgspec.json.encode({"running": now is not None, "healthy": healthy, **fields}))
    elif now:
        _show(now)
    else:
        click.echo(f"Not running. The last entry in its journal is number {last_seq:,}.")
    if not healthy:
        raise SystemExit(1)


def _show(now: Status) -> None:
    click.echo(f"Running since {now.started} as process {now.pid}; {now.last_seq:,} entries.")
    print_table(
        ["Source", "Type", "Model", "State"],
        [
            (it.name, it.type, it.model or "none", "FAULT" if it.fault else it.activity)
            for it in now.sources
        ],
    )
    print_table(
        ["Sink", ">Behind", "State"],
        [(it.name, f"{it.behind:,}", "FAULT" if it.fault else "ok") for it in now.sinks],
    )
    for fault in now.faults():
        click.echo(printable(f"Fault in the {fault}"))
    for source in now.sources:
        for warning in source.warnings:
            click.echo(printable(f"Warning for the source {source.name}: {warning}"))
