"""`edgeid reidentify`."""

import time
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec

from edgeid.cli.console import printable, progress_bars
from edgeid.cli.daemon_options import config_of_state, daemon_options, stand_in, stop_on_signals
from edgeid.cli.log import chosen_filter, record_filters
from edgeid.daemon.commands import Cancel, Reidentify, send
from edgeid.daemon.status import ask_status
from edgeid.errors import EdgeIdError
from edgeid.journal.read import History
from edgeid.journal.reruns import Counts, read_rerun
from edgeid.journal.schema import Database

STAGE = "Going through the journal"
POLL_SECONDS = 0.1
RESTART_SECONDS = 60.0  # how long the daemon may be away, as it is during a reload


@click.command()
@daemon_options
@record_filters
@click.option(
    "--model",
    type=click.Path(path_type=Path),
    help="The model for sources that name none, if no daemon runs.  [default: the config's, or "
    "the file that the daemon last used]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the counts as one JSON object.")
def reidentify(
    config_file: Path | None, state: Path | None, model: Path | None, as_json: bool, **filters: Any
) -> None:
    """Identify stored pictures again with the present model, whether or not the daemon runs.

    Each gets a new record that supersedes the old one. A person's correction stands.
    """
    _, folder = config_of_state(config_file, state)
    with closing(Database(folder)) as database:
        request = Reidentify(chosen_filter(History(database), filters))
    if model and ask_status(folder):
        raise click.UsageError("The running daemon uses its own models; leave out --model.")
    faults: list[str] = []
    if number := send(folder, request):
        counts = _follow(folder, number)
    else:
        with closing(stand_in(config_file, folder, model)) as daemon:
            signals, number = stop_on_signals(daemon), daemon.do(request)
            try:
                with progress_bars() as show:
                    daemon.rerunner.report = partial(show, STAGE)
                    daemon.catch_up()
            finally:
                daemon.do(Cancel(number))  # if it was interrupted, no later start takes it up
            counts = read_rerun(daemon.journal, number).counts
            faults = [f"Fault in the {fault}" for fault in daemon.status().faults()]
            faults += ["It was stopped; the same command does the rest."] if signals else []
    lines = "\n".join(map(printable, counts.sentences()))
    click.echo(msgspec.json.encode(counts) if as_json else lines)
    for fault in faults:
        click.echo(printable(fault), err=True)
    if faults or counts.failed:
        raise SystemExit(1)


def _follow(folder: Path, number: int) -> Counts:
    """Wait for the daemon to do a rerun. Ctrl-C ends that too."""
    try:
        with closing(Database(folder)) as database, progress_bars() as show:
            history, seen = History(database), time.monotonic()
            while not (rerun := read_rerun(history, number)).ended:
                show(STAGE, rerun.after, rerun.until)
                if ask_status(folder):
                    seen = time.monotonic()
                elif time.monotonic() - seen > RESTART_SECONDS:
                    raise EdgeIdError("The daemon has stopped; it does the rest at its next start.")
                time.sleep(POLL_SECONDS)
    except KeyboardInterrupt:
        send(folder, Cancel(number))
        raise
    return rerun.counts
