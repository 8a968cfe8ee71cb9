"""What the commands with a report share: their model, and a report's sections as text."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgeid.cli.console import print_table, printable

if TYPE_CHECKING:
    from edgeid.model.model import Model
    from edgeid.reports.page import Section

DEMONSTRATION = (
    "The bundled demonstration model is answering. It knows 100 leaves by their outline, and "
    "rarely names a photo; train your own, and give it with --model."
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
