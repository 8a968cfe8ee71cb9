"""The options by which `watch`, `log`, `status` and `doctor` find the daemon's config and state."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from msgspec.structs import replace

from edgeid.daemon.config import Config, read_config

Command = TypeVar("Command", bound=Callable[..., Any])

_config = click.option(
    "--config",
    "config_file",
    type=click.Path(path_type=Path),
    envvar="EDGEID_CONFIG",
    show_envvar=True,
    help="The daemon's TOML file.",
)
_state = click.option(
    "--state",
    type=click.Path(path_type=Path, file_okay=False),
    help="The folder for the journal and the logs.  [default: edgeid-state]",
)


def daemon_options(command: Command) -> Command:
    return _config(_state(command))


def chosen_config(config_file: Path | None, state: Path | None) -> Config:
    config = read_config(config_file) if config_file else Config()
    return replace(config, state=str(state.absolute())) if state else config
