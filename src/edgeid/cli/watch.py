"""`edgeid watch`."""

import signal
from contextlib import closing
from pathlib import Path
from threading import Thread

import click
from msgspec.structs import replace

from edgeid.cli.daemon_options import chosen_config, daemon_options
from edgeid.cli.entry_lines import Printer
from edgeid.daemon.config import Config, SourceConfig
from edgeid.daemon.daemon import Daemon
from edgeid.daemon.history import Filter


@click.command()
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@click.option(
    "--model",
    type=click.Path(path_type=Path),
    help="The model for sources that name none.  [default: the bundled leaf model]",
)
@daemon_options
@click.option("--once", is_flag=True, help="Handle what is there now, then exit.")
@click.option("--json", "as_json", is_flag=True, help="Print each record as a line of JSON.")
@click.option("--quiet", is_flag=True, help="Print no records.")
def watch(
    sources: tuple[str, ...],
    model: Path | None,
    config_file: Path | None,
    state: Path | None,
    once: bool,
    as_json: bool,
    quiet: bool,
) -> None:
    """Watch folders and cameras, and log each picture.

    A SOURCE is a folder, a camera's number or device, an rtsp:// or http:// address, a video
    file, or `rpicam`. These are watched besides any that the config names.
    """
    config = _with_arguments(chosen_config(config_file, state), sources, model)
    extra_sinks = {} if quiet else {"output": Printer(as_json)}
    with closing(Daemon(config, once=once, extra_sinks=extra_sinks)) as daemon:
        first = daemon.journal.newest
        for ending in (signal.SIGTERM, signal.SIGINT):
            # From a thread, since the handler may interrupt a holder of the event's lock.
            signal.signal(ending, lambda *_: Thread(target=daemon.stop.set).start())
        daemon.run()
        errors = daemon.journal.page(Filter(status="error"), after=first, limit=1)
        if once and (errors or daemon.status().faults()):
            raise SystemExit(1)


def _with_arguments(config: Config, sources: tuple[str, ...], model: Path | None) -> Config:
    if config.base != ".":  # what is typed starts from here, not from the config's folder
        sources = tuple(str(Path(it).absolute()) if Path(it).exists() else it for it in sources)
    if "" in sources or not (sources or config.sources):
        raise click.UsageError("Name a folder or a camera to watch, or a --config that does.")
    return replace(
        config,
        sources=(*config.sources, *(SourceConfig(at=it) for it in sources)),
        model=str(model.absolute()) if model else config.model,
    )
