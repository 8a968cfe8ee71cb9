"""What the daemon's commands share: finding its config and state, and running it."""

import logging
import signal
from contextlib import closing
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from edgeid.addresses import SecretFreeFormatter
from edgeid.cli.options import all_of
from edgeid.daemon.config import Config, read_config

if TYPE_CHECKING:
    from edgeid.daemon.daemon import Daemon

CONFIG_NAME = "edgeid.toml"

daemon_options = all_of(
    click.option(
        "--config",
        "config_file",
        type=click.Path(path_type=Path),
        envvar="EDGEID_CONFIG",
        show_envvar=True,
        help=f"The daemon's TOML file.  [default: {CONFIG_NAME}, if it is in this folder]",
    ),
    click.option(
        "--state",
        type=click.Path(path_type=Path, file_okay=False),
        help="The folder for the journal and the logs.  [default: edgeid-state]",
    ),
)


def chosen_config(
    config_file: Path | None,
    state: Path | None,
    model: Path | None = None,
    *,
    needs_secrets: bool = True,
) -> Config:
    """Return the config, with the options that override it."""
    config = read_config(config_file, needs_secrets=needs_secrets) if config_file else Config()
    typed = {"state": state, "model": model}
    return replace(config, **{key: str(path.absolute()) for key, path in typed.items() if path})


def config_here() -> Path | None:
    """Return the config in the working folder, for a command that was told nothing else."""
    if not Path(CONFIG_NAME).is_file():
        return None
    click.echo(f"Using {CONFIG_NAME} in this folder.", err=True)
    return Path(CONFIG_NAME)


def config_of_state(config_file: Path | None, state: Path | None) -> tuple[Config, Path]:
    """Return the config and the state folder of a daemon that runs, or has run."""
    if not (config_file or state or Path(Config().state).exists()):
        config_file = config_here()
    config = chosen_config(config_file, state, needs_secrets=False)
    return config, config.path(config.state)


def hide_secrets(config: Config) -> None:
    """Keep the secrets of a config's addresses out of the log."""
    for handler in logging.getLogger().handlers:
        handler.setFormatter(SecretFreeFormatter(config.addresses()))


def stop_on_signals(daemon: "Daemon") -> list[int]:
    """Return a list to which each signal that stops the daemon is added."""
    signals = []

    def stop(number: int, _: object) -> None:
        signals.append(number)
        # From a thread, since the handler may interrupt a holder of the event's lock.
        Thread(target=daemon.stop.set).start()

    for ending in signal.Signals:
        if ending.name in ("SIGTERM", "SIGINT", "SIGBREAK"):
            signal.signal(ending, stop)
    return signals


def stand_in(config_file: Path | None, folder: Path, model: Path | None = None) -> "Daemon":
    """Return a daemon for a command that finds none running. It is to watch no source.

    Without a config it takes the last one, or its sinks would not be those that the cursors are of.
    """
    from edgeid.daemon.daemon import Daemon
    from edgeid.journal.read import History
    from edgeid.journal.schema import Database
    from edgeid.web.setup import with_own_model

    with closing(Database(folder)) as database:
        last = History(database).last_config()
    config = chosen_config(config_file or (folder.parent / last if last else None), folder, model)
    hide_secrets(config)
    return Daemon(with_own_model(config, create=False), once=True, teachable=bool(config.web))
