"""`edgeid watch`."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from edgeid.addresses import public_part
from edgeid.cli.daemon_options import (
    chosen_config,
    config_here,
    daemon_options,
    hide_secrets,
    stop_on_signals,
)
from edgeid.cli.entry_lines import Printer
from edgeid.cli.options import DEMONSTRATION, refuse_misplaced
from edgeid.daemon.config import Config, SourceConfig, WebConfig
from edgeid.daemon.reload import Reloader
from edgeid.errors import EdgeIdError
from edgeid.files.atomic import sha256_of
from edgeid.journal.read import Filter
from edgeid.plugin.sink import Sink

if TYPE_CHECKING:
    from edgeid.daemon.daemon import Daemon

log = logging.getLogger(__name__)


@click.command()
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@click.option(
    "--model",
    type=click.Path(path_type=Path),
    help="The model for sources that name none.  [default: the bundled leaf model]",
)
@daemon_options
@click.option("--once", is_flag=True, help="Handle what is there now, then exit.")
@click.option("--kiosk", is_flag=True, help="Serve the Kiosk, Bench, Review and Teach pages.")
@click.option(
    "--port",
    type=click.IntRange(1, 65_535),
    help=f"The pages' port.  [default: {WebConfig().port}]",
)
@click.option(
    "--photos",
    type=click.Path(path_type=Path, file_okay=False),
    help="The folder of labelled pictures that Teach fills and trains on.  [default: STATE/photos]",
)
@click.option("--json", "as_json", is_flag=True, help="Print each record as a line of JSON.")
@click.option("--quiet", is_flag=True, help="Print no records.")
def watch(
    sources: tuple[str, ...],
    model: Path | None,
    config_file: Path | None,
    state: Path | None,
    once: bool,
    kiosk: bool,
    port: int | None,
    photos: Path | None,
    as_json: bool,
    quiet: bool,
) -> None:
    """Watch folders and cameras, and log each picture.

    A SOURCE is a folder, a camera's number or device, an rtsp:// or http:// address, a video
    file, or `rpicam`. These are watched besides any that the config names.
    SIGHUP applies a changed config.
    """
    _hide_addresses(sources)
    refuse_misplaced(sources, ".toml", "--config")
    refuse_misplaced(sources, ".edgeid", "--model")
    if not (sources or config_file or kiosk):
        config_file = config_here()

    def read() -> Config:
        from edgeid.web.setup import with_own_model

        config = chosen_config(config_file, state, model)
        web = _pages(config, once, kiosk, port, photos)
        if "" in sources or not (sources or config.sources or web):
            raise click.UsageError("Name a folder or a camera to watch, or a --config that does.")
        every = (*config.sources, *_typed_sources(config, sources))
        config = replace(config, sources=every, web=web or config.web)
        return with_own_model(config, create=False)

    reloader = Reloader(config_file, read)
    try:
        is_reloading = _run(reloader, once, {} if quiet else {"output": Printer(as_json)})
    except EdgeIdError as error:
        reloader.go_back(error)
        raise
    if is_reloading:
        reloader.start_again()


def _run(reloader: Reloader, once: bool, extra_sinks: dict[str, Sink]) -> bool:
    """Run the daemon until it ends, and say whether that was for a reload."""
    from edgeid.daemon.daemon import Daemon
    from edgeid.web.setup import photos_folder, with_own_model

    config = reloader.config()
    web = None if once else config.web
    config = with_own_model(config, create=bool(web))
    hide_secrets(config)
    taught = [photos_folder(config, config.web)] if config.web else []
    daemon = Daemon(
        config,
        config_file=reloader.file,
        once=once,
        teachable=bool(web),
        outputs=taught,
        extra_sinks=extra_sinks,
    )
    with closing(daemon), ExitStack() as stack:
        first, set_aside = daemon.journal.newest, daemon.journal.set_aside()
        signals = stop_on_signals(daemon)
        _mention_demonstration(daemon)
        if web:
            from edgeid.web.server import serving

            stack.enter_context(serving(daemon, web))
        daemon.run(until_stopped=bool(web), ready=lambda: reloader.follow(daemon, _check))
        # A daemon that was told to stop exits with 0, even if some pictures gave errors.
        if (daemon.was_stopped or daemon.is_reloading or signals) and not once:
            return daemon.is_reloading and not signals
        errors = daemon.journal.page(Filter(status="error"), after=first, limit=1)
        if errors or daemon.status().faults() or daemon.journal.set_aside() != set_aside:
            raise SystemExit(1)
    return False


def _check(config: Config) -> None:
    """Raise the first fault that would keep a daemon from starting with this config."""
    from edgeid.doctor.checkup import Checkup
    from edgeid.web.setup import read_setup

    Checkup(config, before_start=True).require_sound_config()
    if config.web:
        read_setup(config, config.web)


def _mention_demonstration(daemon: "Daemon") -> None:
    from edgeid.model.model import BUNDLED

    models = [context.slot.model for context in daemon.contexts.values()]
    if sha256_of(BUNDLED) in {model.sha256 for model in models if model}:  # or the pages' copy
        log.warning(DEMONSTRATION)


def _hide_addresses(sources: tuple[str, ...]) -> None:
    """Keep the secrets of addresses out of the process list. Call it before any fork."""
    if any("://" in at for at in sources):
        os.environ["SPT_NOENV"] = "1"  # or the environment would be overwritten too
        import setproctitle

        shown = " ".join(public_part(word) if "://" in word else word for word in sys.argv[1:])
        setproctitle.setproctitle(f"edgeid {shown}")
        if not setproctitle.getproctitle().startswith("edgeid "):
            log.warning("The process list still shows the address; put it in a config file.")


def _pages(
    config: Config, once: bool, kiosk: bool, port: int | None, photos: Path | None
) -> WebConfig | None:
    """A `[web]` table serves the pages as `--kiosk` does, but not in a run with `--once`."""
    if once and kiosk:
        raise click.UsageError(
            "--once does not go with --kiosk, whose pages need a running daemon."
        )
    if once or not (kiosk or config.web):
        if port or photos:
            raise click.UsageError("--port and --photos are for the pages; add --kiosk.")
        return None
    web = config.web or WebConfig(names=config.names)
    return replace(
        web, port=port or web.port, photos=str(photos.absolute()) if photos else web.photos
    )


def _typed_sources(config: Config, sources: tuple[str, ...]) -> Iterator[SourceConfig]:
    """A typed path starts at the working folder, and not at the config's."""
    for at in sources:
        is_path = config.base != "." and "://" not in at and Path(at).exists()
        yield SourceConfig(at=str(Path(at).absolute()) if is_path else at)
