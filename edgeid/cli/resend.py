"""`edgeid resend`."""

from contextlib import closing
from pathlib import Path

import click

from edgeid.cli.console import printable
from edgeid.cli.daemon_options import config_of_state, daemon_options, stand_in, stop_on_signals
from edgeid.daemon.commands import Resend, send


@click.command()
@daemon_options
@click.option("--sink", help="Only this sink's entries, by its name.")
def resend(config_file: Path | None, state: Path | None, sink: str | None) -> None:
    """Send again the entries that a sink has set aside, whether or not the daemon runs."""
    _, folder = config_of_state(config_file, state)
    if (count := send(folder, Resend(sink))) is not None:
        click.echo(f"Entries that the daemon sends again: {count:,}. See `edgeid status`.")
        return
    with closing(stand_in(config_file, folder)) as daemon:
        stop_on_signals(daemon)
        count = daemon.do(Resend(sink))
        daemon.catch_up()
        sinks = [one for one in daemon.status().sinks if sink in (None, one.name)]
    click.echo(f"Entries tried again: {count:,}.")
    troubles = [(one.name, trouble) for one in sinks if (trouble := one.fault or one.warning)]
    for name, trouble in troubles:
        click.echo(printable(f"Sink {name}: {trouble}"), err=True)
    if troubles:
        raise SystemExit(1)
