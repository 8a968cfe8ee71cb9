"""The options that several commands have."""

import os
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, get_args

import click

from edgeid.files.rows import Separator

FILE = click.Path(dir_okay=False, path_type=Path)

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def all_of(*options: Decorator) -> Decorator:
    """Return one decorator that adds these options, in this order."""
    return lambda command: reduce(lambda inner, option: option(inner), options[::-1], command)


def _writable_page(_context: click.Context, _option: object, path: Path | None) -> Path | None:
    if path is None:
        return None
    # `--report *.jpg` would otherwise write the page over the first picture.
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"{path} exists and is not an HTML page; choose another name.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise click.BadParameter(f"{folder} is not a folder that can be written to.")
    return path


model_option = click.option(
    "--model",
    "model_path",
    type=click.Path(path_type=Path),
    help="The model file. By default, the bundled leaf model.",
)
separator_option = click.option(
    "--separator",
    type=click.Choice(get_args(Separator)),
    default=",",
    help="The CSV's separator. With ; numbers have a decimal comma.",
)
report_option = click.option(
    "--report", type=FILE, callback=_writable_page, help="Also write a self-contained HTML page."
)
dpi_option = click.option(
    "--dpi",
    type=click.FloatRange(1, 1e8),
    help="The pictures' scale, in place of any that their files state.",
)
