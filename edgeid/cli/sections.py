"""What the commands with a report share: their options, and a report's sections as text."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from edgeid.cli.console import print_table, printable
from edgeid.files.rows import Separator

if TYPE_CHECKING:
    from edgeid.model.model import Model
    from edgeid.reports.page import Section

DEMONSTRATION = (
    "The bundled demonstration model is answering. It knows 100 leaves by their outline, and "
    "rarely names a photo; train your own, and give it with --model."
)


def _writable_page(
    context: click.Context, option: click.Parameter, path: Path | None
) -> Path | None:
    if path is None:
        return None
    # `--report *.jpg` would otherwise write the page over the first picture.
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"{path} exists and is no HTML page; name the page to write.")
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
    help="Of the CSV. With ; numbers have a decimal comma.",
)
report_option = click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_writable_page,
    help="Also write a self-contained HTML page.",
)


def chosen_model(path: Path | None) -> "Model":
    """Open the model of `--model`. Whoever names none is told which one answers."""
    from edgeid.model.model import open_model

    if path is None:
        click.echo(DEMONSTRATION, err=True)
    return open_model(path)


def print_sections(sections: "Iterable[Section]") -> None:
    from edgeid.reports.page import Table, Tiles

    for section in sections:
        if section.title:
            click.secho(printable(section.title), bold=True)
        for block in section.blocks:
            if isinstance(block, Table):
                print_table(block.columns, block.rows)
            elif isinstance(block, Tiles):
                width = max(len(tile.label) for tile in block.tiles)
                for tile in block.tiles:
                    click.echo(f"{tile.label:<{width}}  {tile.value:>8}  {tile.note}")
            elif isinstance(block, str):
                click.echo(printable(block))
        if isinstance(section.blocks[-1], str):
            click.echo()
